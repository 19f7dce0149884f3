"""Equation 2, its minimiser, and the step to the closest points."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
import scipy

import engine
from engine.correspondence.refinement import simplex
from engine.correspondence.refinement.simplex import load_simplex_kernels
from engine.correspondence.sampled_curves import SampledCurves
from engine.correspondence.warps import make_identity_warp

#: The square with corners ±1 ± i.
SQUARE = np.interp(
    make_identity_warp(65), make_identity_warp(5), [1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j, 1 + 1j]
)
CROSS = np.array([1, 1j, -1, -1j])


def make_sampled_curves(curve):
    no_fixed_landmarks = np.zeros((1, 0), dtype=complex)
    return SampledCurves(
        curve[None, None], np.ones((1, 1, len(curve))), no_fixed_landmarks, np.array([True])
    )


def make_square_data(landmarks=CROSS, part=(0, 0, 0, 0)):
    """The sides' midpoints. Mode 1 (λ = 0.04) moves the first out, mode 2 (λ = 0.01) the second."""
    modes = np.array([[0.2, 0], [0, 0.1j], [0, 0], [0, 0]])
    model = simplex.WhitenedModel(CROSS, modes, np.zeros((1, 2)), np.array([0.04, 0.01]))
    return tuple(
        simplex.make_objective_data(model, landmarks, np.array(part), make_sampled_curves(SQUARE))
    )


@pytest.mark.parametrize(
    ("theta", "s", "b", "distance", "error"),
    [
        (0, 1, (0, 0), 0, 0),
        (0, 1, (0.4, 0), 0.4**2 / 0.04, 0.4**2),
        (0, 1, (0.4, -0.3), 0.4**2 / 0.04 + 0.3**2 / 0.01, 0.4**2 + 0.3**2),
        (0, 1.5, (0, 0), 0, 4 * 0.5**2),
        (np.pi / 4, 1, (0, 0), 0, 4 * (1 - 0.5**0.5) ** 2),
        (np.pi / 4, 2, (0, 0), 0, 4 * (2 - 2**0.5) ** 2),
        (np.pi / 2, 2, (0.5, 0), 0.5**2 / 0.04, 2**2 + 3),
    ],
)
def test_compute_objective_terms_on_square_gives_known_values(theta, s, b, distance, error):
    parameters = np.array([theta, s, b[0] / 0.2, b[1] / 0.1])
    assert load_simplex_kernels().compute_objective_terms(
        parameters, make_square_data()
    ) == pytest.approx((distance, error))


def test_compute_objective_terms_uses_fixed_landmark_and_skips_missing_one():
    data = make_square_data(np.array([1 + 0.5j, np.nan, -1, -1j]), (-1, 0, 0, 0))
    assert load_simplex_kernels().compute_objective_terms(
        np.array([0, 1, 0, 9.0]), data
    ) == pytest.approx((81, 0.25))


def test_minimise_objective_on_square_finds_analytic_minimum():
    # The first landmark of the mean is 0.2 short of its side. With θ = b₂ = 0 and z = b₁ / √λ₁,
    # f = z² + α ((s (0.8 + 0.2 z) − 1)² + 3 (s − 1)² − E₀²), where E₀² = 0.3² at z = 2.5.
    data = (CROSS * [0.8, 1, 1, 1], *make_square_data()[1:])
    alpha = 2 / 0.01
    z = np.linspace(0, 2, 20001)
    s = (3.8 + 0.2 * z) / ((0.8 + 0.2 * z) ** 2 + 3)
    f = z**2 + alpha * ((s * (0.8 + 0.2 * z) - 1) ** 2 + 3 * (s - 1) ** 2 - 0.3**2)
    # A parameter that has no step stays fixed.
    parameters = np.array([0, 1, 2.5, 0])
    actual = load_simplex_kernels().minimise_objective(
        parameters, np.array([0, 0.02, 0.5, 0]), data, alpha
    )
    assert actual == pytest.approx(f.min(), abs=1e-3)
    assert parameters[1:] == pytest.approx([s[f.argmin()], z[f.argmin()], 0], abs=0.02)


