import tracemalloc

import numpy as np
import pytest
import xarray as xr

import engine
from engine import datasets
from engine.models import training_shapes

HANDS = datasets.hands(70, truth=True).isel(landmark=slice(None, None, 5))
NEW = HANDS.isel(specimen=slice(40, None))


@pytest.fixture(scope="module")
def model():
    return engine.fit_pdm(HANDS.isel(specimen=slice(40)))


def remove_quarter(landmarks):
    specimen_count, count = landmarks["present"].shape
    missing = (np.arange(count) + 7 * np.arange(specimen_count)[:, None]) % count < count // 4
    return landmarks.assign(points=landmarks["points"].where(~missing[..., None])), missing


def test_complete_with_missing_quarter_halves_the_error_of_the_mean(model):
    partial, missing = remove_quarter(NEW)
    result = engine.complete(model, partial)
    assert (result["imputed"] == missing).all()
    assert (result["points"].values[~missing] == NEW["points"].values[~missing]).all()
    true_points = NEW["points"].values @ [1, 1j]
    mean = model["mean_shape"].values @ [1, 1j]
    by_mean = [
        np.polyval(np.polyfit(mean[~is_missing], shape[~is_missing], 1), mean[is_missing])
        - shape[is_missing]
        for shape, is_missing in zip(true_points, missing, strict=True)
    ]
    errors = (result["points"] - NEW["points"]).values[missing]
    assert np.linalg.norm(errors, axis=1).mean() < 0.5 * np.abs(by_mean).mean()
    scaled = np.linalg.solve(result["covariance"].values[missing], errors[..., None])[..., 0]
    assert np.mean(np.vecdot(errors, scaled) < 4.605) > 0.8
    assert not result["uncertainty"].values[~missing].any()


def test_complete_with_mirrored_specimen_gives_the_mirror_image(model):
    partial = remove_quarter(NEW)[0]
    other = partial.assign(points=partial["points"] * [-1, 1], mirrored=NEW["group"] != "")
    result = engine.complete(model, partial)
    reflected = engine.complete(model, other)
    np.testing.assert_allclose(reflected["points"], result["points"] * [-1, 1])
    np.testing.assert_allclose(reflected["covariance"], result["covariance"] * [[1, -1], [-1, 1]])


def test_complete_with_dictionary_equals_selection_by_label(model):
    selection = NEW.isel(specimen=[0], landmark=slice(3, None, 8))
    by_label = dict(zip(selection["landmark"].values, selection["points"].values[0], strict=True))
    result = engine.complete(model, selection)
    np.testing.assert_allclose(engine.complete(model, by_label)["points"], result["points"])
    assert abs(result["points"][0] - NEW["points"][0]).mean() < 0.02 * NEW["points"][0].std()


def test_complete_keeps_only_optional_parts_absent():
    model = engine.fit_spdm(datasets.faces(58))
    faces = datasets.faces(seed=1)
    observed = faces["present"] & (faces["landmark_part"] != "left_eye")
    partial = faces.assign(points=faces["points"].where(observed), present=observed)
    result = engine.complete(model, partial)
    assert (result["points"].notnull().all("space") == faces["present"]).all()
    assert result["present"].equals(faces["present"])
    assert engine.complete(model, partial, absent=True)["points"].notnull().all()


