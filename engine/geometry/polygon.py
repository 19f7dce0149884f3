"""Area, containment and nesting of planar rings (point, 2), whose last point joins the first."""

from collections.abc import Sequence

import numpy as np

from engine.core import FloatArray

#: Points of a ring that are tested for containment in another, at most.
TEST_POINT_COUNT = 4


def compute_signed_area(ring: FloatArray) -> float:
    """Return the area within `ring`, which is positive when it turns from x toward y."""
    # Coordinates relative to the first point keep their precision far from the origin.
    x = ring[:, 0] - ring[0, 0]
    y = ring[:, 1] - ring[0, 1]
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def compute_area(ring: FloatArray) -> float:
    """Return the area within `ring`, whatever its direction."""
    return abs(compute_signed_area(ring))


def contains_point(ring: FloatArray, point: FloatArray) -> bool:
    """Return whether `point` is inside `ring`, by the parity of a ray's crossings."""
    x, y = (ring - point).T
    next_x, next_y = (np.roll(ring, -1, axis=0) - point).T
    crosses_axis = (y > 0) != (next_y > 0)
    is_on_positive_side = (x * next_y > next_x * y) == (next_y > y)
    return bool(np.count_nonzero(crosses_axis & is_on_positive_side) % 2)


def nest_rings(rings: Sequence[FloatArray]) -> list[tuple[FloatArray, list[FloatArray]]]:
    """Return each outer ring with its holes, largest first, by the even-odd rule."""
    polygons: list[tuple[FloatArray, list[FloatArray]]] = []
    for ring in sorted(rings, key=compute_area, reverse=True):
        test_points = ring[:: 1 + len(ring) // TEST_POINT_COUNT]
        for exterior, holes in reversed(polygons):
            is_enclosed = all(contains_point(exterior, point) for point in test_points)
            if is_enclosed and not any(contains_point(hole, ring[0]) for hole in holes):
                holes.append(ring)
                break
        else:
            polygons.append((ring, []))
    return polygons


def find_enclosing_rings(rings: Sequence[FloatArray], points: Sequence[FloatArray]) -> list[int]:
    """Return the index of the smallest of `rings` around each point.

    `rings` are sorted by decreasing area and do not cross, and each point is inside one of them.
    """
    lower_corners = np.array([ring.min(axis=0) for ring in rings])
    upper_corners = np.array([ring.max(axis=0) for ring in rings])
    indices = []
    for point in points:
        is_in_box = ((lower_corners < point) & (point < upper_corners)).all(axis=1)
        largest, *smaller = np.flatnonzero(is_in_box).tolist()
        enclosing = (index for index in reversed(smaller) if contains_point(rings[index], point))
        indices.append(next(enclosing, largest))
    return indices
