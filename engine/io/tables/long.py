"""Long tables: a row for each point, with columns for its specimen, part and name."""

import re
from collections.abc import Sequence
from typing import cast

import numpy as np
import pandas as pd

from engine.core import FloatArray, InputError, IntArray, PartKind, format_names
from engine.data import DEFAULT_OUTLINE_PART
from engine.io.base.file_names import is_image_name
from engine.io.base.numbers import are_numbers
from engine.io.base.options import ParsedOptions
from engine.io.base.records import SpecimenRecord
from engine.io.tables.blocks import find_blank_line_blocks, split_at_blank_lines
from engine.io.tables.cells import unescape_formula
from engine.io.tables.keys import LANDMARK_HEADINGS, KeyColumns, encode_column, find_keys
from engine.io.tables.table import TextTable, normalise_header, strip_zero_decimals

#: Columns that say whether a point can be trusted, by a rule that the table does not give.
_QUALITY_HEADINGS = ("visible", "visibility", "missing", "valid", "likelihood", "confidence")
#: The columns of a compound id are kept as covariates, except under these names of the dataset's.
_RESERVED_KEYS = ("image", "specimen", "sample")
#: Names such as p1, p2, ..., which only number the points of a curve.
_NUMBERED_NAME = re.compile(r"(?i)(?!(l|lm|landmark)[\W_]*[0-9])(.*?)[0-9]+")


def read_long_table(
    table: TextTable, points: FloatArray, options: ParsedOptions
) -> list[tuple[SpecimenRecord, IntArray]]:
    """Return each specimen with its rows. `table` has the columns other than x and y."""
    keys = find_keys(table, points, options)
    file_notes = _describe_ignored_columns(table, keys)
    part_heading = "" if keys.part is None else table.header[keys.part]
    if normalise_header(part_heading) == "label" and table.columns[keys.part or 0][0].isdecimal():
        headings = [table.header[column] for column in keys.ids]
        file_notes.append(
            f"each {part_heading} is read as a part (id_column={[*headings, part_heading]} gives "
            "specimens)"
        )
    if not keys.ids:
        keys.specimens = _split_without_ids(table, points, keys)
        if shape_count := keys.specimens.max():
            file_notes.append(
                f"read as {shape_count + 1} specimens, separated by blank lines or NaN"
            )
    specimen_rows = group_rows(keys.specimens)
    id_cells = [_get_first_cells(table.columns[column], specimen_rows) for column in keys.ids]
    excluded = keys.get_columns()
    if len(keys.ids) > 1:
        excluded -= {
            column
            for column in keys.ids
            if normalise_header(table.header[column]) not in _RESERVED_KEYS
        }
    covariates, varying = find_constant_columns(table, keys.specimens, excluded)
    if frame_headings := [
        heading for heading in varying if normalise_header(heading) in ("units", "yaxis")
    ]:
        raise InputError(f"has several values of {frame_headings[0]!r} in one specimen. Use one.")
    if "group" in map(normalise_header, varying):
        file_notes.append("groups were left out, as a specimen has several")
    reader = _SpecimenReader(table, points, keys)
    specimens = []
    for index, rows in enumerate(specimen_rows):
        id_parts = [unescape_formula(cells[index]) for cells in id_cells]
        record = reader.read_specimen("_".join(id_parts), rows)
        record.covariates = {name: values[index] for name, values in covariates.items()}
        if len(id_parts) > 1:
            record.image = next(filter(is_image_name, id_parts), "")
        specimens.append((record, rows))
    specimens[0][0].file_notes += file_notes
    return specimens


def group_rows(codes: IntArray) -> list[IntArray]:
    """Return the rows that have each of the `codes` 0, 1, ..."""
    return np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])


def find_constant_columns(
    table: TextTable, specimens: IntArray, excluded: set[int | None]
) -> tuple[dict[str, list[str]], list[str]]:
    """Return the columns that have one value for each specimen, and the other columns' headings."""
    covariates = {}
    varying = []
    for column, heading in enumerate(table.header):
        if column in excluded or not normalise_header(heading):
            continue
        cells = np.array(table.columns[column], dtype=object)
        is_filled = cells != ""
        values = np.full(specimens.max() + 1, "", dtype=object)
        values[specimens[is_filled]] = cells[is_filled]
        if (values[specimens[is_filled]] == cells[is_filled]).all():
            covariates[heading] = [unescape_formula(value) for value in values]
        else:
            varying.append(heading)
    return covariates, varying


def _get_first_cells(column: Sequence[str], specimen_rows: list[IntArray]) -> Sequence[str]:
    """Return each specimen's cell. Merged cells give it once, in a row above."""
    codes = encode_column(column)
    first_rows = np.unique(codes, return_index=True)[1]
    return strip_zero_decimals([column[first_rows[codes[rows[0]]]] for rows in specimen_rows])


def _describe_ignored_columns(table: TextTable, keys: KeyColumns) -> list[str]:
    quality_column = table.find_column(_QUALITY_HEADINGS, excluded=keys.ids)
    columns = [
        column for column in keys.ignored if normalise_header(table.header[column]) != "group"
    ]
    if quality_column is not None and len(set(table.columns[quality_column])) > 1:
        columns.append(quality_column)
    if not columns:
        return []
    headings = dict.fromkeys(table.header[column] for column in columns)
    return [f"the column {format_names(headings)} changes within a specimen, and was not used"]


