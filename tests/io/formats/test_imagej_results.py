"""ImageJ's Results table."""

import numpy as np
import pytest

import engine
from engine.core.errors import InputWarning
from tests.support.shapes import (
    WING,
    WING_NAMES,
    assert_points,
    format_rows,
    get_values,
    make_wings,
)

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")

WINGS = make_wings()


BY_SPECIMEN = [(specimen, point) for specimen in range(4) for point in range(5)]
BY_POINT = sorted(BY_SPECIMEN, key=lambda pair: pair[1])
SHUFFLED = np.random.default_rng(0).permutation(BY_SPECIMEN).tolist()


def format_results(order, **columns):
    """Return a Results table of `WINGS`. Each column is a function of the specimen and point."""
    header = (" ", "Area", "Mean", "X", "Y", *columns)
    rows = [
        (
            number,
            0,
            90 + number,
            *WINGS[specimen, point],
            *(get_value(specimen, point) for get_value in columns.values()),
        )
        for number, (specimen, point) in enumerate(order, 1)
    ]
    return format_rows([header, *rows])


@pytest.mark.parametrize(
    ("order", "columns", "ids"),
    [
        (
            BY_SPECIMEN,
            {
                "Slice": lambda specimen_index, point_index: specimen_index + 1,
                "Counter": lambda specimen_index, point_index: 0,
            },
            [1, 2, 3, 4],
        ),
        (BY_POINT, {"Slice": lambda specimen_index, point_index: specimen_index + 1}, [1, 2, 3, 4]),
        (
            SHUFFLED,
            {
                "Slice": lambda specimen_index, point_index: specimen_index + 1,
                "Counter": lambda specimen_index, point_index: point_index,
            },
            [1, 2, 3, 4],
        ),
        (
            BY_SPECIMEN,
            {
                "Slice": lambda specimen_index, point_index: 2,
                "Frame": lambda specimen_index, point_index: specimen_index + 1,
            },
            [1, 2, 3, 4],
        ),
        (
            BY_SPECIMEN,
            {"Label": lambda specimen_index, point_index: f"{'abcd'[specimen_index]}.jpg"},
            list("abcd"),
        ),
        (
            BY_SPECIMEN,
            {"Label": lambda specimen_index, point_index: f"tray.jpg:{'abcd'[specimen_index]}"},
            list("abcd"),
        ),
        (
            BY_POINT,
            {
                "Label": lambda specimen_index, point_index: (
                    f"{'abcd'[specimen_index]}.jpg:{WING_NAMES[point_index]}"
                )
            },
            list("abcd"),
        ),
        (
            BY_SPECIMEN,
            {"Specimen": lambda specimen_index, point_index: "abcd"[specimen_index]},
            list("abcd"),
        ),
    ],
)
def test_read_results_table_gives_specimens(write_input, order, columns, ids):
    landmarks = engine.read(write_input("Results.csv", format_results(order, **columns))).sortby(
        "specimen"
    )
    assert (get_values(landmarks), landmarks.attrs["y_axis"]) == (ids, "down")
    assert_points(landmarks, WINGS)


def test_read_results_table_skips_summary_rows(write_input):
    summary = [
        (21 + index, name, 0, 9, 9, 9) for index, name in enumerate(["Mean", "SD", "Min", "Max"])
    ]
    rows = [(1 + index, "", 0, 9, *xy) for index, xy in enumerate(WING)]
    text = format_rows([(" ", "Label", "Area", "Mean", "X", "Y"), *rows, *summary])
    assert_points(engine.read(write_input("a.xls", text.replace(",", "\t"))), [WING])


def test_read_results_table_counters_are_parts_or_specimens(write_input):
    path = write_input(
        "r.csv",
        format_results(BY_SPECIMEN, Counter=lambda specimen_index, point_index: specimen_index),
    )
    with pytest.warns(InputWarning, match="each counter is read as a part"):
        assert get_values(engine.read(path), "landmark_part")[::5] == [
            f"counter_{number}" for number in range(4)
        ]
    assert_points(engine.read(path, regions="all"), WINGS)
