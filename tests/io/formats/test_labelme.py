"""labelme files."""

import json

import numpy as np
import pytest

import engine
from engine.core.errors import InputWarning
from engine.io.reading import read_landmarks
from tests.support.shapes import (
    WING_NAMES,
    assert_points,
    get_curve,
    get_values,
    make_wings,
)

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")

WINGS = make_wings()
SQUARE = [[0, 0], [4, 0], [4, 4], [0, 4]]


def make_points(wing, labels=WING_NAMES, group_id=None):
    return [
        {"label": label, "points": [xy], "shape_type": "point", "group_id": group_id}
        for label, xy in zip(labels, wing.tolist(), strict=False)
    ]


def encode_labelme(*files):
    return {
        f"f{index}.json": json.dumps({"shapes": item}).encode() for index, item in enumerate(files)
    }


@pytest.mark.parametrize("options", [{}, {"regions": "all"}])
def test_read_labelme_with_group_ids_gives_specimens(options):
    shapes = [make_points(wing, group_id=1 + index % 2) for index, wing in enumerate(WINGS)]
    del shapes[2][1]
    landmarks = engine.read(encode_labelme(shapes[1] + shapes[0], shapes[2] + shapes[3]), **options)
    expected = WINGS.copy()
    expected[2, 1] = np.nan
    assert get_values(landmarks) == ["f0_1", "f0_2", "f1_1", "f1_2"]
    assert_points(landmarks, expected)


def test_read_labelme_group_keeps_outline_and_points():
    shapes = [
        shape
        for group_id, wing in enumerate(WINGS[:2])
        for shape in (
            {"label": "wing", "points": wing.tolist(), "group_id": group_id},
            *make_points(wing[:1], group_id=group_id),
        )
    ]
    outlines = engine.read(encode_labelme(shapes))
    assert get_curve(outlines, 1, "wing").tolist() == WINGS[1].tolist()
    assert get_curve(outlines, 1, "landmarks").tolist() == WINGS[1, :1].tolist()
    with pytest.warns(InputWarning, match="'base' is repeated"):
        joined = engine.read(encode_labelme(shapes), regions="parts")
    assert (get_values(joined), set(get_values(joined, "part"))) == (
        ["f0"],
        {"wing", "wing_2", "landmarks"},
    )


def test_read_labelme_single_point_groups_number_the_points():
    files = [
        [
            make_points(wing[index:], ["p"], group_id=index)[0]
            for index in range(5)[:: (-1) ** number]
        ]
        for number, wing in enumerate(WINGS)
    ]
    assert_points(engine.read(encode_labelme(*files)), WINGS)


def test_read_labelme_matches_points_by_name(write_input, tmp_path):
    def point(label, x):
        return {"label": label, "points": [[x, 0]], "shape_type": "point"}

    wing = {"label": "wing", "points": SQUARE}
    write_input("a.json", json.dumps({"shapes": [point("tip", 1), point("base", 2), wing]}))
    write_input("b.json", json.dumps({"shapes": [wing, point("base", 3), point("tip", 4)]}))
    assert get_curve(engine.read(tmp_path), 1, "landmarks")[:, 0].tolist() == [4, 3]
    assert get_values(read_landmarks(tmp_path, curves=False), "landmark") == ["tip", "base"]
