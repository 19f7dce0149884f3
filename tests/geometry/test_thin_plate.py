import numpy as np
import pytest

from engine.geometry.planar import to_complex, to_real
from engine.geometry.thin_plate import warp_points


def warp_complex_points(source, target, points):
    return to_complex(warp_points(to_real(source), to_real(target), to_real(points)))


def test_warp_points_interpolates_knots_and_reproduces_affine_maps():
    rng = np.random.default_rng(3)
    source, target, points = rng.normal(size=(3, 7, 2)) @ [1, 1j]
    np.testing.assert_allclose(warp_complex_points(source, target, source), target, atol=1e-7)
    sheared = [2 * z + 0.5j * z.conj() + 3 for z in (source, points)]
    np.testing.assert_allclose(
        warp_complex_points(source, sheared[0], points), sheared[1], atol=1e-7
    )


@pytest.mark.parametrize("source", [[0, 1], [0, 1, 2, 3], [0, 0, 1, 1j]])
def test_warp_points_with_degenerate_knots_gives_a_similarity(source):
    source = np.array(source, dtype=complex)
    points = np.array([5 + 2j, -1j])
    np.testing.assert_allclose(
        warp_complex_points(source, 2j * source + 1, points), 2j * points + 1
    )
