import numpy as np
import pytest

from benchmarks.tables import format_cell, format_table


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (None, ""),
        (np.int64(10_000), "10,000"),
        (0.13849, "0.138"),
        (0.99996, "1.00"),
        (-12.345, "-12.3"),
        (16180.4, "16,180"),
        (2.5e-7, "2.5e-07"),
        (0.0, "0"),
        (np.nan, "nan"),
    ],
)
def test_format_cell_with_number_rounds_to_three_digits(value, expected):
    assert format_cell(value) == expected


def test_format_table_with_missing_cell_leaves_it_empty_and_aligns_numbers_right():
    assert format_table([{"Set": "hands"}, {"Set": "a", "Error": 0.5}]).splitlines() == [
        "| Set   | Error |",
        "| ----- | ----: |",
        "| hands |       |",
        "| a     | 0.500 |",
    ]
