"""StereoMorph files."""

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


def format_matrix(name, rows):
    flags = f"rownames={str(len(rows[0]) == 3).upper()} colnames=FALSE nrow={len(rows)} ncol=2"
    return f"<{name} type=matrix {flags} as.numeric=TRUE >\n{format_rows(rows, chr(9))}</{name}>\n"


def test_read_stereomorph_gives_landmarks_and_curves(write_input, tmp_path):
    for number, wing in enumerate(WINGS):
        rows = [(f"left {name}", *xy) for name, xy in zip(WING_NAMES, wing, strict=True)]
        write_input(
            f"w{number}.txt",
            "<shapes type=list>\n"
            "<scaling.units type=vector names=FALSE length=1 as.numeric=FALSE >cm</scaling.units>\n"
            "<scaling type=vector names=FALSE length=1 as.numeric=TRUE >0.25</scaling>\n"
            + format_matrix("landmarks.pixel", rows[:: (-1) ** number])
            + format_matrix("ruler.points", [("Ruler point 1", 3, 4), ("Ruler point 2", 9, 4)])
            + f"<curves.pixel type=list>\n{format_matrix('vein 1', wing[:3])}</curves.pixel>\n"
            "</shapes>\n",
        )
    landmarks = engine.read(tmp_path, curves=False)
    assert_points(landmarks, WINGS / 4)
    assert get_values(landmarks, "landmark")[2] == "left apex"
    assert landmarks.attrs == {"units": "cm", "y_axis": "down"}
    outlines = engine.read(tmp_path)
    assert get_values(outlines, "kind") == ["points", "open"]
    assert get_curve(outlines, 1, "vein 1").tolist() == (WINGS[1, :3] / 4).tolist()


def test_read_stereomorph_in_3d_raises(write_input):
    text = f"<shapes type=list>\n{format_matrix('landmarks', [('a', 1, 2)])}</shapes>"
    with pytest.raises(InputError, match="three dimensions"):
        engine.read(write_input("a.txt", text))
