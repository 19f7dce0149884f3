"""SHAPE chain codes."""

import pytest

import engine
from engine.core.errors import InputError
from tests.support.shapes import get_curve, get_values

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")


def test_read_chain_codes_gives_scaled_outlines(write_input):
    text = "seed 1 10 20 2.5E-01 9 0 0 7 4\n4 4 2 -1\r\nseed2 3 4 0,25 9 6 6 0 0 3 3 -1\n"
    outlines = engine.read(write_input("a.chc", text))
    assert get_values(outlines) == ["seed 1", "seed2"]
    assert outlines.attrs == {"units": "mm", "y_axis": "down"}
    expected = [[10, 20], [11, 20], [12, 20], [13, 21], [12, 21], [11, 21], [10, 21]]
    assert (2 * get_curve(outlines)).tolist() == expected
    with pytest.raises(InputError, match="line 3 that does not end in -1"):
        engine.read(write_input("a.chc", text[:-4]))
    with pytest.raises(InputError, match="directions from 0 to 7"):
        engine.read(write_input("a.chc", "a 10 20 0.25 9 0 0 7 4 4 8 4 2 -1"))
