"""napari layers."""

import numpy as np
import pytest

import engine
from engine.core.errors import InputError
from tests.support.shapes import (
    WING_NAMES,
    assert_points,
    format_rows,
    get_curve,
    get_values,
    make_wings,
)

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")

WINGS = make_wings()


def format_napari_shapes(shape_type, shapes):
    axes = [f"axis-{axis}" for axis in range(len(shapes[0][0]))]
    rows = [
        (index, shape_type, number, *vertex)
        for index, shape in enumerate(shapes)
        for number, vertex in enumerate(shape)
    ]
    return format_rows([("index", "shape-type", "vertex-index", *axes), *rows])


@pytest.mark.parametrize(("shape_type", "kind"), [("path", "open"), ("polygon", "closed")])
def test_read_napari_shapes_are_specimens(write_input, shape_type, kind):
    outlines = engine.read(write_input("a.csv", format_napari_shapes(shape_type, WINGS[..., ::-1])))
    assert (get_values(outlines, "kind"), outlines.attrs["y_axis"]) == ([kind], "down")
    assert get_curve(outlines, 3).tolist() == WINGS[3].tolist()


def test_read_napari_ellipse_is_inscribed_in_rotated_box(write_input):
    corners = np.array([(0, 0), (30, 40), (22, 46), (-8, 6)]) + 100
    outlines = engine.read(write_input("a.csv", format_napari_shapes("ellipse", [corners])))
    offsets = get_curve(outlines)[:, ::-1] - corners.mean(axis=0)
    radii = np.hypot(offsets @ (0.6, 0.8) / 25, offsets @ (-0.8, 0.6) / 5)
    np.testing.assert_allclose(radii, 1)


def test_read_napari_stack_keeps_planes(write_input):
    shapes = [[(plane, y, x) for x, y in wing] for plane, wing in enumerate(WINGS)]
    landmarks = engine.read_landmarks(write_input("a.csv", format_napari_shapes("polygon", shapes)))
    assert_points(landmarks, WINGS)
    assert get_values(landmarks, "axis_0") == [0, 1, 2, 3]
    shapes[0][1] = (2, 5, 5)
    with pytest.raises(InputError, match="three dimensions from line 2"):
        engine.read(write_input("a.csv", format_napari_shapes("polygon", shapes)))


def test_read_napari_points_are_matched_by_label(write_input):
    rows = [
        (plane, y, x, name)
        for plane, wing in enumerate(WINGS)
        for (x, y), name in list(zip(wing, WING_NAMES, strict=True))[:: (-1) ** plane]
    ]
    header = ("index", "axis-0", "axis-1", "axis-2", "label")
    text = format_rows([header, *((index, *row) for index, row in enumerate(rows))])
    landmarks = engine.read(write_input("a.csv", text))
    assert_points(landmarks, WINGS)
    assert (get_values(landmarks, "landmark"), landmarks.attrs["y_axis"]) == (WING_NAMES, "down")
