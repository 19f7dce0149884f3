import numpy as np
import pytest

from engine.geometry.distance import (
    PolylineSet,
    compute_curve_distances,
    compute_max_inner_product,
    correlate_cyclic_shifts,
)
from engine.geometry.point_sets import centre_points
from engine.geometry.procrustes import estimate_pose


@pytest.mark.parametrize("plane", [[[1, 0], [0, 1]], [[0.6, 0, 0.8], [0, 1, 0]]])
def test_compute_curve_distances_of_concentric_circles_is_their_separation(plane):
    angles = np.linspace(0, 2 * np.pi, 400)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])[None] @ plane
    shapes = PolylineSet.from_parts(circle[:, :0], [2.2 * circle])
    targets = PolylineSet.from_parts(circle[:, :0], [2 * circle])
    result = compute_curve_distances(shapes, targets, np.array([[0]]))
    assert result.item() == pytest.approx(0.1, rel=1e-3)


@pytest.mark.parametrize("dimension_count", [2, 3])
def test_correlate_cyclic_shifts_equals_aligning_each_shift(dimension_count):
    curve, reference = centre_points(np.random.default_rng(0).normal(size=(2, 7, dimension_count)))
    shifted = np.array([np.roll(curve, -shift, axis=0) for shift in range(7)])
    aligned = estimate_pose(shifted, reference, scale=False).apply_inverse(shifted)
    expected = (aligned * reference).sum(axis=(1, 2))
    np.testing.assert_allclose(correlate_cyclic_shifts(curve[None], reference)[0], expected)
    np.testing.assert_allclose(compute_max_inner_product(shifted.mT @ reference), expected)