def _split_without_ids(table: TextTable, points: FloatArray, keys: KeyColumns) -> IntArray:
    if keys.part is not None:
        return keys.specimens
    if keys.point is None:
        return split_at_blank_lines(points, table.lines)
    names = table.columns[keys.point]
    blocks = find_blank_line_blocks(table.lines)
    are_blocks_unique = len(set(zip(blocks, names, strict=True))) == len(names)
    is_repeated = len(names) - len(set(names)) > blocks.max()
    return blocks if are_blocks_unique and is_repeated else keys.specimens


class _SpecimenReader:
    """Makes the record of one specimen at a time, from columns that are converted once."""

    def __init__(self, table: TextTable, points: FloatArray, keys: KeyColumns) -> None:
        self.table = table
        self.xy = points
        self.keys = keys
        self.part_codes, self.part_names = self._encode_cells(keys.part)
        self.point_codes, self.point_names = self._encode_cells(keys.point)
        heading = "" if keys.point is None else normalise_header(table.header[keys.point])
        self.corresponds = heading in LANDMARK_HEADINGS or self._has_landmark_names()
        # Only pdmwidgets writes all these columns.
        self.is_own_table = heading == "landmark" and None not in (keys.kind, keys.present)
        self.present = None
        if keys.present is not None:
            codes, flags = self._encode_cells(keys.present)
            self.present = ~np.isin([flag.lower() for flag in flags], ("false", "0", "no"))[codes]
        self._orders: dict[tuple[str, bytes], tuple[IntArray, list[str]]] = {}

    def _encode_cells(self, column: int | None) -> tuple[IntArray, list[str]]:
        if column is None:
            return np.zeros(len(self.xy), dtype=np.int64), [""]
        codes, cells = pd.factorize(np.array(self.table.columns[column], dtype=object))
        return codes, [unescape_formula(cell) for cell in strip_zero_decimals(cells.tolist())]

    def _has_landmark_names(self) -> bool:
        matches = [_NUMBERED_NAME.fullmatch(name) for name in self.point_names]
        stems = {match[2] if match else None for match in matches}
        return self.keys.point is not None and (len(stems) > 1 or None in stems)

    def read_specimen(self, specimen_id: str, rows: IntArray) -> SpecimenRecord:
        keys = self.keys
        record = SpecimenRecord(specimen_id or None, {}, corresponds=self.corresponds)
        record.has_explicit_missing = self.present is not None
        record.is_own_export = self.is_own_table
        if self.is_own_table:
            names = [self.point_names[code] for code in self.point_codes[rows]]
            # Rows that a spreadsheet has sorted have outline_10 before outline_2.
            is_sorted = names == sorted(names) and not any(map(str.isdigit, names))
            record.landmark_order = None if is_sorted and len(self.part_names) == 1 else names
        part_codes = self.part_codes[rows]
        for code in dict.fromkeys(part_codes.tolist()):
            part = self.part_names[code] or DEFAULT_OUTLINE_PART
            part_rows = rows[part_codes == code]
            if keys.point is None:
                self._check_contiguous(specimen_id, part_rows)
            else:
                order, record.labels[part] = self._order_points(specimen_id, part, part_rows)
                part_rows = part_rows[order]
            if keys.kind is not None:
                record.kinds[part] = cast(PartKind, self.table.columns[keys.kind][part_rows[0]])
            if self.present is not None:
                record.present[part] = self.present[part_rows]
            record.parts[part] = self.xy[part_rows]
        return record

    def _check_contiguous(self, specimen_id: str, rows: IntArray) -> None:
        """Reject an id that recurs after others, since it may be another specimen's too."""
        if rows[-1] - rows[0] < len(rows):
            return
        breaks = np.flatnonzero(np.diff(rows) > 1)
        if len(breaks) < len(rows) / 3:
            raise InputError(
                f"has the id {specimen_id!r} again from line "
                f"{self.table.lines[rows[breaks[0] + 1]]}, after other specimens. Give each an id "
                "of its own, or add a column named point or part."
            )

    def _order_points(
        self, specimen_id: str, part: str, rows: IntArray
    ) -> tuple[IntArray, list[str]]:
        """Return the order of `rows` by their numbers, if they have any, and the names in it."""
        codes = self.point_codes[rows]
        key = (part, codes.tobytes())
        if key not in self._orders:
            names = [self.point_names[code] for code in codes]
            self._check_names(specimen_id, names, rows)
            prefix = f"{part}_"
            numerals = [name.removeprefix(prefix) for name in names]
            order = list(range(len(names)))
            if are_numbers(numerals) and not (self.is_own_table and numerals == names):
                order.sort(key=lambda index: int(numerals[index]))
            self._orders[key] = (np.array(order), [names[index] for index in order])
        return self._orders[key]

    def _check_names(self, specimen_id: str, names: list[str], rows: IntArray) -> None:
        assert self.keys.point is not None
        heading = self.table.header[self.keys.point] or "the name"
        specimen = f"specimen {specimen_id!r}" if specimen_id else "the same specimen"
        previous_names = set()
        for name, row in zip(names, rows, strict=True):
            if name in previous_names:
                raise InputError(
                    f"has {heading} {name!r} again on line {self.table.lines[row]}, in {specimen}. "
                    "Correct it, or name the columns of ids with id_column=."
                )
            previous_names.add(name)