def test_complete_with_partial_outline_restores_the_missing_arc():
    study = engine.build(datasets.hands(30), 96)
    expected_points = datasets.hands(6, seed=1, truth=True)["points"].values
    arcs = [
        np.roll(xy, -60 * row, axis=0)[: 3 * len(xy) // 4] for row, xy in enumerate(expected_points)
    ]
    result = engine.complete(study, engine.as_outlines(arcs, partial=True))
    for xy, points, missing in zip(
        expected_points, result["points"].values, result["imputed"].values, strict=True
    ):
        assert 0.15 < missing.mean() < 0.35
        errors = np.linalg.norm(points[missing, None] - xy, axis=2).min(axis=1)
        assert errors.mean() < 0.05 * np.sqrt(xy.var(axis=0).sum())


@pytest.mark.parametrize(
    ("partial", "message"),
    [
        ({0: (1, 2)}, "too few points"),
        (datasets.faces(), "moustache"),
        (engine.as_landmarks(NEW["points"].values[:, ::3], parts=["outline"] * 27), "has 27"),
        (datasets.hands(2), "takes a study"),
    ],
)
def test_complete_with_invalid_input_raises(model, partial, message):
    with pytest.raises(engine.InputError, match=message):
        engine.complete(model, partial)


def test_complete_treats_each_shape_independently(model):
    partial = remove_quarter(NEW)[0]
    alone = engine.complete(model, partial.isel(specimen=[3]))
    xr.testing.assert_allclose(alone, engine.complete(model, partial).isel(specimen=[3]))


def test_complete_with_three_training_shapes_has_positive_uncertainty():
    result = engine.complete(HANDS.isel(specimen=slice(3)), remove_quarter(NEW)[0])
    assert (result["uncertainty"].values[result["imputed"].values] > 0).all()


def test_complete_with_partial_open_curve_restores_both_ends():
    curves = datasets.hands(24, truth=True)["points"].values[:, 40:-60]
    study = engine.build(engine.as_outlines(curves[4:], kind="open"), 64)
    arcs = [curves[0, 30:-40], curves[1, 30:-40][::-1], curves[2, :-70], curves[3]]
    partial_outlines = engine.as_outlines(arcs, kind="open", partial=[True, True, True, False])
    result = engine.complete(study, partial_outlines)
    true_points = engine.place(study, engine.as_outlines(curves[:4], kind="open"))["points"]
    assert result["imputed"].values[:, [0, -1]].sum(axis=1).tolist() == [2, 2, 1, 0]
    errors = np.linalg.norm(result["points"] - true_points, axis=2)[result["imputed"].values]
    assert errors.mean() < 0.1 * np.sqrt(curves[0].var(axis=0).sum())


def test_complete_imputes_only_the_partial_curve_and_its_named_landmarks():
    study = engine.build(datasets.capillaries(), 64)
    study = engine.name_landmark(study, "spot", study["model"]["mean_shape"].values[5])
    new = datasets.capillaries(1, seed=4)
    expected_points = engine.place(study, new)["points"][0]
    membrane, lumen = (engine.get_outline(new, 0, part) for part in ("membrane", "lumen"))
    index = np.linalg.norm(membrane - expected_points.sel(landmark="spot").values, axis=1).argmin()
    shape = {"membrane": np.roll(membrane, -index, axis=0)[10:-10], "lumen": lumen}
    result = engine.complete(study, engine.as_outlines([shape], partial={"membrane": True}))
    assert set(result["landmark_part"].values[result["imputed"][0]]) == {"membrane", "named"}
    assert abs(result["points"][0] - expected_points).max() < 0.15 * membrane.std(axis=0).mean()


def test_complete_with_first_landmarks_equals_nan_for_the_rest():
    points = HANDS["points"].values
    model = engine.fit_pdm(engine.as_landmarks(points[:40]))
    selection = engine.as_landmarks(points[40:43]).isel(landmark=slice(50))
    padded = np.where(np.arange(points.shape[1])[:, None] < 50, points[40:43], np.nan)
    expected = engine.complete(model, engine.as_landmarks(padded))
    np.testing.assert_allclose(engine.complete(model, selection)["points"], expected["points"])
    with pytest.raises(engine.InputError, match="do not resemble"):
        engine.complete(model, engine.as_landmarks(points[40:43, 20:70]))


def test_complete_peak_memory_is_bounded_by_the_batch_size(model, monkeypatch):
    monkeypatch.setattr(training_shapes, "MAX_BATCH_POINT_COUNT", 20_000)

    def measure_peak(count):
        points = np.resize(NEW["points"].values, (count, *NEW["points"].shape[1:]))
        points[np.random.default_rng(0).random(points.shape[:2]) < 0.05] = np.nan
        tracemalloc.start()
        engine.complete(model, engine.as_landmarks(points))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    assert measure_peak(100) < 1.5 * measure_peak(25)
