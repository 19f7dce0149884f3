"""Wide tables."""

import numpy as np
import pandas as pd
import pytest

import engine
from engine.core.errors import InputError
from tests.support.shapes import (
    WING_NAMES,
    assert_points,
    get_values,
    make_wings,
)

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")

WINGS = make_wings()
IDS = list("abcd")


NUMBERED = [(number, axis) for number in range(1, 6) for axis in "XY"]
STACKED = pd.MultiIndex.from_product([WING_NAMES, ["x", "y"]])


def test_read_wide_table_matches_columns_by_number(write_input):
    first = write_input("a.csv", "id,x1,y1,x2,y2,x3,y3\na,1,2,3,4,5,6\nb,1,2,3,4,5,6\n")
    second = write_input("b.csv", "id,x1,y1,x3,y3\nc,7,8,9,10\n")
    assert_points(
        engine.read([first, second]).sel(specimen=["c"]), [[(7, 8), (np.nan,) * 2, (9, 10)]]
    )


def make_wide_frame(columns, points=WINGS):
    return pd.DataFrame(points.reshape(4, -1), IDS, columns)


@pytest.mark.parametrize(
    "text",
    [
        make_wide_frame([f"coords.{axis}.{number}" for number, axis in NUMBERED])
        .assign(Csize=2.5)
        .to_csv(),
        make_wide_frame([f"coords.{number}.{axis}" for number, axis in NUMBERED]).to_csv(),
        make_wide_frame([f"X{number}.{axis}" for number, axis in NUMBERED]).to_csv(
            sep=" ", index_label=False
        ),
        make_wide_frame([f"{axis}{number}" for number, axis in NUMBERED])
        .reset_index(names="fish")
        .to_csv(),
        make_wide_frame(STACKED).to_csv(),
        make_wide_frame(STACKED).rename_axis("id").to_csv(),
        make_wide_frame(STACKED).swaplevel(axis=1).to_csv(),
        ",LM1,,LM2,,LM3,,LM4,,LM5,\n" + make_wide_frame(list("xy") * 5).rename_axis("id").to_csv(),
        make_wide_frame(list("xy") * 5).rename_axis("id").to_csv(),
        engine.as_landmarks(WINGS, IDS).to_dataframe().to_csv(),
    ],
)
def test_read_table_accepts_r_geomorph_pandas_and_xarray_headers(write_input, text):
    landmarks = engine.read(write_input("a.csv", text))
    assert get_values(landmarks) == IDS
    assert_points(landmarks, WINGS)


def test_read_wide_table_plain_x_and_y_are_covariates():
    frame = make_wide_frame([f"{name}_{axis}" for name, axis in STACKED]).rename_axis("id")
    landmarks = engine.read(frame.assign(x=[1, 5, 3, 9], y=[4, 1, 7, 7]))
    assert_points(landmarks, WINGS)
    assert get_values(landmarks, "x") == [1, 5, 3, 9]


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2)])
def test_read_unnamed_aligned_matrix_detects_layout(write_input, order):
    aligned = engine.fit_pdm(engine.as_landmarks(WINGS))["aligned"].values
    frame = pd.DataFrame(np.concatenate(aligned.transpose(order).transpose(1, 0, 2), axis=1))
    frame = frame.rename(index=lambda row: row + 1, columns=lambda column: f"V{column + 1}")
    assert_points(engine.read(write_input("a.csv", frame.to_csv())), aligned)


def test_read_wide_table_accepts_specimens_in_columns(write_input):
    def format_array(points):
        columns = [f"{axis}.{name}" for name in IDS for axis in "XY"]
        return pd.DataFrame(points.transpose(1, 0, 2).reshape(5, -1), range(1, 6), columns).to_csv()

    aligned = engine.fit_pdm(engine.as_landmarks(WINGS))["aligned"].values
    landmarks = engine.read(write_input("a.csv", format_array(aligned)))
    assert get_values(landmarks) == IDS
    assert_points(landmarks, aligned)
    scattered = WINGS + 500 * np.arange(8).reshape(4, 1, 2) ** 2
    with pytest.raises(InputError, match='layout="columns"'):
        engine.read(path := write_input("b.csv", format_array(scattered)))
    assert_points(engine.read(path, layout="columns"), scattered)
