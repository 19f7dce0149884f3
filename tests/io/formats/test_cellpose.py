"""Cellpose outlines."""

import pytest

import engine
from engine.core.errors import InputWarning
from tests.support.shapes import format_rows, get_curve, get_values, make_ring

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")


def test_read_cellpose_gives_specimen_per_line(write_input):
    rings = [make_ring(count=count).round().astype(int) for count in (12, 14, 12, 16)]
    lines = [ring.ravel() for ring in rings]
    with pytest.warns(InputWarning, match="1 empty line"):
        outlines = engine.read(
            write_input("well_cp_outlines.txt", format_rows([lines[0], [], lines[2]]))
        )
    assert (get_values(outlines), outlines.attrs["y_axis"]) == (["well_1", "well_3"], "down")
    renamed = engine.read(write_input("cells.txt", format_rows(lines)))
    assert get_values(renamed, "n_points") == [[12], [14], [12], [16]]
    assert get_curve(renamed, 3).tolist() == rings[3].tolist()
