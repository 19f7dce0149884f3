"""NTS files."""

import numpy as np
import pytest

import engine
from engine.io.reading import read_landmarks
from tests.support.shapes import assert_points, get_values

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")

NAN = [np.nan, np.nan]


def assert_close_points(landmarks, points):
    np.testing.assert_allclose(landmarks["points"], points)


@pytest.mark.parametrize(
    "text",
    [
        "1 2L 4 1 -999 DIM=2\na b\n1 2 -999 -999\n5 6 7 8",
        '" note\n1 2B 4L 1 9999\nx1 y1 x2 y2\na 1 2\n9999 9999.0 b 5 6 7 8',
        "1 2e 4 1 dim=2 0\n1 2 0 0 a\n5,0 6 7 8 b",
    ],
)
def test_read_nts_gives_labels_and_missing_values(write_input, text):
    landmarks = read_landmarks(write_input("a.nts", text))
    assert_close_points(landmarks, [[[1, 2], NAN], [[5, 6], [7, 8]]])
    assert get_values(landmarks) == ["a", "b"]


def test_read_nts_labels_name_columns_or_landmarks(write_input):
    by_axis = write_input("a.nts", "1 1 6L 0\nx1 x2 x3 y1 y2 y3\n1 2 3 7 8 6\n")
    assert_points(engine.read(by_axis), [[(1, 7), (2, 8), (3, 6)]])
    first = write_input("b.nts", "1 2L 2 0\ntip base\n1 2\n3 4\n")
    second = write_input("c.nts", "1 2L 2 0\nbase tip\n7 8\n5 6\n")
    assert_points(engine.read([first, second]), [[(1, 2), (3, 4)], [(5, 6), (7, 8)]])
