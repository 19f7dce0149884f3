"""Assembling records: kinds of curves and placeholder points."""

import numpy as np
import pandas as pd
import pytest

import engine
from engine.core.errors import InputWarning
from tests.support.shapes import (
    assert_points,
    get_values,
    make_ring,
    make_wings,
)

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")

WINGS = make_wings()
IDS = list("abcd")
RINGS = [make_ring((50 + 3 * number, 40), (20 + number, 10), 24 + number) for number in range(4)]


NUMBERED = [(number, axis) for number in range(1, 6) for axis in "XY"]


def make_long_frame(shapes, **columns):
    frames = [
        pd.DataFrame(
            {**{name: item[index] for name, item in columns.items()}, "x": xy[:, 0], "y": xy[:, 1]}
        )
        for index, xy in enumerate(shapes)
    ]
    return pd.concat(frames, ignore_index=True)


def make_wide_frame(columns, points=WINGS):
    return pd.DataFrame(points.reshape(4, -1), IDS, columns)


def test_read_outlines_infers_open_curves():
    arcs = [ring[:14] for ring in RINGS]
    with pytest.warns(InputWarning, match='open curve.*kind="closed"'):
        assert get_values(engine.read_outlines(make_long_frame(arcs, id=IDS)), "kind") == ["open"]
    assert get_values(engine.read_outlines(arcs, kind="closed"), "kind") == ["closed"]
    assert get_values(engine.read_outlines([np.r_[arc, arc[:1]] for arc in arcs]), "kind") == [
        "closed"
    ]
    with pytest.warns(InputWarning, match="far apart on specimen '3'"):
        assert get_values(engine.read_outlines([*RINGS[:3], arcs[3]]), "kind") == ["closed"]


@pytest.mark.parametrize("code", [0, -1, -999])
def test_read_landmarks_placeholders_are_unobserved(write_input, code):
    points = WINGS + 100
    points[1:3, 3] = code
    path = write_input(
        "a.csv",
        make_wide_frame([f"{axis}{number}" for number, axis in NUMBERED], points).to_csv(),
    )
    expected = np.where(points == code, np.nan, points)
    with pytest.warns(InputWarning, match=f"'b', 'c': landmarks_3 is stored as {code} {code}"):
        assert_points(engine.read(path), expected)
    assert_points(engine.read(path, missing=code), expected)
    assert_points(engine.read(path, missing=False), points)


def test_read_landmarks_keeps_real_point_at_origin():
    points = WINGS - WINGS[1, 3]
    assert_points(engine.read(points), points)
