"""Reducing a study to some of its specimens."""

import numpy as np
import pytest

import engine
from tests.support.invariants import check_study, get_ids, get_points, to_xy
from tests.support.studies import (
    get_face_study,
    get_hand_study,
    get_multipart_study,
    make_multipart_outlines,
)


@pytest.mark.parametrize("example", [get_hand_study, get_multipart_study, get_face_study])
def test_subset_keeps_landmarks_and_edits_in_requested_order(example):
    study = example()
    ids = get_ids(study)
    study = engine.set_excluded(engine.set_unobserved(study, ids[0], 3), ids[1])
    requested = [ids[index] for index in (6, 1, 0, 3, 4, 5, 2)]
    selected = engine.subset(study, requested)
    check_study(selected)
    assert get_ids(selected) == requested and engine.summary(selected)["excluded"] == [ids[1]]
    for specimen_id in requested:
        np.testing.assert_array_equal(
            get_points(selected, specimen_id), get_points(study, specimen_id)
        )
    leaves = selected["tree"]["shape"].values[: len(requested)]
    np.testing.assert_array_equal(leaves, study["tree"]["shape"].values[[6, 1, 0, 3, 4, 5, 2]])
    assert selected.attrs["study_id"] != study.attrs["study_id"]
    check_study(engine.rebuild(selected))


def test_subset_accepts_booleans_and_rejects_invalid_selection():
    study = get_hand_study()
    ids = get_ids(study)
    slender = study["landmarks"]["group"] == "slender"
    requested = np.array(ids)[slender.values].tolist()
    assert (
        get_ids(engine.subset(study, slender))
        == get_ids(engine.subset(study, slender.values))
        == requested
    )
    for selection, message in (
        (ids[:2], "three specimens"),
        ([], "three specimens"),
        ([*ids, ids[0]], "Duplicate"),
        (ids[0], "not a list"),
        ([True] * 5, "8 specimens"),
    ):
        with pytest.raises(engine.InputError, match=message):
            engine.subset(study, selection)


def test_subset_drops_part_that_no_specimen_has():
    study = get_multipart_study()
    study = engine.name_landmark(study, "eye", study["model"]["mean_shape"].sel(landmark="spot_3"))
    study = engine.reseat(study, "c5", "vein_3", to_xy(get_points(study, "c5")[47]))
    with pytest.warns(engine.InputWarning, match="part 'spot'"):
        selected = engine.subset(study, ["c2", "c5", "c8"])
    kept = ~np.isnan(get_points(study, "c5"))
    np.testing.assert_array_equal(get_points(selected, "c5"), get_points(study, "c5")[kept])
    for result in (selected, engine.rebuild(selected), engine.subset(selected, ["c8", "c5", "c2"])):
        check_study(result)
        assert engine.summary(result)["parts"] == ["body", "vein", "marks"]
    assert (
        engine.place(selected, make_multipart_outlines().sel(specimen=["c2"])).sizes["landmark"]
        == 45
    )
    faces = get_face_study()
    shaven = engine.subset(faces, faces["landmarks"]["group"] == "shaven")
    check_study(engine.rebuild(shaven))
    assert not engine.summary(shaven)["structured"]
