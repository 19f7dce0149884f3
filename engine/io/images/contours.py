"""Sub-pixel contours. The centre of a pixel is at x = its column and y = its row."""

import itertools
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import scipy

from engine.core import MAX_OUTLINE_POINTS, BoolArray, FloatArray, IntArray
from engine.geometry import compute_signed_area, find_enclosing_rings
from engine.io.base.limits import MAX_REGIONS, check_file_limit

#: The step to the neighbour across each side of a pixel: its top, right, bottom and left.
_COLUMN_STEPS = np.array([0, 1, 0, -1])
_ROW_STEPS = np.array([-1, 0, 1, 0])


@dataclass
class ContourRegion:
    """A connected component: its outline, the area within that, and its holes, largest first."""

    outline: FloatArray
    area: float
    holes: list["ContourRegion"] = field(default_factory=list)


def trace_regions(
    mask: BoolArray, coverage: FloatArray | None = None, offset: tuple[int, int] = (0, 0)
) -> list[ContourRegion]:
    """Return the regions of `mask`, largest first, with `offset` (x, y) added to their points.

    With `coverage`, edges lie where it is 0.5. Without, they lie midway between pixels. These are
    the points of marching squares, and pixels that meet at a corner are joined. Only the boundary
    edges are processed, which is several times as fast as visiting every square.
    """
    padded = np.zeros((mask.shape[0] + 2, mask.shape[1] + 2), dtype=bool)
    padded[1:-1, 1:-1] = mask
    pixels, sides, next_edges = _find_edges(padded)
    if not len(pixels):
        return []
    _check_ring_count(next_edges)
    order, ring_starts = _order_cycles(next_edges)
    rows, columns = np.divmod(pixels[order], padded.shape[1])
    ordered_sides = sides[order]
    column_steps = _COLUMN_STEPS[ordered_sides]
    row_steps = _ROW_STEPS[ordered_sides]
    step_fractions: FloatArray | float = 0.5
    if coverage is not None:
        coverage = np.pad(coverage, 1)
        inner_coverage = coverage[rows, columns].astype(np.float64)
        outer_coverage = coverage[rows + row_steps, columns + column_steps]
        step_fractions = (inner_coverage - 0.5) / (inner_coverage - outer_coverage)
    points = np.empty((len(order), 2))
    points[:, 0] = columns + (offset[0] - 1) + step_fractions * column_steps
    points[:, 1] = rows + (offset[1] - 1) + step_fractions * row_steps
    return _nest_regions([points[start:stop] for start, stop in pairwise(ring_starts)])


def _find_edges(padded: BoolArray) -> tuple[IntArray, IntArray, IntArray]:
    """Return the flat pixel index, the side and the next edge of each foreground boundary edge."""
    flat = padded.ravel()
    width = padded.shape[1]
    steps = _COLUMN_STEPS + width * _ROW_STEPS
    vertical_changes = np.flatnonzero(flat[width:] != flat[:-width])
    horizontal_changes = np.flatnonzero(flat[1:] != flat[:-1])
    edge_count = len(vertical_changes) + len(horizontal_changes)
    check_file_limit(edge_count, MAX_OUTLINE_POINTS, "edge points", "Remove the noise from it.")
    is_bottom = flat[vertical_changes]
    is_right = flat[horizontal_changes]
    pixels_by_side = (
        vertical_changes[~is_bottom] + width,
        horizontal_changes[is_right],
        vertical_changes[is_bottom],
        horizontal_changes[~is_right] + 1,
    )
    pixels = np.concatenate(pixels_by_side)
    sides = np.arange(4).repeat(list(map(len, pixels_by_side)))
    # Going clockwise, an edge turns outward if it can, or else goes straight on, or else inward.
    ahead = pixels + steps[(sides + 1) & 3]
    diagonal = ahead + steps[sides]
    turns_outward = flat[diagonal]
    goes_straight = flat[ahead]
    next_pixels = np.where(turns_outward, diagonal, np.where(goes_straight, ahead, pixels))
    next_sides = np.where(turns_outward, sides - 1, sides + ~goes_straight) & 3
    next_edges = np.searchsorted(sides * flat.size + pixels, next_sides * flat.size + next_pixels)
    return pixels, sides, next_edges


