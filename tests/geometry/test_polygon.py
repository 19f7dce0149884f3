"""Area, containment and nesting of rings."""

import numpy as np
import pytest

from engine.geometry.polygon import (
    compute_area,
    compute_signed_area,
    contains_point,
    find_enclosing_rings,
    nest_rings,
)

SQUARE = np.array([(-1.0, -1), (1, -1), (1, 1), (-1, 1)])
L_SHAPE = np.array([(0.0, 0), (3, 0), (3, 1), (1, 1), (1, 3), (0, 3)])


@pytest.mark.parametrize("offset", [0, 1e9])
def test_compute_signed_area_follows_direction_at_any_offset(offset):
    assert compute_signed_area(L_SHAPE + offset) == 5
    assert compute_signed_area(L_SHAPE[::-1] + offset) == -5
    assert compute_area(L_SHAPE[::-1] + offset) == 5


@pytest.mark.parametrize(
    ("point", "expected"),
    [((0.5, 2), True), ((0.5, 1), True), ((2, 2), False), ((-1, 1), False)],
)
def test_contains_point_handles_concavity_and_rays_through_vertices(point, expected):
    assert contains_point(L_SHAPE, np.array(point)) is expected
    assert contains_point(L_SHAPE[::-1], np.array(point)) is expected


def test_nest_rings_alternates_exteriors_and_holes():
    polygons = nest_rings([SQUARE, 3 * SQUARE, 2 * SQUARE + 20, 4 * SQUARE])
    areas = [(compute_area(ring), list(map(compute_area, holes))) for ring, holes in polygons]
    assert areas == [(64, [36]), (16, []), (4, [])]


def test_find_enclosing_rings_gives_smallest_ring_around_each_point():
    points = np.array([(0.5, 0.5), (2, 2), (-5, 0)])
    assert find_enclosing_rings([9 * SQUARE, L_SHAPE], list(points)) == [1, 0, 0]
