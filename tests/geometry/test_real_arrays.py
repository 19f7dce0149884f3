"""Procrustes alignment and the thin-plate spline, in the plane and in space."""

import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator
from scipy.linalg import orthogonal_procrustes
from scipy.stats import special_ortho_group

from engine.geometry.polyline import Polyline, unwrap_positions
from engine.geometry.procrustes import align_shapes, estimate_pose
from engine.geometry.thin_plate import warp_points
from engine.geometry.transforms import SimilarityTransform

SHAPE_COUNT = 9


@pytest.fixture(params=[2, 3])
def shape(request):
    return np.random.default_rng(0).normal(size=(12, request.param))


def make_poses(dimension_count):
    rng = np.random.default_rng(1)
    return SimilarityTransform(
        special_ortho_group.rvs(dimension_count, SHAPE_COUNT, random_state=rng),
        rng.uniform(0.5, 3, SHAPE_COUNT),
        rng.normal(0, 50, (SHAPE_COUNT, dimension_count)),
    )


def hide_points(points):
    hidden = np.random.default_rng(2).random(points.shape[:2]) < 0.25
    return np.where(hidden[..., None], np.nan, points)


def test_estimate_pose_with_missing_points_recovers_the_pose(shape):
    expected = make_poses(shape.shape[1])
    actual = estimate_pose(hide_points(expected.apply(shape)), shape)
    for actual_field, expected_field in zip(actual, expected, strict=True):
        np.testing.assert_allclose(actual_field, expected_field, atol=1e-10)


def test_estimate_pose_of_a_mirror_image_is_a_proper_rotation(shape):
    mirrored = shape[None, :, ::-1]
    assert np.linalg.det(estimate_pose(mirrored, shape).rotation) == pytest.approx([1])


def test_align_shapes_with_missing_points_superimposes_copies(shape):
    points = hide_points(make_poses(shape.shape[1]).apply(shape))
    aligned, pose = align_shapes(points)
    assert np.nanstd(aligned, axis=0).max() < 1e-9
    np.testing.assert_allclose(pose.apply(aligned), points, atol=1e-10)


def test_align_shapes_leaves_no_rotation_to_the_mean(shape):
    noisy = shape + np.random.default_rng(3).normal(0, 0.2, (SHAPE_COUNT, *shape.shape))
    aligned, _ = align_shapes(make_poses(shape.shape[1]).apply(noisy))
    np.testing.assert_allclose(np.linalg.norm(aligned, axis=(1, 2)), 1)
    for points in aligned:
        rotation, _ = orthogonal_procrustes(points, aligned.mean(axis=0))
        np.testing.assert_allclose(rotation, np.eye(shape.shape[1]), atol=1e-9)


def test_align_shapes_of_planar_shapes_in_space_matches_the_planar_path():
    rng = np.random.default_rng(4)
    points = hide_points(rng.normal(rng.normal(size=(12, 2)), 0.1, (SHAPE_COUNT, 12, 2)))
    embedded = np.concatenate([points, 0 * points[..., :1]], axis=-1)
    np.testing.assert_allclose(
        align_shapes(embedded)[0][..., :2], align_shapes(points)[0], atol=1e-9
    )


def test_warp_points_matches_scipy(shape):
    rng = np.random.default_rng(5)
    target = shape + rng.normal(0, 0.2, shape.shape)
    points = rng.normal(size=(30, shape.shape[1]))
    kernel = "thin_plate_spline" if shape.shape[1] == 2 else "linear"
    expected = RBFInterpolator(shape, target, kernel=kernel, degree=1)(points)
    np.testing.assert_allclose(warp_points(shape, target, points), expected, atol=1e-6)


def test_polyline_of_a_square_has_exact_positions():
    square = Polyline(np.array([(0, 0), (2, 0), (2, 2), (0, 2)]), closed=True)
    assert square.interpolate_points(np.array([0.125, 1.5])).tolist() == [[1, 0], [2, 2]]
    assert square.find_nearest_positions(np.array([(3, 1), (-1, 1)])).tolist() == [0.375, 0.875]
    assert square.compute_centroid().tolist() == [1, 1]


def test_unwrap_positions_follows_each_rows_direction():
    positions = np.array([[0.5, 0.75, 0.0, 0.25], [0.25, 0.0, 0.75, 0.5]])
    assert unwrap_positions(positions).tolist() == [[0.5, 0.75, 1, 1.25], [0.25, 0, -0.25, -0.5]]
