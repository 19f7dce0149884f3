"""ImageJ's Results table of measured points. y points down, in the image's own units."""

import re
from collections.abc import Sequence

import numpy as np

from engine.core import IntArray
from engine.data import DEFAULT_OUTLINE_PART
from engine.io.base.file_names import is_image_name, strip_suffix
from engine.io.base.input_file import InputFile
from engine.io.base.options import ParsedOptions
from engine.io.base.records import SpecimenRecord
from engine.io.formats.imagej_points import GENERATED_NAME, assign_points
from engine.io.tables.cells import CellGrid
from engine.io.tables.keys import encode_column
from engine.io.tables.long import read_long_table
from engine.io.tables.table import (
    MAX_TITLE_ROWS,
    TextTable,
    check_complete_points,
    make_table,
    normalise_header,
    strip_zero_decimals,
)

#: What "Set Measurements" and the multi-point tool add, none of which identifies a specimen.
_MEASUREMENT_HEADINGS = frozenset(
    [
        *("area", "mean", "stddev", "mode", "min", "max", "xm", "ym", "perim", "bx", "by", "width"),
        *("height", "major", "minor", "angle", "circ", "feret", "intden", "median", "skew", "kurt"),
        *("rawintden", "feretx", "ferety", "feretangle", "minferet", "ar", "round", "solidity"),
        *("minthr", "maxthr", "length", "ch", "counter", "count"),
    ]
)
_SUMMARY_LABELS = ("Mean", "SD", "Min", "Max")
_POSITION_HEADINGS = ("frame", "slice")
#: The header of a table that has nothing but points. ImageJ heads the row numbers with a space.
_BARE_HEADER = re.compile(r" [,\t](Label[,\t])?X[,\t]Y\n")


def find_results_header(cells: CellGrid, text: str) -> int | None:
    """Return the index of the header row, if `cells` are a Results table with X and Y."""
    for row, header in enumerate(cells.rows[:MAX_TITLE_ROWS]):
        if not {"X", "Y", "x", "y"}.intersection(header):
            continue
        headings = set(map(normalise_header, header))
        has_row_numbers = not normalise_header(header[0]) and {"X", "Y"} <= set(header)
        is_results_table = (
            {"area", "mean"} <= headings
            or {"counter", "count"} <= headings
            or (has_row_numbers and not headings.isdisjoint({"area", "mean", *_POSITION_HEADINGS}))
            or _BARE_HEADER.match(text)
        )
        return row if is_results_table and {"x", "y"} <= headings and "z" not in headings else None
    return None


def read_results_table(
    cells: CellGrid, header_row: int, input_file: InputFile, options: ParsedOptions
) -> list[SpecimenRecord]:
    """Return a specimen for each image, selection, slice and frame."""
    # "Summarize" appends four rows of statistics.
    statistics = [
        set(row[:2]) & set(_SUMMARY_LABELS) for row in cells.rows[-len(_SUMMARY_LABELS) :]
    ]
    if statistics == [{label} for label in _SUMMARY_LABELS]:
        for _ in statistics:
            cells.delete_row(-1)
    table = make_table(cells, header_row)
    headings = [normalise_header(heading) for heading in table.header]
    xy_columns = [headings.index("x"), headings.index("y")]
    points = check_complete_points(table.parse_numbers(xy_columns, options), table.lines)
    requested = table.find_requested_columns(options)
    skipped = _MEASUREMENT_HEADINGS | {"", "x", "y", "label", *_POSITION_HEADINGS}
    keys = table.select_columns(
        [
            index
            for index, heading in enumerate(headings)
            if heading not in skipped or index in requested
        ]
    )
    images = _add_keys(keys, table)
    counters = np.zeros(len(points), dtype=np.int64)
    if "counter" in headings and headings.index("counter") not in requested:
        counters = np.nan_to_num(table.parse_numbers([headings.index("counter")], options)[:, 0])
    specimens = read_long_table(keys, points, options)
    for record, rows in specimens:
        record.corresponds = len(headings) > len(("", "x", "y"))
        record.y_axis = "down"
        record.image = images[rows[0]]
        record.placement = {"corner": -0.5, "exif": False, **_find_position(table, rows)}
    records = [record for record, _ in specimens]
    if counters.any() and not any(record.labels for record in records):
        for record in records:
            record.id = record.id or input_file.base_stem
        records = assign_points(
            specimens, points, counters.astype(np.int64), options, DEFAULT_OUTLINE_PART
        )
    area_column = table.find_column(["area"])
    if area_column is not None and len(set(table.columns[area_column]) - {"", "0"}) > 1:
        records[0].file_notes.append("Area is not 0, so X and Y are the centroids of selections")
    return records


def _add_keys(keys: TextTable, table: TextTable) -> list[str]:
    """Add to `keys` the ids and point names that ImageJ's columns give. Return each row's image.

    A label is image:selection:slice, of which any but the image may be missing.
    """
    label_column = table.find_column(["label"])
    labels = [""] * len(table.lines) if label_column is None else table.columns[label_column]
    titles, _, selections = zip(*(label.partition(":") for label in labels), strict=True)
    position_columns = [table.find_column([name]) for name in _POSITION_HEADINGS]
    positions = [
        strip_zero_decimals(table.columns[index]) for index in position_columns if index is not None
    ]
    images = [title if is_image_name(title) else "" for title in titles]
    stems = [
        strip_suffix(image) if image else title for image, title in zip(images, titles, strict=True)
    ]
    id_columns = [stems, selections, *positions]
    # A selection of one point is a landmark, and its name is the landmark's.
    is_single = np.median(np.bincount(encode_column(_join_columns(id_columns)))) < 2
    if is_single and label_column is not None:
        has_titles = any(selections) or any(images)
        id_columns = [stems, *positions] if has_titles else list(positions)
        names = (
            [selection.partition(":")[0] for selection in selections]
            if has_titles
            else list(titles)
        )
        if all(names) and not any(map(GENERATED_NAME.fullmatch, names)):
            keys.header.append("landmark")
            keys.columns.append(names)
    # Only what distinguishes the specimens goes into their ids.
    varying = [column for column in id_columns if len(set(column)) > 1]
    if varying:
        has_id_column = keys.find_column(["specimen", "id"]) is not None
        keys.header.append("instance" if has_id_column else "specimen")
        keys.columns.append(_join_columns(varying))
    return images


def _join_columns(columns: Sequence[Sequence[str]]) -> list[str]:
    return ["_".join(filter(None, cells)) for cells in zip(*columns, strict=True)]


def _find_position(table: TextTable, rows: IntArray) -> dict[str, list[int]]:
    """Return the channel, slice and frame of a specimen, counting from 1, or 0 for none."""
    columns = [table.find_column([name]) for name in ("ch", "slice", "frame")]
    cells = ["" if column is None else table.columns[column][rows[0]] for column in columns]
    position = [int(cell) if cell.isdecimal() else 0 for cell in cells]
    return {"position": position} if any(position) else {}
