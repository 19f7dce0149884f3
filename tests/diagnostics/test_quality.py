import numpy as np
import pytest

import engine
from engine import datasets

MEASURES = ["compactness", "generalisation", "specificity"]


@pytest.fixture(scope="module")
def study():
    return engine.build(datasets.hands(20), 96)


def test_quality_curves_of_fixed_landmarks_equal_refitting():
    points = datasets.ventricles(14, truth=True)["points"].values[:, ::16]
    model = engine.fit_pdm(engine.as_landmarks(points))
    table = model["aligned"].values.reshape(14, -1)
    errors = []
    for row, values in enumerate(table):
        others = np.delete(table, row, axis=0)
        modes = np.linalg.svd(others - others.mean(axis=0))[2][:3]
        offset = values - others.mean(axis=0)
        errors.append(np.linalg.norm((offset - modes @ offset @ modes).reshape(-1, 2), axis=1))
    errors = 100 * np.mean(errors, axis=1) * np.sqrt(points.shape[1])
    result = engine.quality_curves(model).sel(mode=3)
    assert result["generalisation"].item() == pytest.approx(errors.mean())
    assert result["generalisation_error"].item() == pytest.approx(errors.std(ddof=1) / 14**0.5)
    assert result["compactness"].item() == pytest.approx(float(model["spectrum"][:3].sum()))


def test_quality_curves_penalise_clustered_landmarks(study):
    true_landmarks = datasets.hands(20, truth=True)
    bunched = true_landmarks.isel(landmark=slice(24))
    variance = engine.variance_table(good=study, bunched=bunched)["total_variance"]
    assert variance.sel(source="bunched") < 0.1 * variance.sel(source="good")
    result = engine.quality_curves(
        good=study, truth=true_landmarks, bunched=bunched, n_modes=5, samples=40
    )
    for measure in MEASURES:
        curves = result[measure].sel(mode=5)
        assert curves.sel(source="bunched") > curves.sel(source="good")
        assert curves.sel(source="truth") < curves.sel(source="bunched")


def test_quality_curves_ignore_other_outlines_with_the_same_ids(study):
    other = datasets.hands(20, seed=5, truth=True)
    with_study = engine.quality_curves(mine=study, other=other, n_modes=3, samples=10)
    alone = engine.quality_curves(other=other, n_modes=3, samples=10)
    assert with_study.sel(source=["other"]).equals(alone)


def test_quality_curves_of_structured_study_decrease_in_generalisation():
    result = engine.quality_curves(engine.build(datasets.capillaries(), 64), samples=40)
    assert result["source"].values.tolist() == ["approximate", "refined"]
    assert np.isfinite(result.to_array()).all()
    assert (result["generalisation"][:, -1] < 0.3 * result["generalisation"][:, 0]).all()


def test_variance_table_after_an_edit_has_the_source_edited(study):
    assert engine.variance_table(study)["source"].values.tolist() == ["approximate", "refined"]
    edited = engine.pin(study, "hand_01", 5, study["landmarks"]["points"].values[0, 8])
    table = engine.variance_table(edited, manual=datasets.hands(20, truth=True))
    assert table["source"].values.tolist() == ["approximate", "refined", "edited", "manual"]
    total = table["total_variance"]
    assert total[1] == pytest.approx(float(study["model"]["total_variance"]))
    assert total[2] == pytest.approx(float(edited["model"]["total_variance"]))
