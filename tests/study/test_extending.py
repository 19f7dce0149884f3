"""Adding specimens to a study."""

import numpy as np
import pytest

import engine
from tests.support.invariants import check_study
from tests.support.studies import make_blobs, make_multipart_outlines


def test_add_specimens_keeps_ids_and_covariates():
    days = np.arange("2020-01-01", "2020-01-05", dtype="datetime64[D]")
    old = engine.as_outlines(make_blobs(4), groups=["a", "a", "b", "b"])
    study = engine.build(old.assign_coords(day=("specimen", days)), 24, mirror=[1])
    new = engine.as_outlines(make_blobs(2, 1), ids=["x", "y"]).assign_coords(
        age=("specimen", [3, 4])
    )
    extended = engine.add_specimens(engine.set_excluded(study, 2), new)
    check_study(extended)
    landmarks = extended["landmarks"]
    summary = engine.summary(extended)
    assert landmarks["specimen"].values.tolist() == ["0", "1", "3", "x", "y"]
    assert landmarks["group"].values.tolist() == ["a", "a", "b", "", ""]
    np.testing.assert_array_equal(landmarks["age"], [np.nan] * 3 + [3, 4])
    assert landmarks["day"].isnull().values.tolist() == [False] * 3 + [True] * 2
    assert summary["excluded"] == ["2"]
    assert summary["mirrored"] == engine.options(extended)["mirror"] == ["1"]


def test_add_specimens_to_landmark_study_keeps_points():
    points = engine.datasets.hands(9, truth=True)["points"].values[:, ::12].copy()
    points[8, :, 0] *= -1
    study = engine.pin(engine.build(engine.as_landmarks(points[:7])), 0, 3, points[0, 3] + 0.01)
    with pytest.warns(engine.InputWarning, match="Reflected.*'8'"):
        extended = engine.add_specimens(study, points[7:])
    check_study(extended)
    np.testing.assert_array_equal(extended["landmarks"]["points"][1:], points[1:])
    assert (engine.summary(extended)["pins"], engine.summary(extended)["mirrored"]) == (1, [8])
    with pytest.raises(engine.InputError, match="landmarks"):
        engine.add_specimens(study, points[7:, :5])
    with pytest.raises(engine.InputError, match="these are outlines"):
        engine.add_specimens(study, make_multipart_outlines(1))
