"""Excluded specimens, absent parts and unobserved points."""

import numpy as np
import pytest

import engine
from tests.support.invariants import check_study, get_ids, get_points, to_complex, to_xy
from tests.support.studies import get_face_study, get_hand_study, get_multipart_study


def find_unobserved(study, specimen):
    return np.flatnonzero(np.isnan(get_points(study, specimen))).tolist()


def test_set_excluded_removes_and_restores_specimen():
    study = get_hand_study()
    specimen_id = get_ids(study)[1]
    edited = engine.set_excluded(study, specimen_id)
    check_study(edited)
    assert (
        engine.summary(edited)["excluded"] == [specimen_id]
        and edited["model"].sizes["specimen"] == 7
    )
    assert engine.set_excluded(edited, specimen_id, False)["landmarks"].equals(study["landmarks"])


@pytest.mark.parametrize("first_method", ["auto", "equal-spacing"])
def test_set_excluded_false_after_rebuild_restores_correspondence(first_method):
    study = engine.rebuild(get_hand_study(), method=first_method)
    specimen_id = get_ids(study)[1]
    options = {"n_landmarks": 200, "method": "auto"}
    rebuilt = engine.rebuild(engine.set_excluded(study, specimen_id), **options)
    restored = engine.set_excluded(rebuilt, specimen_id, False)
    check_study(restored)
    expected = to_complex(
        engine.place(rebuilt, study["outlines"].sel(specimen=[specimen_id]))["points"]
    )[0]
    assert np.abs(get_points(restored, specimen_id) - expected).mean() < 0.01 * expected.std()


def test_edit_that_leaves_too_little_data_raises():
    study = engine.subset(get_multipart_study(), ["c0", "c2", "c5", "c8"])
    for edit in (
        lambda: engine.set_excluded(study, "c0"),
        lambda: engine.set_absent(study, "c0", "spot"),
        lambda: engine.set_unobserved(study, "c0", "spot_1"),
    ):
        with pytest.raises(engine.InputError, match=r"part 'spot'.*engine.subset"):
            edit()
    with pytest.raises(engine.InputError, match="three specimens"):
        engine.set_excluded(engine.set_excluded(study, "c2"), "c5")


@pytest.mark.parametrize("part", ["vein", "marks"])
def test_set_absent_marks_and_restores_part(part):
    study = get_multipart_study()
    edited = engine.set_absent(study, "c0", part)
    assert engine.set_absent(edited, "c0", part, False)["landmarks"].equals(study["landmarks"])
    for result in (edited, engine.rebuild(edited, n_landmarks=45)):
        check_study(result)
        assert engine.summary(result)["absent_parts"] == {"spot": 3, part: 1}
        restored = engine.set_absent(result, "c0", part, False)
        check_study(restored)
        assert find_unobserved(restored, "c0") == []


def test_set_absent_false_makes_undrawn_part_unobserved():
    study = get_multipart_study()
    for specimen_id in ("c2", "c5", "c8"):
        study = engine.set_absent(study, specimen_id, "spot", False)
    summary = engine.summary(engine.rebuild(study))
    assert (summary["absent"], summary["unobserved"], summary["structured"]) == (0, 36, False)


def test_presence_edit_with_invalid_argument_raises():
    study = get_multipart_study()
    with pytest.raises(engine.InputError, match="no part 'tail'"):
        engine.set_absent(study, "c0", "tail")
    with pytest.raises(engine.InputError, match="Exclude it"):
        engine.set_absent(get_hand_study(), 0, "outline")
    with pytest.raises(engine.InputError, match="'body' and 'vein'"):
        engine.set_unobserved(study, "c0", "body_0", "vein_0")
    with pytest.raises(engine.InputError, match="not drawn on specimen 'c2'"):
        engine.set_unobserved(study, "c2", "spot_0")
    with pytest.raises(engine.InputError, match="Expected a study"):
        engine.set_excluded(study["landmarks"], "c0")


@pytest.mark.parametrize("specimen_id", ["c0", "c1"])
@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [
        ("body_5", None, [5]),
        ("body_5", "body_9", [5, 6, 7, 8, 9]),
        ("body_30", "body_1", [0, 1, 30, 31]),
        ("body_5", "body_4", list(range(32))),
        ("vein_2", "vein_0", [44, 45, 46]),
        ("vein_9", None, [53]),
        ("marks_1", "marks_2", [55, 56]),
    ],
)
def test_set_unobserved_marks_and_restores_arc(specimen_id, first, last, expected):
    study = get_multipart_study()
    edited = engine.set_unobserved(study, specimen_id, first, last)
    assert find_unobserved(edited, specimen_id) == expected
    assert edited["model"]["imputed"].sel(specimen=specimen_id).values[expected].all()
    assert edited["landmarks"]["present"].equals(study["landmarks"]["present"])
    undone = engine.set_unobserved(edited, specimen_id, first, last, unobserved=False)
    assert undone["landmarks"].equals(study["landmarks"]) and not undone["edits"].dims
    rebuilt = engine.rebuild(edited)
    check_study(rebuilt)
    assert abs(len(find_unobserved(rebuilt, specimen_id)) - len(expected)) <= 2
    check_study(engine.set_unobserved(rebuilt, specimen_id, first, last, unobserved=False), 0)


def test_set_unobserved_arc_can_be_reduced_and_survives_resampling():
    study = engine.set_unobserved(get_multipart_study(), "c0", "body_4", "body_11")
    assert find_unobserved(engine.set_unobserved(study, "c0", 6, 9, False), "c0") == [4, 5, 10, 11]
    denser = engine.rebuild(study, n_landmarks={"body": 96, "spot": 12, "vein": 10})
    assert 20 < len(find_unobserved(denser, "c0")) < 28


def test_pin_on_unobserved_arc_makes_point_observed():
    study = get_multipart_study()
    for landmark, others in ((6, [5, 7]), (55, [54, 56])):
        edited = engine.set_unobserved(study, "c0", *others)
        edited = engine.pin(edited, "c0", landmark, to_xy(get_points(study, "c0")[landmark]))
        assert find_unobserved(edited, "c0") == others
        assert landmark not in find_unobserved(engine.rebuild(edited), "c0")


def test_presence_edits_on_landmark_study_are_reversible():
    study = get_face_study()
    ids = get_ids(study)
    part = study["landmarks"]["landmark_part"].values[0]
    edited = engine.set_unobserved(engine.set_absent(study, ids[0], part), ids[1], 2)
    edited = engine.set_excluded(engine.set_mirrored(edited, ids[2]), ids[3])
    rebuilt = engine.rebuild(edited)
    check_study(rebuilt)
    assert rebuilt["landmarks"].equals(edited["landmarks"])
    restored = engine.set_unobserved(
        engine.set_absent(rebuilt, ids[0], part, False), ids[1], 2, None, False
    )
    restored = engine.set_excluded(engine.set_mirrored(restored, ids[2], False), ids[3], False)
    assert restored["landmarks"].equals(study["landmarks"])
    with pytest.raises(engine.InputError, match="only fixed landmarks"):
        engine.name_landmark(study, "tip", (0, 0))


def test_with_edits_restores_earlier_state():
    study = get_multipart_study()
    edited = engine.set_excluded(study, "c8")
    assert engine.with_edits(edited, study["edits"])["landmarks"].equals(study["landmarks"])
    with pytest.raises(engine.InputError, match="specimens that the study lacks"):
        engine.with_edits(get_hand_study(), edited["edits"])
