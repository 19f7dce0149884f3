"""Pins, and how later operations keep them."""

import numpy as np
import pytest

import engine
from tests.support.invariants import (
    METHODS,
    assert_studies_identical,
    check_study,
    get_ids,
    get_points,
    interpolate_curve,
    to_complex,
    to_xy,
)
from tests.support.studies import (
    get_face_study,
    get_hand_study,
    get_multipart_study,
    make_multipart_outlines,
)


def get_offset_point(study, specimen, landmark, offset=0.03):
    """Return the point that is a fraction `offset` of its curve beyond a landmark."""
    selected = study["refined"].to_dataset().sel(specimen=specimen)
    selected = (
        selected.sel(landmark=landmark)
        if isinstance(landmark, str)
        else selected.isel(landmark=landmark)
    )
    part = selected["landmark_part"].item()
    curve = to_complex(engine.get_outline(study, specimen, part))
    return interpolate_curve(
        curve, selected["landmark_kind"].item() == "closed", selected["position"].item() + offset
    )


def get_pinned_points(study, specimen):
    group = "landmarks" if specimen in study["landmarks"].indexes["specimen"] else "excluded"
    return get_points(study, specimen)[study[group]["pinned"].sel(specimen=specimen).values]


def assert_pinned(study, specimen, *targets):
    actual = get_pinned_points(study, specimen)
    assert len(actual) == len(targets)
    assert np.abs(actual[:, None] - np.array(targets)).min(axis=0).max() < 1e-8


@pytest.mark.parametrize("offset", [0.001, -0.05, 0.2, -0.45])
@pytest.mark.parametrize("landmark", [0, 20, 47])
def test_pin_reaches_target_and_moves_only_its_specimen(landmark, offset):
    study = get_hand_study()
    specimen_id = get_ids(study)[2]
    before = study.copy(deep=True)
    target = get_offset_point(study, specimen_id, landmark, offset)
    edited = engine.pin(study, specimen_id, landmark, to_xy(target))
    check_study(edited)
    assert abs(get_points(edited, specimen_id)[landmark] - target) < 1e-8
    moved = (edited["landmarks"]["points"] != study["landmarks"]["points"]).any(
        ["landmark", "space"]
    )
    assert moved.values.tolist() == [index == 2 for index in range(8)]
    assert edited["model"]["total_variance"] != study["model"]["total_variance"]
    assert_studies_identical(study, before)
    assert engine.unpin(edited, specimen_id, landmark)["landmarks"].equals(study["landmarks"])


def test_pin_off_outline_moves_to_nearest_point():
    triangles = engine.build([[[0, 0], [4, 0], [top, 3]] for top in (0.5, 1, 1.5)], 12)
    landmark = int(np.abs(get_points(triangles, 0) - 2).argmin())
    assert_pinned(engine.pin(triangles, 0, landmark, (2.1, -5)), 0, 2.1)


@pytest.mark.parametrize("method", METHODS)
def test_pin_survives_every_later_operation(method, tmp_path):
    study = get_multipart_study()
    pins = {"body_0": 0.02, "body_11": -0.03, "spot_4": 0.05, "vein_4": 0.06}
    targets = [get_offset_point(study, "c1", landmark, offset) for landmark, offset in pins.items()]
    for landmark, target in zip([*pins, "marks_2"], [*targets, 3 + 1j], strict=True):
        study = engine.pin(study, "c1", landmark, to_xy(target))

    def save_and_load(study):
        engine.save(study, tmp_path / "study.nc")
        return engine.load(tmp_path / "study.nc")

    for change in (
        lambda study: engine.rebuild(study, method=method),
        lambda study: engine.rebuild(study, n_landmarks=31),
        lambda study: engine.set_excluded(study, "c3"),
        lambda study: engine.rebuild(study, variance=0.8),
        save_and_load,
        lambda study: engine.add_specimens(study, make_multipart_outlines(2, 5, "new")),
        lambda study: engine.set_excluded(study, "c1"),
        lambda study: engine.rebuild(study, n_landmarks=90),
        lambda study: engine.set_excluded(study, "c1", False),
        lambda study: engine.subset(study, ["c4", "c1", "new0", "c0", "c2"]),
        engine.rebuild,
    ):
        study = change(study)
        check_study(study)
        assert_pinned(study, "c1", *targets, 3 + 1j)


