"""SHAPE's chain codes (.chc). y points down.

A record is a name, the x and y of the start, the area of a pixel in mm², the object's area in
pixels, a direction from 0 to 7 for each step, and -1. It may run over several lines.
"""

import math
import re

import numpy as np

from engine.core import InputError
from engine.data import DEFAULT_OUTLINE_PART
from engine.io.base.errors import make_empty_file_error
from engine.io.base.input_file import InputFile
from engine.io.base.numbers import is_number, parse_numbers
from engine.io.base.options import ParsedOptions
from engine.io.base.records import SpecimenRecord
from engine.io.base.units import PIXEL_UNITS

#: Direction 0 is rightward, and they turn anticlockwise on the screen.
_DIRECTION_STEPS = np.array([(1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1)])
_DIRECTIONS = frozenset("01234567")
_HEADER_NUMBER_COUNT = 4
_TERMINATOR = re.compile(r"(?<=\s)-1(?=\s|$)")


def read_chain_codes(input_file: InputFile, options: ParsedOptions) -> list[SpecimenRecord]:
    """Return a specimen for each record."""
    *chunks, remainder = _TERMINATOR.split(input_file.read_text(options))
    records = []
    line_number = 1
    for chunk in chunks:
        records.append(_read_record(chunk, line_number + _count_leading_lines(chunk)))
        line_number += chunk.count("\n")
    if remainder.strip():
        raise InputError(
            f"has a record from line {line_number + _count_leading_lines(remainder)} that does "
            "not end in -1, as SHAPE's chain codes do. The file may be truncated."
        )
    if not records:
        raise make_empty_file_error()
    return records


def _count_leading_lines(chunk: str) -> int:
    return chunk[: len(chunk) - len(chunk.lstrip())].count("\n")


def _read_record(chunk: str, line_number: int) -> SpecimenRecord:
    words = chunk.split()
    # A name may hold spaces, so the directions are found from the end.
    non_direction_indices = (
        index for index in range(len(words) - 1, -1, -1) if words[index] not in _DIRECTIONS
    )
    first_step = max(next(non_direction_indices, 0) + 1, 1 + _HEADER_NUMBER_COUNT)
    name_length = first_step - _HEADER_NUMBER_COUNT
    header = words[name_length:first_step]
    is_one_line = "\n" not in chunk.strip()[: len(" ".join(words[:name_length]))]
    is_valid = first_step < len(words) and all(map(is_number, header)) and is_one_line
    # Further numbers before the header mean that a direction is invalid.
    has_extra_numbers = name_length > 2 and all(
        map(is_number, words[name_length - 2 : name_length])
    )
    if not is_valid or has_extra_numbers:
        raise InputError(
            f"has a record from line {line_number} that is not a name, x, y, the area of a "
            "pixel, the area in pixels and directions from 0 to 7. Export it again from ChainCoder."
        )
    cells = [[cell.replace(",", ".") for cell in header]]
    x, y, pixel_area, _ = parse_numbers(cells, [line_number])[0].tolist()
    steps = _DIRECTION_STEPS[np.array(words[first_step:], dtype=np.int64)]
    points = np.concatenate([[(0, 0)], steps.cumsum(axis=0)]) + np.array([x, y])
    record = SpecimenRecord(" ".join(words[:name_length]), {DEFAULT_OUTLINE_PART: points})
    record.y_axis = "down"
    record.units = PIXEL_UNITS
    record.placement = {"corner": -0.5}
    if pixel_area > 0 and pixel_area != 1:
        record.spacing = (math.sqrt(pixel_area), math.sqrt(pixel_area))
        record.units = "mm"
    return record
