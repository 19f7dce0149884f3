"""The readers' options."""

import re
from dataclasses import fields

import pandas as pd
import pytest

import engine
from engine.core.errors import InputWarning
from engine.io.base.options import ParsedOptions, ReadOptions
from tests.support.shapes import assert_points, make_wings

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")

WINGS = make_wings()
IDS = list("abcd")


NUMBERED = [(number, axis) for number in range(1, 6) for axis in "XY"]


def make_wide_frame(columns, points=WINGS):
    return pd.DataFrame(points.reshape(4, -1), IDS, columns)


@pytest.mark.parametrize(
    "option",
    [
        {"layout": "xxyy"},
        {"sheet": "a"},
        {"labels": {1: "a"}},
        {"slices": 0},
        {"regions": "all"},
        {"threshold": 5},
        {"min_likelihood": 0.5},
    ],
)
def test_read_option_without_effect_warns(write_input, option):
    path = write_input(
        "a.csv",
        make_wide_frame([f"{axis}{number}" for number, axis in NUMBERED]).to_csv(),
    )
    with pytest.warns(InputWarning, match=f"{next(iter(option))}=.* had no effect"):
        assert_points(engine.read(path, **option), WINGS)


def test_read_options_are_all_parsed_and_documented():
    names = set(ReadOptions.__annotations__)
    assert names == {option.name for option in fields(ParsedOptions)} - {"used_names"}
    headings = re.findall(r"(?m)^ +([\w, ]+) : ", engine.read_outlines.__doc__)
    assert names <= set(", ".join(headings).split(", "))