@pytest.mark.parametrize("method", METHODS)
def test_rebuild_keeps_each_pin_on_its_landmark(method):
    study = engine.rebuild(get_hand_study(), method=method)
    specimen_id = get_ids(study)[0]
    targets = {
        landmark: get_offset_point(study, specimen_id, landmark, 0.004)
        for landmark in (0, 13, 14, 40)
    }
    for landmark, target in targets.items():
        study = engine.pin(study, specimen_id, landmark, to_xy(target))
    for _ in range(2):
        study = engine.rebuild(study)
        np.testing.assert_allclose(
            get_points(study, specimen_id)[list(targets)], list(targets.values())
        )


def test_rebuild_with_few_then_many_landmarks_keeps_pins():
    study = get_hand_study()
    specimen_id = get_ids(study)[0]
    targets = [get_offset_point(study, specimen_id, landmark, 0.003) for landmark in (10, 11, 12)]
    for landmark, target in zip((10, 11, 12), targets, strict=True):
        study = engine.pin(study, specimen_id, landmark, to_xy(target))
    study = engine.rebuild(study, n_landmarks=6)
    check_study(study)
    assert engine.summary(study)["pins"] == 3
    assert_pinned(engine.rebuild(study, n_landmarks=96), specimen_id, *targets)


def test_pin_past_another_pin_raises():
    study = get_hand_study()
    specimen_id = get_ids(study)[0]
    points = to_xy(get_points(study, specimen_id))
    for landmark in (10, 30):
        study = engine.pin(study, specimen_id, landmark, points[landmark])
    for target_index in (10, 5):
        with pytest.raises(engine.InputError, match=f"'{specimen_id}'.*pass or touch"):
            engine.pin(study, specimen_id, 12, points[target_index])
    assert engine.summary(engine.pin(study, specimen_id, 10, points[11]))["pins"] == 2
    assert engine.summary(engine.unpin(study, specimen_id))["pins"] == 0


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("specimen_id", ["c0", "c1"])
@pytest.mark.parametrize("end", ["vein_0", "vein_9"])
def test_pin_on_end_of_open_curve_moves_that_end(specimen_id, end, method):
    study = get_multipart_study()
    position = study["refined"]["position"].sel(specimen=specimen_id, landmark=end).item()
    with pytest.raises(engine.InputError, match="end of its curve"):
        engine.pin(
            study, specimen_id, "vein_4", to_xy(get_offset_point(study, specimen_id, end, 0))
        )
    target = get_offset_point(study, specimen_id, end, 0.2 if position < 0.5 else -0.2)
    edited = engine.pin(study, specimen_id, end, to_xy(target))
    for result in (edited, engine.rebuild(edited, n_landmarks=70, method=method)):
        check_study(result)
        assert_pinned(result, specimen_id, target)
        vein = result["landmarks"].to_dataset().sel(specimen=specimen_id)
        pinned = vein["pinned"].values[vein["landmark_part"].values == "vein"]
        assert pinned[0 if end == "vein_0" else -1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("c99", 0, (0, 0)), "no specimen 'c99'"),
        (("c0", 999, (0, 0)), "no landmark 999"),
        (("c0", [1, 2], (0, 0)), "no landmark"),
        (("c0", 0, (0, np.nan)), "2 finite coordinates"),
        (("c0", 0, (0, 1, 2)), "2 finite coordinates"),
        (("c2", "spot_0", (0, 0)), "'c2' has no part 'spot'"),
    ],
)
@pytest.mark.parametrize("edit", [engine.pin, engine.reseat])
def test_pin_with_invalid_argument_raises(edit, arguments, message):
    with pytest.raises(engine.InputError, match=message):
        edit(get_multipart_study(), *arguments)


