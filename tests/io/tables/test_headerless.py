"""Tables whose header does not name the coordinates."""

import numpy as np
import pandas as pd
import pytest

import engine
from engine.core.errors import InputError, InputWarning
from tests.support.shapes import (
    WING,
    WING_NAMES,
    assert_points,
    format_rows,
    get_curve,
    make_ring,
    make_wings,
)

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")

WINGS = make_wings()
RINGS = [make_ring((50 + 3 * number, 40), (20 + number, 10), 24 + number) for number in range(4)]


def assert_curves(outlines, expected):
    actual = [get_curve(outlines, index).tolist() for index in range(outlines.sizes["specimen"])]
    assert actual == [xy.tolist() for xy in expected]


@pytest.mark.parametrize("shapes", [RINGS, WINGS])
@pytest.mark.parametrize("separator", ["\n", "\n# next\n", "x y\n"])
def test_read_text_blank_lines_separate_outlines(write_input, shapes, separator):
    text = "x y\n" + separator.join(format_rows(xy, " ") for xy in shapes)
    with pytest.warns(InputWarning, match="4 specimens, separated by blank lines"):
        assert_curves(engine.read(write_input("a.txt", text)), shapes)


def test_read_text_nan_rows_separate_loops(write_input):
    with pytest.warns(InputWarning, match="4 specimens"):
        outlines = engine.read(write_input("a.csv", "NaN,NaN\n".join(map(format_rows, RINGS))))
    assert_curves(outlines, RINGS)


def test_read_text_blank_line_within_outline_is_ignored(write_input):
    text = "\n".join(map(format_rows, np.split(RINGS[0], [9])))
    assert_curves(engine.read(write_input("a.txt", text)), RINGS[:1])
    with pytest.raises(InputError, match="blank line before line 7"):
        engine.read(write_input("b.txt", f"{format_rows(WING)}\n{format_rows(WING[[0, 2, 4, 1]])}"))


@pytest.mark.parametrize("header", ["", "name\tx\ty\n", "x\ty\n", "\tV1\tV2\n", "Label\tX\tY\n"])
def test_read_named_rows_matches_by_name(write_input, tmp_path, header):
    expected = WINGS.copy()
    for number, wing in enumerate(WINGS):
        rows = [(name, *xy) for name, xy in zip(WING_NAMES, wing, strict=True)]
        del rows[number // 2]
        expected[number, number // 2] = np.nan
        write_input(f"w{number}.txt", header + format_rows(rows[:: (-1) ** number], "\t"))
    assert_points(engine.read(tmp_path).sel(landmark=WING_NAMES), expected)


def test_read_table_skips_default_pandas_header(write_input):
    wide = pd.DataFrame(WINGS.reshape(4, -1)).to_csv(index=False)
    assert_points(engine.read(write_input("a.csv", wide), layout="xyxy"), WINGS)
    assert_curves(engine.read(write_input("b.csv", pd.DataFrame(WING).to_csv(index=False))), [WING])
    assert get_curve(engine.read(write_input("c.csv", "0,1\n2,0\n3,2\n1,3\n")))[0].tolist() == [
        0,
        1,
    ]


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1)])
@pytest.mark.parametrize("decimals", [4, 17])
def test_infer_layout_uses_centred_rows(write_input, order, decimals):
    aligned = engine.fit_pdm(engine.as_landmarks(make_wings(12)))["aligned"].values.round(decimals)
    text = format_rows(aligned.transpose(order).reshape(12, -1))
    assert_points(engine.read(write_input("a.csv", text)), aligned)


def test_infer_layout_without_evidence_raises(write_input):
    points = WING + np.random.default_rng(0).normal(size=(30, 5, 2))
    with pytest.raises(InputError, match="layout="):
        engine.read(write_input("a.csv", format_rows(points.reshape(30, -1))))
