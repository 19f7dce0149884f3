"""Putting a study's landmarks on new outlines."""

import numpy as np
import pytest

import engine
from tests.support.invariants import (
    assert_studies_identical,
    check_landmarks,
    get_curves,
    get_ids,
    get_points,
    to_complex,
    to_xy,
)
from tests.support.studies import (
    KINDS,
    get_face_study,
    get_hand_study,
    get_multipart_study,
    make_blobs,
    make_hook,
    make_multipart_outlines,
    make_multipart_shapes,
)


def test_place_on_transformed_training_outline_returns_its_landmarks(tmp_path):
    study = get_hand_study()
    before = study.copy(deep=True)
    factor = 3 * np.exp(2j)
    new = engine.as_outlines(
        [to_xy(factor * np.roll(c, 17)[::-1]) for c in get_curves(study["outlines"])]
    )
    placed = engine.place(study, new)
    check_landmarks(placed, new)
    expected = to_complex(study["landmarks"]["points"])
    assert (
        np.abs(to_complex(placed["points"]) / factor - expected).mean()
        < 0.02 * expected.std(axis=1).mean()
    )
    assert_studies_identical(study, before)
    engine.save(study, tmp_path / "hands.nc")
    assert engine.place(engine.load(tmp_path / "hands.nc"), new).identical(placed)


def test_place_on_mirror_image_warns():
    study = get_hand_study()
    new = [to_xy(get_curves(study["outlines"])[0].conj())]
    with pytest.warns(engine.InputWarning, match="Reflected"):
        placed = engine.place(study, new)
    expected = get_points(study, get_ids(study)[0])
    assert np.abs(to_complex(placed["points"])[0].conj() - expected).mean() < 0.02 * expected.std()
    assert not engine.place(study, new, mirror=False)["mirrored"].any()


def test_place_matches_parts_by_name_and_allows_absence():
    study = get_multipart_study()
    new = make_multipart_outlines(3, 7)
    placed = engine.place(study, new)
    check_landmarks(placed, new)
    for equivalent in (new.isel(part=[3, 1, 2, 0]), make_multipart_shapes(3, 7)):
        np.testing.assert_array_equal(engine.place(study, equivalent)["points"], placed["points"])
    alone = engine.place(study, new.sel(specimen="c2").drop_sel(part="spot"))
    assert alone["present"].values.tolist() == placed["present"].values[2:].tolist()


def test_place_on_arrays_uses_kind_and_frame_of_study():
    rng = np.random.default_rng(0)
    hooks = [to_xy(make_hook(rng)) for _ in range(6)]
    study = engine.build(engine.as_outlines(hooks[:4], kind="open", units="mm", y_axis="down"), 9)
    assert engine.place(study, hooks[4:]).attrs == {"units": "mm", "y_axis": "down"}
    assert get_ids(engine.add_specimens(study, hooks[4:])) == list(range(6))


def test_place_on_incompatible_outlines_raises():
    study = get_multipart_study()
    shapes = make_multipart_shapes(1)
    for new, message in (
        (engine.as_outlines([{**shapes[0], "tail": make_blobs(1)[0]}], kind=KINDS), "part 'tail'"),
        (engine.as_outlines(shapes, kind={**KINDS, "vein": "closed"}), "'vein' is open"),
        ([{**shapes[0], "marks": np.eye(2)}], "3 fixed landmarks.*but 2"),
        (make_multipart_outlines(1).drop_sel(part="vein"), "part 'vein'"),
        (make_blobs(1), "part 'outline'"),
        (engine.datasets.faces(3), "engine.project"),
    ):
        with pytest.raises(engine.InputError, match=message):
            engine.place(study, new)
    with pytest.raises(engine.InputError, match=r"engine\.project"):
        engine.place(get_face_study(), make_blobs(1))
    with pytest.raises(engine.InputError, match="Duplicate specimen id 'c0'"):
        engine.add_specimens(study, make_multipart_outlines(1))
    with pytest.raises(engine.InputError, match="y_axis 'up'"):
        engine.add_specimens(study, make_multipart_outlines(1, prefix="n", y_axis="down"))
