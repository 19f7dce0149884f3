"""Long tables and their key columns."""

import numpy as np
import pandas as pd
import pytest

import engine
from engine.core.errors import InputError, InputWarning
from tests.support.shapes import (
    WING,
    WING_NAMES,
    assert_points,
    get_curve,
    get_values,
    make_ring,
    make_wings,
)

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")

WINGS = make_wings()
IDS = list("abcd")
RINGS = [make_ring((50 + 3 * number, 40), (20 + number, 10), 24 + number) for number in range(4)]


def make_long_frame(shapes, **columns):
    frames = [
        pd.DataFrame(
            {**{name: item[index] for name, item in columns.items()}, "x": xy[:, 0], "y": xy[:, 1]}
        )
        for index, xy in enumerate(shapes)
    ]
    return pd.concat(frames, ignore_index=True)


def assert_curves(outlines, expected):
    actual = [get_curve(outlines, index).tolist() for index in range(outlines.sizes["specimen"])]
    assert actual == [xy.tolist() for xy in expected]


@pytest.mark.parametrize("shapes", [RINGS, WINGS])
@pytest.mark.parametrize(
    "headings", [("image", "object"), ("file", "id"), ("plant", "leaf"), ("image", "roi")]
)
def test_read_long_table_with_two_id_columns_separates_outlines(shapes, headings):
    columns = dict(zip(headings, (list("ppqq"), [1, 2, 1, 2]), strict=True))
    outlines = engine.read(make_long_frame(shapes, **columns))
    assert get_values(outlines) == ["p_1", "p_2", "q_1", "q_2"]
    assert_curves(outlines, shapes)


def test_read_long_table_replicates_are_specimens():
    frame = make_long_frame(WINGS, id=list("ppqq"), side=list("LRLR"), landmark=[WING_NAMES] * 4)
    landmarks = engine.read(frame.assign(grey=range(20)))
    assert (get_values(landmarks), get_values(landmarks, "side")) == (
        ["p_L", "p_R", "q_L", "q_R"],
        list("LRLR"),
    )
    assert_points(landmarks, WINGS)


def test_read_long_table_column_within_outline_is_not_a_key():
    frame = make_long_frame(np.split(RINGS[0], 2), id=["a", "a"], margin=["upper", "lower"])
    with pytest.warns(InputWarning, match="'margin' changes within a specimen"):
        assert_curves(engine.read(frame), RINGS[:1])


def test_read_long_table_ambiguous_column_requires_id_column():
    frame = make_long_frame([WING, WING[[0, 2, 4, 1]]], id=["a", "a"], batch=[1, 2])
    with pytest.raises(InputError, match=r"id_column=\['id', 'batch'\]"):
        engine.read(frame)
    assert get_values(engine.read(frame, id_column=["id", "batch"])) == ["a_1", "a_2"]


@pytest.mark.parametrize(
    "headings",
    [("image", "name"), ("file", "label"), ("fish", "label"), ("fish", "feature"), ("", "")],
)
def test_read_long_table_point_names_are_not_ids(write_input, headings):
    frame = make_long_frame(WINGS, first=IDS, second=[WING_NAMES] * 4)
    text = frame.iloc[[*range(5), *range(19, 4, -1)]].to_csv(
        index=False, header=any(headings) and [*headings, "x", "y"]
    )
    landmarks = engine.read(write_input("a.csv", text)).sel(specimen=IDS)
    assert get_values(landmarks, "landmark") == WING_NAMES
    assert_points(landmarks, WINGS)


def test_read_long_table_sorted_by_landmark_groups_specimens():
    frame = make_long_frame(WINGS, id=IDS, label=[WING_NAMES] * 4).sort_values(["label", "id"])
    assert_points(engine.read(frame).sel(landmark=WING_NAMES), WINGS)
    with pytest.raises(InputError, match="name or label"):
        engine.read(frame.rename(columns={"id": "name"}))


def test_read_long_table_repeated_name_raises_with_specimen(write_input):
    frame = make_long_frame(WINGS, id=IDS, landmark=[WING_NAMES] * 4)
    frame.loc[7, "landmark"] = "base"
    with pytest.raises(InputError, match="'base' again on line 9, in specimen 'b'"):
        engine.read(frame)
    with pytest.raises(InputError, match=r"a\.txt has the name 'tip' again on line 3"):
        engine.read(write_input("a.txt", "tip 1 2\nbase 3 4\ntip 5 9\nside 0 7\n"))
