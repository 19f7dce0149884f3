import numpy as np
import pytest

from engine.geometry.planar_procrustes import align_planar_shapes, estimate_planar_pose
from engine.geometry.point_sets import compute_mean_shape
from engine.linalg.pca import compute_pca, count_modes


def test_compute_pca_of_collinear_points_has_one_mode():
    found = compute_pca(np.outer([0.0, 0, 0, -4], [3, 4]))
    np.testing.assert_allclose(found.modes, [[-0.6, -0.8]])
    np.testing.assert_allclose(found.scores[:, 0], [-5, -5, -5, 15])
    np.testing.assert_allclose(found.variance, [100])


@pytest.mark.parametrize("size", [(6, 20), (20, 6)])
def test_compute_pca_agrees_with_the_singular_values(size):
    table = np.random.default_rng(0).normal(size=size)
    found = compute_pca(table)
    sizes = np.linalg.svd(table - table.mean(axis=0), compute_uv=False)[: size[0] - 1]
    np.testing.assert_allclose(found.variance, sizes**2 / (size[0] - 1))
    np.testing.assert_allclose(found.mean + found.scores @ found.modes, table)


def test_count_modes_reaches_the_variance_fraction():
    assert [count_modes(np.array([6.0, 3, 1]), s) for s in (0.1, 0.6, 0.61, 0.9, 1)] == [
        1,
        1,
        2,
        2,
        3,
    ]


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("share", [0.0, 0.3])
def test_align_planar_shapes_fits_each_shape_to_the_mean(scale, share):
    rng = np.random.default_rng(0)
    shapes = (rng.normal(size=(12, 2)) + 0.1 * rng.normal(size=(20, 12, 2))) @ [1, 1j]
    shapes *= np.exp(1j * rng.uniform(-3, 3, (20, 1)))
    shapes[rng.random(shapes.shape) < share] = np.nan
    aligned, pose = align_planar_shapes(shapes, scale)
    np.testing.assert_allclose(pose.apply(aligned), shapes)
    mean = compute_mean_shape(aligned) - compute_mean_shape(aligned).mean()
    again = estimate_planar_pose(aligned, mean / np.linalg.norm(mean) if scale else mean, scale)
    np.testing.assert_allclose(again.factor, 1, atol=1e-9)
    np.testing.assert_allclose(again.shift, 0, atol=1e-9)
