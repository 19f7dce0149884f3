"""Units, axes and totals in tables with a header."""

import numpy as np
import pandas as pd
import pytest

import engine
from engine.core.errors import InputError, InputWarning
from tests.support.shapes import (
    WING,
    assert_points,
    format_rows,
    get_values,
    make_wings,
)

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")

WINGS = make_wings()
IDS = list("abcd")


def make_long_frame(shapes, **columns):
    frames = [
        pd.DataFrame(
            {**{name: item[index] for name, item in columns.items()}, "x": xy[:, 0], "y": xy[:, 1]}
        )
        for index, xy in enumerate(shapes)
    ]
    return pd.concat(frames, ignore_index=True)


def test_read_table_takes_units_and_axes_from_header(write_input):
    rows = format_rows(WING)
    assert engine.read(write_input("a.csv", "x,y\ncm,cm\n" + rows)).attrs["units"] == "cm"
    assert engine.read(write_input("a.csv", "x_mm,y_mm\n" + rows)).attrs["units"] == "mm"
    assert engine.read(write_input("a.csv", "col,row\n" + rows)).attrs["y_axis"] == "down"
    with pytest.raises(InputError, match="'cm', 'mm'"):
        engine.read(write_input("a.csv", "x (mm),y (cm)\n" + rows))
    with pytest.warns(InputWarning, match="'scale' is kept as a covariate"):
        engine.read(make_long_frame(WINGS, id=IDS, scale=[0.1, 0.2, 0.1, 0.3]))


def test_read_table_normalises_units_and_y_axis_columns():
    frame = make_long_frame(
        WINGS, id=IDS, **{"Unit": ["MM", "mm.", "cm", "mm"], "Y Axis": ["Down"] * 4}
    )
    landmarks = engine.read_landmarks(frame)
    assert landmarks.attrs == {"units": "mm", "y_axis": "down"}
    assert_points(landmarks, WINGS * np.reshape([1, 1, 10, 1], (4, 1, 1)))
    frame.loc[3, "Unit"] = "cm"
    with pytest.raises(InputError, match="several values of 'units'"):
        engine.read_landmarks(frame)


def test_read_named_rows_drops_total_and_rejects_typo(write_input):
    with pytest.warns(InputWarning, match="'Total' left out"):
        assert_points(
            engine.read(write_input("a.txt", "a 1 2\nb 3 5\nTotal 4 7\n")), [[(1, 2), (3, 5)]]
        )
    with pytest.raises(InputError, match="'about' on line 1"):
        engine.read(write_input("a.txt", "a about 2\nb 3 5\nc 4 9\nd 7 7\n"))


def test_read_table_strips_zero_decimals_from_ids(write_input):
    frame = make_long_frame(WINGS, id=[1.0, 2.0, 3.0, 4.0], landmark=[np.arange(5.0)] * 4)
    landmarks = engine.read(write_input("a.csv", frame.iloc[::-1].to_csv(index=False)))
    assert get_values(landmarks) == [4, 3, 2, 1]
    assert_points(landmarks, WINGS[::-1])
