"""Adding, moving and removing named landmarks."""

import numpy as np
import pytest

import engine
from tests.support.invariants import check_study, get_curves, to_complex
from tests.support.studies import get_hand_study, get_multipart_study, make_multipart_outlines


def test_name_landmark_marks_same_feature_after_rebuild():
    study = get_hand_study()
    hands = engine.datasets.hands(8)
    tips = to_complex(hands["key_points"].sel(key="index_tip"))
    column = np.abs(to_complex(study["landmarks"]["points"]) - tips[:, None]).mean(axis=0).argmin()
    mean = study["model"]["mean_shape"].values
    named = engine.name_landmark(study, "tip", 0.9 * mean[column] + 0.1 * mean[column - 1])
    named_points = to_complex(named["landmarks"]["points"].sel(landmark="tip"))
    size = np.array([curve.std() for curve in get_curves(hands)])
    assert (
        np.abs(named_points - to_complex(study["landmarks"]["points"])[:, column]) < 0.1 * size
    ).all()
    for count in (20, 150):
        rebuilt = engine.rebuild(named, n_landmarks=count)
        check_study(rebuilt)
        rebuilt_points = to_complex(rebuilt["landmarks"]["points"].sel(landmark="tip"))
        assert (np.abs(rebuilt_points - named_points) < 0.1 * size).all()
    moved = engine.name_landmark(named, "tip", named["model"]["mean_shape"][column - 5])
    assert engine.summary(moved)["named"] == ["tip"]
    np.testing.assert_allclose(
        moved["landmarks"]["points"][:, -1], study["landmarks"]["points"][:, column - 5]
    )
    assert engine.remove_named(moved, "tip")["landmarks"].equals(study["landmarks"])


def test_name_landmark_supports_pin_place_and_absence():
    study = get_multipart_study()
    mean = study["model"]["mean_shape"]
    for label, pair in (("eye", ["spot_2", "spot_3"]), ("fork", ["vein_4", "vein_5"])):
        study = engine.name_landmark(study, label, mean.sel(landmark=pair).mean("landmark"))
    assert (
        study["landmarks"]["present"].sel(landmark="eye").values.tolist() == [True, True, False] * 3
    )
    target = engine.get_outline(study, "c1", "vein")[23]
    study = engine.pin(study, "c1", "fork", target)
    for result in (study, engine.rebuild(study, n_landmarks=41)):
        check_study(result)
        np.testing.assert_allclose(
            result["landmarks"]["points"].sel(specimen="c1", landmark="fork"), target
        )
    placed = engine.place(study, make_multipart_outlines(3, 4))
    assert placed["landmark"].equals(study["landmarks"]["landmark"])
    assert np.isfinite(engine.project(study, placed)["scores"]).all()
    assert engine.summary(engine.remove_named(study, "fork"))["pins"] == 0
    for label in ("", "body_0"):
        with pytest.raises(engine.InputError, match="cannot be named"):
            engine.name_landmark(study, label, (0, 0))
    with pytest.raises(engine.InputError, match="'eye', 'fork'"):
        engine.remove_named(study, "nose")
