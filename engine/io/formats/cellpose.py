"""Cellpose's _cp_outlines.txt: a line of x, y, x, y, ... for each cell, in order of label.

The points are the centres of a cell's boundary pixels, and y points down.
"""

import re

import numpy as np

from engine.core import InputError, format_count
from engine.data import DEFAULT_OUTLINE_PART
from engine.io.base.errors import UnsupportedFileError
from engine.io.base.input_file import InputFile
from engine.io.base.records import SpecimenRecord
from engine.io.base.units import PIXEL_UNITS

_STEM_SUFFIX = "_cp_outlines"
#: Lines from which a renamed file is recognised.
SAMPLE_LINE_COUNT = 20
#: Cellpose writes an empty line for a cell with fewer boundary pixels than this.
MIN_POINT_COUNT = 5

_INTEGER_LINE = re.compile(r"[0-9]{1,9}(?:[,;\t ]+[0-9]{1,9})*")


def is_cellpose_outlines(input_file: InputFile, text: str) -> bool:
    """Recognise the file by its name, or by lines of integer pairs that mostly differ in length."""
    if input_file.stem.lower().endswith(_STEM_SUFFIX):
        return True
    lines = [line for line in text.split("\n", SAMPLE_LINE_COUNT)[:SAMPLE_LINE_COUNT] if line]
    counts = [line.count(",") + 1 for line in lines]
    if len(set(counts)) <= max(len(counts) / 2, 1) or not all(map(_INTEGER_LINE.fullmatch, lines)):
        return False
    return all(count % 2 == 0 and count >= 2 * MIN_POINT_COUNT for count in counts)


def read_cellpose_outlines(input_file: InputFile, text: str) -> list[SpecimenRecord]:
    """Return a specimen for each line, whose id ends in the cell's label."""
    name = input_file.base_stem
    image_name = name[: -len(_STEM_SUFFIX)] if name.lower().endswith(_STEM_SUFFIX) else name
    lines = text.rstrip().split("\n")
    records = []
    for label, line in enumerate(lines, 1):
        if not (line := line.strip(",;\t ")):
            continue
        values = re.findall("[0-9]+", line)
        if not _INTEGER_LINE.fullmatch(line) or len(values) % 2:
            raise InputError(
                f"has {line[:40]!r} on line {label}, where Cellpose writes pairs of integers."
            )
        records.append(
            SpecimenRecord(
                f"{image_name}_{label}",
                {DEFAULT_OUTLINE_PART: np.array(values, dtype=np.float64).reshape(-1, 2)},
                {DEFAULT_OUTLINE_PART: "closed"},
                y_axis="down",
                units=PIXEL_UNITS,
                placement={"corner": -0.5},
            )
        )
    if not records:
        raise UnsupportedFileError("has no outlines: Cellpose found no cells. Omit it.")
    if empty_count := len(lines) - len(records):
        records[0].file_notes.append(f"{format_count(empty_count, 'empty line')} skipped")
    return records
