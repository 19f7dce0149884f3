"""Points and arc positions on the curves of a `CurveSet`."""

import numpy as np
import pytest

import engine
from engine.study.curve_sets import make_curve_set


def make_square(partial):
    corners = [(0, 0), (1, 0), (1, 1), (0, 1)]
    return make_curve_set(engine.as_outlines([corners], kind="closed", partial=partial))


def test_interpolate_points_on_closed_curve_wraps_positions():
    points = make_square(False).interpolate_points(0, np.array([[0.125, 1.375, -0.125]]))
    np.testing.assert_allclose(points[0], [(0.5, 0), (1, 0.5), (0, 0.5)])


def test_get_polyline_of_square_gives_nearest_positions_and_centroid():
    square = make_square(False).get_polyline(0, 0)
    targets = np.array([(0.5, -3), (-1, 0.5)])
    assert square.find_nearest_positions(targets) == pytest.approx([0.125, 0.875])
    assert square.compute_centroid() == pytest.approx([0.5, 0.5])


def test_interpolate_points_on_closing_segment_of_partial_curve_gives_nan():
    square = make_square(True)
    points = square.interpolate_points(0, np.array([[0.1, 0.75, 0.8]]))
    assert np.isnan(points[0]).all(axis=1).tolist() == [False, False, True]
    nearest = square.get_polyline(0, 0).find_nearest_positions(np.array([(-1, 0.4)]))
    assert nearest == pytest.approx([0])
