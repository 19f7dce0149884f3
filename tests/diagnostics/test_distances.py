import numpy as np
import pytest

import engine
from engine import datasets

HANDS = datasets.hands(30, truth=True).isel(landmark=slice(None, None, 5))
FACES = datasets.faces(58)


def test_model_distances_expose_an_outlier_with_its_own_mode():
    points = HANDS["points"].values.copy()
    points[4, 10:14] += 60
    landmarks = engine.as_landmarks(points)
    model = engine.fit_pdm(landmarks, 0.99)
    assert engine.model_distances(model, landmarks)["from_model"].argmax("specimen") != 4
    held_out = engine.model_distances(model)["from_model"]
    assert held_out[4] > 5 * held_out.drop_sel(specimen=4).max()


@pytest.mark.parametrize(("fit", "landmarks"), [(engine.fit_pdm, HANDS), (engine.fit_spdm, FACES)])
def test_model_distances_equal_refitting_without_the_specimen(fit, landmarks):
    row = int(landmarks["present"].all("landmark").argmax("specimen"))
    modes = {"mode": slice(4)}
    held_out = engine.model_distances(fit(landmarks, 1.0).isel(modes)).isel(specimen=row)
    others = fit(landmarks.drop_isel(specimen=row), 1.0).isel(modes)
    direct = engine.model_distances(others, landmarks.isel(specimen=row))
    for name in ("within_model", "from_model", "mirrored"):
        assert held_out[name].item() == pytest.approx(direct[name].item(), rel=0.05)


def test_p_value_is_calibrated_on_new_and_on_training_specimens():
    new = datasets.faces(200, seed=50)
    models = [engine.fit_spdm(datasets.faces(40, seed=seed)) for seed in range(8)]
    for landmarks in (new, None):
        p_values = np.concatenate(
            [engine.model_distances(model, landmarks)["p_value"] for model in models]
        )
        assert 0.02 < (p_values < 0.05).mean() < 0.08
        assert 0.4 < np.median(p_values) < 0.6


def test_p_value_detects_a_deformation_and_ignores_sliding():
    rng = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    radii = 1 + rng.normal(0, 0.01, (33, 40))
    radii[-1, :4] += 0.1
    angles = np.tile(angles, (33, 1))
    angles[-2, :8] += 0.07
    points = radii[..., None] * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    model = engine.fit_pdm(engine.as_landmarks(points[:30], kind="closed"))
    distances = engine.model_distances(model, engine.as_landmarks(points[30:], kind="closed"))
    ordinary, slid, deformed = distances["p_value"].values
    assert min(ordinary, slid) > 0.05
    assert deformed < 1e-3
    assert distances["from_model"][1] > 1.5 * distances["from_model"][0]


def test_p_value_with_identical_training_shapes():
    model = engine.fit_pdm(engine.as_landmarks(HANDS["points"].values[[0, 0, 0, 0]]))
    new = engine.as_landmarks(HANDS["points"].values[:2])
    assert (engine.model_distances(model)["p_value"] > 0.4).all()
    same, different = engine.model_distances(model, new)["p_value"].values
    assert different < 0.01 < 0.4 < same
