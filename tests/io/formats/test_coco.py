"""COCO files."""

import json

import numpy as np
import pytest

import engine
from engine.core.errors import InputWarning
from engine.io.reading import read_outlines
from tests.support.shapes import (
    WING,
    get_curve,
    get_values,
)

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")


def encode_coco(*annotations):
    content = {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "annotations": [
            {"id": index, "image_id": 1, **item} for index, item in enumerate(annotations)
        ],
    }
    return {"coco.json": json.dumps(content).encode()}


def make_crowd(*columns):
    mask = np.zeros((20, 40), dtype=bool)
    for column in columns:
        mask[5:15, column : column + 10] = True
    edges = np.flatnonzero(np.diff(mask.T.ravel())) + 1
    counts = np.diff([0, *edges, mask.size]).tolist()
    return {"iscrowd": 1, "segmentation": {"size": [20, 40], "counts": counts}}


def test_read_coco_all_iscrowd_masks_are_read():
    outlines = engine.read(encode_coco(make_crowd(2), make_crowd(20)))
    assert [get_curve(outlines, index)[:, 0].min() for index in range(2)] == [2, 20]


def test_read_coco_crowd_of_several_objects_is_reported():
    polygon = {"segmentation": [WING.ravel().tolist()]}
    with pytest.warns(InputWarning, match="crowds 'a_1' were left out"):
        assert get_values(engine.read(encode_coco(polygon, make_crowd(2, 20)))) == ["a_0"]


# The text is what pycocotools makes of the same runs.
@pytest.mark.parametrize("counts", [[41, 30, 10, 30, 10, 2, 77], "Y1n0:00TOS2"])
def test_read_coco_decodes_run_lengths(write_input, counts):
    actual = {"image_id": 1, "category_id": 2, "segmentation": {"size": [40, 5], "counts": counts}}
    content = {
        "images": [{"id": 1, "file_name": "x/a.jpg"}],
        "categories": [{"id": 2, "name": "leaf"}],
        "annotations": [actual],
    }
    outlines = read_outlines(write_input("c.json", json.dumps(content)))
    assert (get_values(outlines), get_values(outlines, "group")) == (["a"], ["leaf"])
    assert (get_curve(outlines).min(0).tolist(), get_curve(outlines).max(0).tolist()) == (
        [1, 1],
        [4, 31],
    )