def _check_ring_count(next_edges: IntArray) -> None:
    """Reject too many rings before any is traversed. A ring has at least four edges."""
    edge_count = len(next_edges)
    if edge_count > 4 * MAX_REGIONS:
        graph = scipy.sparse.csr_array((np.ones(edge_count), next_edges, np.arange(edge_count + 1)))
        ring_count = scipy.sparse.csgraph.connected_components(graph, return_labels=False)
        check_file_limit(ring_count, MAX_REGIONS, "regions and holes", "Remove the noise from it.")


def _order_cycles(next_edges: IntArray) -> tuple[IntArray, list[int]]:
    """Return the edges in order, ring after ring, and where each ring starts.

    Pointer jumping doubles the known length of a ring with each array operation.
    """
    edge_count = len(next_edges)
    jump_tables = [next_edges]  # The edge that follows each after 1, 2, 4, ... steps.
    order = np.empty(2 * edge_count, np.intp)
    is_visited = np.zeros(edge_count, dtype=bool)
    ring_starts = [0]
    first_edge = 0
    while ring_starts[-1] < edge_count:
        first_edge += int(is_visited[first_edge:].argmin())
        ring = order[ring_starts[-1] :]
        ring[0] = first_edge
        known_count = 1
        for level in itertools.count():
            if level == len(jump_tables):
                jump_tables.append(jump_tables[-1][jump_tables[-1]])
            new_edges = jump_tables[level][ring[:known_count]]
            ring[known_count : 2 * known_count] = new_edges
            # A ring starts at its lowest edge, so it has closed when that edge recurs.
            lowest_index = int(new_edges.argmin())
            if new_edges[lowest_index] == first_edge:
                break
            known_count *= 2
        ring_length = known_count + lowest_index
        is_visited[ring[:ring_length]] = True
        ring_starts.append(ring_starts[-1] + ring_length)
    return order[: ring_starts[-1]], ring_starts


def _nest_regions(rings: list[FloatArray]) -> list[ContourRegion]:
    """Return the outer `rings`, whose signed area is positive, with the others as their holes."""
    contours = [ContourRegion(ring, compute_signed_area(ring)) for ring in rings]
    contours.sort(key=lambda contour: -abs(contour.area))
    regions = [contour for contour in contours if contour.area > 0]
    holes = [
        ContourRegion(contour.outline, -contour.area) for contour in contours if contour.area < 0
    ]
    if holes:
        outlines = [region.outline for region in regions]
        indices = find_enclosing_rings(outlines, [hole.outline[0] for hole in holes])
        for index, hole in zip(indices, holes, strict=True):
            regions[index].holes.append(hole)
    return regions


def compute_adjacent_fraction(ring: FloatArray, values: np.ndarray, labels: list[Any]) -> float:
    """Return the fraction of a contour that has one of `labels` in `values` on both its sides."""
    neighbours = np.stack([np.floor(ring), np.ceil(ring)]).astype(int)  # (side, point, space)
    is_labelled = np.isin(values[neighbours[..., 1], neighbours[..., 0]], labels)
    return float(is_labelled.all(axis=0).mean())


def find_border_points(ring: FloatArray, image_shape: tuple[int, ...]) -> BoolArray:
    """Return which points lie past the outermost pixel centres of an image."""
    x, y = ring.T
    return (x < 0) | (y < 0) | (x > image_shape[1] - 1) | (y > image_shape[0] - 1)


def find_longest_arc(ring: FloatArray, is_excluded: BoolArray) -> FloatArray:
    """Return the longest run of a closed curve that has no excluded point."""
    excluded_indices = np.flatnonzero(is_excluded)
    lengths = np.diff(excluded_indices, append=excluded_indices[0] + len(ring))
    return np.roll(ring, -excluded_indices[lengths.argmax()], axis=0)[1 : lengths.max()]
