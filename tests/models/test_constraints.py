import numpy as np
import pytest
import scipy.optimize

import engine
from engine import datasets

HANDS = datasets.hands(30, truth=True).isel(landmark=slice(None, None, 5))
FACES = datasets.faces(58)


@pytest.fixture(scope="module")
def pdm():
    return engine.fit_pdm(HANDS, 0.99)


@pytest.fixture(scope="module")
def spdm():
    return engine.fit_spdm(FACES)


def test_sample_shapes_reproduces_the_variance_and_obeys_limits(pdm):
    samples = engine.sample_shapes(pdm, 4000)
    np.testing.assert_allclose(samples["scores"].var("specimen"), pdm["variance"], rtol=0.1)
    np.testing.assert_allclose(samples["points"], engine.reconstruct(pdm, samples)["points"])
    assert samples.identical(engine.sample_shapes(pdm, 4000))
    boxed = engine.sample_shapes(pdm, 200, limit="box", bound=1)["scores"]
    np.testing.assert_allclose(abs(boxed).max("specimen"), np.sqrt(pdm["variance"]))


@pytest.mark.parametrize("method", ["auto", "rogers-graham"])
@pytest.mark.parametrize("landmarks", [FACES, datasets.kites()], ids=["faces", "kites"])
def test_sample_shapes_reproduces_the_frequency_of_parts(landmarks, method):
    samples = engine.sample_shapes(engine.fit_spdm(landmarks, method=method), 3000)
    np.testing.assert_allclose(
        samples["present"].mean("specimen"), landmarks["present"].mean("specimen"), atol=0.03
    )


def test_limit_scores_with_ellipsoid_finds_the_nearest_point(pdm):
    std = np.sqrt(pdm["variance"].values)
    far = std * np.linspace(5, -9, len(std))
    result = engine.limit_scores(pdm, [far, 0.1 * std], "ellipsoid", 2).values
    best = scipy.optimize.minimize(
        lambda b: np.sum((b * std - far) ** 2) / std[0] ** 2,
        np.zeros(len(far)),
        constraints={"type": "ineq", "fun": lambda b: 4 - b @ b},
        tol=1e-12,
    )
    np.testing.assert_allclose(result[0] / std, best.x, atol=1e-4)
    assert (result[1] == 0.1 * std).all()


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize(("fit", "landmarks"), [(engine.fit_pdm, HANDS), (engine.fit_spdm, FACES)])
def test_nearest_plausible_keeps_a_plausible_shape(fit, landmarks, scale):
    landmarks = landmarks.assign(mirrored=landmarks["group"] == landmarks["group"][0])
    result = engine.nearest_plausible(fit(landmarks, 1.0, scale=scale), landmarks, bound=100)
    np.testing.assert_allclose(result["points"], landmarks["points"], atol=1e-4)
    assert not result["limited"].any()


def test_nearest_plausible_limits_an_extreme_shape(pdm):
    extreme = engine.reconstruct(pdm, {1: 6 * float(pdm["variance"][0]) ** 0.5})
    result = engine.nearest_plausible(pdm, extreme.assign(points=50 * extreme["points"] + 7), "box")
    assert result["limited"].all()
    assert engine.model_distances(pdm, result)["within_model"] == pytest.approx(3, abs=0.3)
    np.testing.assert_allclose(result["points"].mean("landmark"), 7)


def test_drag_shape_reaches_the_target_and_moves_the_rest(pdm):
    expected = engine.reconstruct(pdm, {1: 1.5 * float(pdm["variance"][0]) ** 0.5})["points"][0]
    tip = int(np.linalg.norm(pdm["modes"][0], axis=1).argmax())
    moved = engine.drag_shape(pdm, {tip: expected[tip].values})["points"][0]
    before = expected - pdm["mean_shape"]
    assert np.linalg.norm(moved[tip] - expected[tip]) < 0.01 * np.linalg.norm(before[tip])
    assert np.linalg.norm(moved - expected) < 0.5 * np.linalg.norm(before)


def test_drag_shape_stays_in_the_box_and_starts_from_scores(pdm, spdm):
    for model in (pdm, spdm):
        far = engine.drag_shape(model, {3: (5.0, 5.0)})["scores"]
        assert 2.8 < abs(far / np.sqrt(model["variance"])).max() <= 3
        start = engine.sample_shapes(model, limit="box")
        unmoved = engine.drag_shape(model, {3: start["points"].values[0, 3]}, start)
        np.testing.assert_allclose(unmoved["scores"], start["scores"], atol=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: engine.sample_shapes(m, 10**9), "whole number from 1 to"),
        (lambda m: engine.limit_scores(m, [0], "ball"), "ellipsoid"),
        (lambda m: engine.limit_scores(m, [0], bound=-1), "positive"),
        (lambda m: engine.drag_shape(m, {"nose": (0, 0)}), "no landmark 'nose'"),
        (lambda m: engine.drag_shape(m, {0: (0, np.nan)}), "2 finite coordinates"),
        (lambda m: engine.nearest_plausible(m, FACES), "has 33"),
        (lambda m: engine.model_distances(m, FACES), "moustache"),
    ],
)
def test_model_functions_with_invalid_input_raise(pdm, call, message):
    with pytest.raises(engine.InputError, match=message):
        call(pdm)
