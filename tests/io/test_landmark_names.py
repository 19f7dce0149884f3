"""Matching landmarks by name."""

import json

import numpy as np
import pytest

import engine
from engine.core.errors import InputError, InputWarning
from tests.support.shapes import (
    WING,
    WING_NAMES,
    assert_points,
    format_rows,
    get_values,
    make_wings,
)

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")

WINGS = make_wings()


def make_points(wing, labels=WING_NAMES, group_id=None):
    return [
        {"label": label, "points": [xy], "shape_type": "point", "group_id": group_id}
        for label, xy in zip(labels, wing.tolist(), strict=False)
    ]


def encode_labelme(*files):
    return {
        f"f{index}.json": json.dumps({"shapes": item}).encode() for index, item in enumerate(files)
    }


def test_match_names_repeated_in_one_specimen_is_unobserved():
    files = [make_points(wing) for wing in WINGS]
    files[2] += make_points(WING + 3, ["apex"])
    with pytest.warns(InputWarning, match="'f2': 'apex' names 2 points here and 1 on most"):
        landmarks = engine.read(encode_labelme(*files))
    expected = WINGS.copy()
    expected[2, 2] = np.nan
    assert_points(landmarks, expected)


def test_match_names_repeated_in_all_specimens_uses_order():
    files = [make_points(wing, ["tip", "edge", "edge", "edge", "base"]) for wing in WINGS]
    with pytest.warns(InputWarning, match="'edge' is repeated"):
        landmarks = engine.read(encode_labelme(*files))
    assert get_values(landmarks, "landmark") == ["tip", "edge", "edge_2", "edge_3", "base"]
    assert_points(landmarks, WINGS)


def test_match_names_rare_name_is_reported():
    files = [make_points(wing) for wing in WINGS]
    files[1][2]["label"] = "apx"
    with pytest.warns(InputWarning, match="'f1': has the landmark 'apx', which most"):
        assert "apx" in get_values(engine.read(encode_labelme(*files)), "note")[1]


def test_match_names_with_unnamed_files_uses_order(write_input):
    def write_named(name, step):
        return write_input(
            name,
            format_rows(
                [(number, *xy) for number, xy in zip(WING_NAMES, WING, strict=True)][::step]
            ),
        )

    unnamed = write_input("c.tps", "LM=5\n" + format_rows(WING, " "))
    with pytest.warns(InputWarning, match="'c.tps': the points have no names"):
        assert_points(engine.read([write_named("a.txt", 1), unnamed]), [WING, WING])
    with pytest.raises(InputError, match=r"no names in c\.tps"):
        engine.read([write_named("a.txt", 1), write_named("b.txt", -1), unnamed])