def test_pin_on_landmark_study_moves_fixed_landmark():
    study = get_face_study()
    specimen_id = get_ids(study)[3]
    edited = engine.rebuild(engine.pin(study, specimen_id, 5, (1.5, 2.5)))
    assert_pinned(edited, specimen_id, 1.5 + 2.5j)
    np.testing.assert_array_equal(
        get_points(engine.unpin(edited, specimen_id), specimen_id), get_points(study, specimen_id)
    )
    with pytest.raises(engine.InputError, match="is fixed"):
        engine.reseat(study, specimen_id, 5, (0, 0))


def test_reseat_with_one_pin_corrects_cyclic_mismatch():
    study = get_hand_study()
    specimen_id = get_ids(study)[4]
    expected = get_points(study, specimen_id)
    mismatched = engine.reseat(study, specimen_id, 10, to_xy(expected[34]))
    check_study(mismatched, min_step=0.02)
    assert np.abs(get_points(mismatched, specimen_id) - expected).mean() > 0.5 * expected.std()
    with pytest.warns(engine.InputWarning, match="released"):
        corrected = engine.reseat(mismatched, specimen_id, 20, to_xy(expected[20]))
    for result in (corrected, engine.rebuild(corrected)):
        check_study(result)
        assert_pinned(result, specimen_id, expected[20])
        assert np.abs(get_points(result, specimen_id) - expected).mean() < 0.05 * expected.std()


@pytest.mark.parametrize("kind", ["closed", "open"])
@pytest.mark.parametrize("first_index", [0, 1, 20, 43])
@pytest.mark.parametrize("landmark_count", [8, 24])
def test_rebuild_to_fewer_landmarks_shows_every_pin(kind, first_index, landmark_count):
    hands = engine.datasets.hands(6, truth=True)["points"].values[:, :-40]
    study = engine.build(engine.as_outlines(list(hands), kind=kind), 48)
    points = study["landmarks"]["points"].values
    indices = np.arange(first_index, first_index + 5)
    if kind == "closed":
        indices = (indices - 2) % 48
    for specimen, index in enumerate(indices.tolist()):
        study = engine.pin(study, specimen, index, points[specimen, index])
    landmarks = engine.rebuild(study, n_landmarks=landmark_count)["landmarks"]
    actual = landmarks["points"].values[landmarks["pinned"].values]
    np.testing.assert_allclose(actual, points[np.arange(5), indices], atol=1e-6)
    assert landmarks["pinned"].values.any(axis=0).sum() == 5


def test_rebuild_to_fewer_landmarks_than_pins_raises():
    study = engine.build(engine.datasets.hands(6), 48)
    for index in range(0, 48, 6):
        study = engine.pin(study, 0, index, study["landmarks"]["points"].values[0, index])
    with pytest.raises(engine.InputError, match="pins at 8 different landmarks"):
        engine.rebuild(study, n_landmarks=7)


@pytest.mark.parametrize(("new_index", "is_followed"), [(11, True), (30, False)])
def test_name_landmark_when_moved_keeps_its_pins(new_index, is_followed):
    study = engine.build(engine.datasets.hands(6), 48)
    mean = study["model"]["mean_shape"].values
    study = engine.name_landmark(study, "tip", mean[10:12].mean(axis=0))
    study = engine.pin(study, 0, "tip", study["landmarks"]["points"].values[0, 11])
    expected = study["landmarks"]["points"].values[0, -1]
    new_point = np.average(mean[new_index : new_index + 2], axis=0, weights=[3, 1])
    landmarks = engine.name_landmark(study, "tip", new_point)["landmarks"]
    np.testing.assert_allclose(landmarks["points"].values[landmarks["pinned"].values], [expected])
    assert landmarks["pinned"].values[0, -1] == is_followed
