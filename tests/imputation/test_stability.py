"""Imputation from fewer specimens than the covariance has leading modes."""

import numpy as np

import engine


def test_impute_with_few_specimens_does_not_amplify_rounding():
    landmarks = engine.datasets.capillaries(6, truth=True).isel(landmark=slice(None, None, 7))
    perturbed = landmarks.assign(points=landmarks["points"] * (1 + 4e-16))
    expected = engine.impute(landmarks, absent=True)["points"]
    np.testing.assert_allclose(engine.impute(perturbed, absent=True)["points"], expected, atol=1e-9)
