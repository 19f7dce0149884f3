"""TPS files."""

import numpy as np
import pytest

import engine
from engine.core.errors import InputWarning
from engine.io.reading import read_landmarks
from tests.support.shapes import get_values

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")

NAN = [np.nan, np.nan]


def assert_close_points(landmarks, points):
    np.testing.assert_allclose(landmarks["points"], points)


def test_read_tps_detects_missing_points_before_scaling(write_input):
    text = "lm=2\n1,5 2\n-1 -1\nImage=LM=3 SCALE=2.jpg\nid = ID=a b\nScale=0,5\n"
    landmarks = read_landmarks(write_input("a.tps", text))
    assert_close_points(landmarks, [[[0.75, 1], NAN]])
    assert get_values(landmarks) == ["ID=a b"] and landmarks["present"].all()


def test_read_tps_with_negative_coordinates_keeps_minus_one(write_input):
    path = write_input("a.tps", "LM=3\n-1 -1\n-1 1\n2 0\n")
    with pytest.warns(InputWarning, match="missing=-1"):
        assert_close_points(read_landmarks(path), [[[-1, -1], [-1, 1], [2, 0]]])
    assert_close_points(read_landmarks(path, missing=-1), [[NAN, [-1, 1], [2, 0]]])


@pytest.mark.parametrize("scale", ["", "SCALE=\n", "SCALE=0\n"])
def test_read_tps_partly_scaled_stays_in_pixels(write_input, scale):
    path = write_input("a.tps", f"LM=1\n2 4\nID=a\nSCALE=0.5\nLM=1\n2 4\nID=b\n{scale}")
    with pytest.warns(InputWarning, match="no scale for 'b'"):
        assert_close_points(read_landmarks(path), [[[2, 4]], [[2, 4]]])
    assert_close_points(read_landmarks(path, spacing={"b": 2}), [[[1, 2]], [[4, 8]]])


def test_read_tps_curves_become_parts(write_input):
    path = write_input(
        "a.tps", "LM=1\n1 2\nCURVES=1\nPOINTS=2\n0 0\n1 1\nOUTLINES=1\nPOINTS=3\n0 0\n1 0\n0 1"
    )
    assert get_values(engine.read(path), "kind") == ["points", "open", "closed"]
    with pytest.warns(InputWarning, match="curves=True"):
        assert read_landmarks(path).sizes["landmark"] == 1
    assert read_landmarks(path, curves=True).sizes["landmark"] == 6


def test_read_tps_duplicate_ids_are_numbered(write_input, tmp_path):
    for name in ("a", "b"):
        write_input(f"{name}.tps", "LM=1\n1 2\nID=0\n")
    assert get_values(read_landmarks(tmp_path)) == ["a", "b"]
    with pytest.warns(InputWarning, match="Duplicate id 'x'"):
        assert get_values(read_landmarks(write_input("c.tps", "LM=1\n1 2\nID=x\n" * 2))) == [
            "x",
            "x_2",
        ]
