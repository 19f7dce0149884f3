import numpy as np
import pytest

import engine
from tests.support.landmark_sets import make_complex_shapes, make_planar_landmarks


def test_project_with_missing_points_approximates_complete_scores():
    faces = engine.datasets.faces(80).isel(landmark=slice(28))
    model = engine.fit_pdm(faces.isel(specimen=slice(60)))
    new = faces.isel(specimen=slice(60, 80))
    incomplete = new.assign(points=new["points"].where(np.arange(28)[:, None] % 3 > 0))
    complete_fit = engine.project(model, new)
    incomplete_fit = engine.project(model, incomplete)
    assert (incomplete_fit["scores"] - complete_fit["scores"]).std() < 0.25 * complete_fit[
        "scores"
    ].std()
    assert np.isfinite(incomplete_fit["points"]).all()
    alone = engine.project(model, incomplete.isel(specimen=3))
    np.testing.assert_allclose(alone["scores"][0], incomplete_fit["scores"][3], atol=1e-9)


def test_project_with_noisy_shapes_does_not_extrapolate_noise():
    capillaries = engine.datasets.capillaries(truth=True)
    model = engine.fit_spdm(capillaries)
    noise = np.random.default_rng(0).normal(size=capillaries["points"].shape)
    radius = capillaries["points"].std("landmark").mean("space")
    noisy = capillaries.assign(
        points=capillaries["points"] + 0.03 * noise * radius.values[:, None, None]
    )
    moved = engine.project(model, noisy)["scores"] - model["scores"]
    assert float((moved**2).sum("mode").mean()) < 0.01 * float(model["total_variance"])


def test_project_residual_is_in_specimen_units():
    landmarks = make_planar_landmarks(100 * make_complex_shapes())
    result = engine.project(engine.fit_pdm(landmarks, 0.5), landmarks)
    distances = ((result["points"] - landmarks["points"]) ** 2).sum("space")
    np.testing.assert_allclose(result["residual"], np.sqrt(distances.mean("landmark")))


def test_project_matches_landmarks_by_label_or_position():
    landmarks = make_planar_landmarks(make_complex_shapes(), parts="aaaaaabbb")
    model = engine.fit_pdm(landmarks)
    renamed = make_planar_landmarks(
        np.roll(make_complex_shapes(), 3, axis=1), parts="bbbaaaaaa", labels="rstuvwxyz"
    )
    for same in (
        landmarks.isel(landmark=slice(None, None, -1)),
        make_planar_landmarks(make_complex_shapes()),
        renamed,
    ):
        np.testing.assert_allclose(
            engine.project(model, same)["scores"], model["scores"], atol=1e-9
        )


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ("aaaaaabb", r"has 9 landmarks \(6 on 'a', 3 on 'b'\).* has 8 \(6 on 'a', 2 on 'b'\)"),
        ("aaaaaaccc", "3 on 'c'"),
    ],
)
def test_project_with_other_landmarks_reports_the_difference(parts, message):
    model = engine.fit_pdm(make_planar_landmarks(make_complex_shapes(), parts="aaaaaabbb"))
    with pytest.raises(engine.InputError, match=message):
        engine.project(
            model,
            make_planar_landmarks(make_complex_shapes(landmark_count=len(parts)), parts=parts),
        )