def test_minimise_objective_on_hands_agrees_with_scipy():
    truth = engine.datasets.hands(12, truth=True)
    points = engine.fit_pdm(truth)["aligned"].values @ [1, 1j]
    indices = np.linspace(0, points.shape[1], 64, endpoint=False).astype(int)
    points = points[:, indices]
    kernels = load_simplex_kernels()
    model = simplex.fit_whitened_model(points)
    curve = np.r_[points[0], points[0, 0]]
    data = tuple(
        simplex.make_objective_data(
            model, points[0], np.zeros(64, dtype=int), make_sampled_curves(curve)
        )
    )

    def compute_error(parameters):
        offsets = model.generate_points(parameters)[:, None] - curve[:-1]
        edges = np.diff(curve)
        return (np.abs(offsets - (offsets / edges).real.clip(0, 1) * edges).min(axis=1) ** 2).sum()

    start = np.r_[0, 1, model.scores[0]]
    alpha = 2 / model.variance[-1]
    for parameters in start + np.random.default_rng(0).normal(0, 0.5, (20, len(start))):
        assert kernels.compute_objective_terms(parameters, data)[1] == pytest.approx(
            compute_error(parameters)
        )
    steps = np.r_[0.02, 0.02, np.full(len(start) - 2, 0.5)]
    expected = scipy.optimize.minimize(
        lambda p: p[2:] @ p[2:] + alpha * (compute_error(p) - compute_error(start)),
        start,
        method="Nelder-Mead",
        options={"initial_simplex": np.r_[[start], start + np.diag(steps)], "xatol": np.inf},
    )
    actual = kernels.minimise_objective(start, steps, data, alpha)
    assert actual == pytest.approx(expected.fun, abs=1e-6)
    np.testing.assert_allclose(start, expected.x, atol=1e-6)


def test_fit_whitened_model_keeps_90_percent_with_sample_variance():
    # Three independent movements, whose variances are as 80 to 15 to 5.
    signs = scipy.linalg.hadamard(4)[:, 1:]
    model = simplex.fit_whitened_model(signs * np.sqrt([80, 15, 5]) + 0j)
    np.testing.assert_allclose(model.variance, np.array([80, 15]) * 4 / 3)


def test_project_in_order_keeps_ordered_closest_points():
    warp = np.array([7, 9, 11, 13, 15]) / 8
    actual = simplex.project_in_order(1.2 * CROSS + 0.4j * CROSS, SQUARE, warp, True)
    np.testing.assert_allclose(actual, warp + 0.05)


@pytest.mark.parametrize("seed", range(10))
def test_find_closest_in_order_with_crossing_points_is_optimal(seed):
    points, curve = np.random.default_rng(seed).normal(size=(2, 6, 2)) @ [1, 1j]
    offsets = points[:, None] - curve[:-1]
    edges = np.diff(curve)
    actual = np.empty(6)
    squares = np.abs(offsets - (offsets / edges).real.clip(0, 1) * edges) ** 2
    expected = min(
        squares[range(6), choice].sum() for choice in combinations_with_replacement(range(5), 6)
    )
    load_simplex_kernels().find_closest_in_order(points, curve, np.zeros(6, dtype=np.int64), actual)
    assert (
        np.abs(np.interp(actual, make_identity_warp(6), curve) - points) ** 2
    ).sum() == pytest.approx(expected)


def test_build_with_simplex_lowers_variance_and_skips_identical_shapes():
    hands = engine.datasets.hands(18)
    variance = engine.build(hands, method="hill-taylor")["history"]["total_variance"].values
    assert len(variance) == 6
    assert variance[-1] < 0.9 * variance[0]
    identical_study = engine.build([engine.get_outline(hands, 0)] * 4, method="hill-taylor")
    assert identical_study["history"].sizes["round"] == 1
