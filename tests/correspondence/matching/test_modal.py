"""The two kinds of modes, and aligning their signs and order."""

import numpy as np
import pytest

from engine.correspondence.matching import curve_modes
from engine.correspondence.matching.modal import align_modes
from engine.correspondence.warps import make_identity_warp

ANGLE = 2 * np.pi * make_identity_warp(129)
BLOB = np.exp(1j * ANGLE) * (1 + 0.3 * np.cos(2 * ANGLE) + 0.2 * np.sin(3 * ANGLE + 1))
MODE_FUNCTIONS = [curve_modes.compute_proximity_modes, curve_modes.compute_vibration_modes]


def test_compute_proximity_modes_of_circle_gives_harmonics():
    vectors = curve_modes.compute_proximity_modes(np.exp(1j * ANGLE), True).vectors[:-1, 0, :9]
    power = np.abs(np.fft.rfft(vectors, axis=0)) ** 2
    assert power.argmax(axis=0).tolist() == [0, 1, 1, 2, 2, 3, 3, 4, 4]
    np.testing.assert_allclose(power.max(axis=0), power.sum(axis=0))


def test_compute_element_matrices_agree_with_numerical_integrals():
    rng = np.random.default_rng(0)
    sigma = 0.5
    nodes = rng.normal(0, 0.4, (5, 2)) @ [1, 1j]
    weights = rng.normal(size=(2, 5))
    axis, step = np.linspace(-4, 4, 801, retstep=True)
    plane = axis[:, None, None] + 1j * axis[:, None]
    u, v = np.moveaxis(np.exp(-(np.abs(plane - nodes) ** 2) / (2 * sigma**2)) @ weights.T, 2, 0)
    (ux, uy) = np.gradient(u, step)
    (vx, vy) = np.gradient(v, step)
    ratio = curve_modes.POISSON_RATIO
    strain = ux**2 + vy**2 + 2 * ratio * ux * vy + (1 - ratio) / 2 * (uy + vx) ** 2
    mass, stiffness = curve_modes.compute_element_matrices(nodes, sigma)
    assert np.einsum("ai,ij,aj", weights, mass, weights) == pytest.approx(
        (u**2 + v**2).sum() * step**2
    )
    energy = np.einsum("ai,abij,bj", weights, stiffness, weights)
    assert energy == pytest.approx(strain.sum() * step**2, rel=1e-3)


@pytest.mark.parametrize("compute_modes", MODE_FUNCTIONS)
def test_compute_modes_after_similarity_changes_only_signs(compute_modes):
    original = compute_modes(BLOB, True)
    transformed = compute_modes(BLOB * (2 + 3j) + 5, True)
    np.testing.assert_allclose(np.abs(original.vectors), np.abs(transformed.vectors), atol=1e-6)


@pytest.mark.parametrize("compute_modes", MODE_FUNCTIONS)
def test_align_modes_undoes_flips_swaps_and_mixing(compute_modes):
    original = compute_modes(BLOB, True)
    perturbed = original.vectors * np.random.default_rng(0).choice(
        [-1, 1], original.vectors.shape[2]
    )
    perturbed[..., [1, 2]] = perturbed[..., [2, 1]]
    perturbed[..., 3:5] = perturbed[..., 3:5] @ np.array([[0.8, 0.6], [-0.6, 0.8]])
    aligned = align_modes(original, original._replace(vectors=perturbed), make_identity_warp(129))
    for mode in range(curve_modes.MODE_COUNT):
        assert (
            np.corrcoef(aligned[..., mode].ravel(), original.vectors[..., mode].ravel())[0, 1]
            > 0.95
        )
