"""ASF files."""

import numpy as np
import pytest

import engine
from engine.core.errors import InputWarning
from engine.io.reading import read_landmarks
from tests.support.shapes import make_disc

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")


def assert_close_points(landmarks, points):
    np.testing.assert_allclose(landmarks["points"], points)


def test_read_asf_takes_scale_from_its_image(write_input):
    path = write_input("a.asf", "# n\n2\n0 4 0.5 0.5 0 0 1\n0 4 1 0.25 1 0 1\nface.png\n")
    with pytest.warns(InputWarning, match="image was not found"):
        assert_close_points(read_landmarks(path), [[[0.5, 0.5], [1, 0.25]]])
    write_input("face.png", make_disc())
    assert_close_points(landmarks := read_landmarks(path), [[[40, 32], [80, 16]]])
    assert engine.read_image(landmarks, "a")[1:] == (0, 80, 0, 64)
