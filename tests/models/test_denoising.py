import numpy as np
import pytest

import engine

FACES = engine.datasets.faces(40)


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("variance", [0.9, 1.0])
def test_training_shapes_project_to_their_own_scores(variance, scale):
    model = engine.fit_spdm(FACES, variance, scale=scale)
    tolerance = 1e-5 * float(model["variance"][0]) ** 0.5
    scores = engine.project(model, FACES)["scores"]
    np.testing.assert_allclose(scores, model["scores"], atol=tolerance)


@pytest.mark.parametrize("scale", [True, False])
def test_project_removes_noise_from_new_shapes(scale):
    expected = engine.datasets.faces(30, seed=1)
    points = expected["points"]
    noise_std = 0.2 * float(points.std("landmark").mean())
    noisy_points = points + np.random.default_rng(0).normal(0, noise_std, points.shape)
    noisy_points[::2, :3] = np.nan
    noisy = expected.assign(points=noisy_points)
    fit = engine.project(engine.fit_spdm(FACES, scale=scale), noisy)
    least_squares_fit = engine.project(engine.fit_pdm(FACES, 0.995, scale=scale), noisy)
    assert (
        abs(fit["points"] - points).mean() < 0.8 * abs(least_squares_fit["points"] - points).mean()
    )
    assert (fit["present"] == expected["present"]).all()
    np.testing.assert_allclose(fit["size"], least_squares_fit["size"], rtol=0.02)
