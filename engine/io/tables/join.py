"""Finding the row of each specimen in a table of covariates."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from engine.core import InputError, SpecimenId, format_names
from engine.io.base.file_names import get_base_name, normalise_name
from engine.io.base.options import ParsedOptions
from engine.io.base.text import normalise_label
from engine.io.tables.cells import unescape_formula
from engine.io.tables.table import ID_HEADINGS, TextTable, is_row_counter, normalise_header

_FILE_SUFFIXES = frozenset(
    [
        *(".png", ".jpg", ".jpeg", ".tif", ".tiff", ".gif", ".bmp", ".txt", ".csv", ".tps", ".nts"),
        *(".pts", ".asf", ".roi", ".svg", ".json", ".npy", ".nii", ".gz", ".nrrd", ".seg", ".chc"),
    ]
)
#: Headings that can only be those of ids, such as fish_id and FishID.
_ID_HEADING = re.compile(r"(?i:(.*[\W_])?id|specimen)|.*[a-z](ID|Id)")
_PADDED_INTEGER = re.compile(r"0*([0-9]+?)(\.0)?")


class RowMatch(NamedTuple):
    """The columns of ids, the id in each row, and each specimen's row or None."""

    columns: list[int]
    keys: list[str]
    rows: list[int | None]


def match_rows(table: TextTable, ids: Sequence[SpecimenId], options: ParsedOptions) -> RowMatch:
    """Match `ids` to rows: exactly, or else normalised where that leaves one match."""
    names = [normalise_label(str(name)) for name in ids]
    normalised_names = [_normalise_id(name) for name in names]
    columns = table.find_requested_columns(options) or [
        _choose_id_column(table, set(normalised_names))
    ]
    cells = zip(*(table.columns[column] for column in columns), strict=True)
    keys = ["_".join(map(unescape_formula, row)) for row in cells]
    if set(normalised_names).isdisjoint(map(_normalise_id, keys)):
        raise InputError(
            f"has no column with ids such as {format_names(names, 3)}. Add one, or correct "
            "id_column=."
        )
    if table.header[columns[0]] in names:
        raise InputError("has no header. Add a first row that names its columns.")
    counters = _find_row_counters(table)
    compared_columns = [
        cells for column, cells in enumerate(table.columns) if column not in counters
    ]
    row_by_key: dict[str, int] = {}
    rows_by_normalised_key: dict[str, list[int]] = {}
    for row, key in enumerate(keys):
        first_row = row_by_key.setdefault(key, row)
        if first_row == row:
            rows_by_normalised_key.setdefault(_normalise_id(key), []).append(row)
        elif key and any(column[first_row] != column[row] for column in compared_columns):
            raise InputError(
                f"has the id {key!r} on lines {table.lines[first_row]} and {table.lines[row]}, "
                "with different values. Keep one row for each specimen."
            )
    counts = Counter(normalised_names)
    row_by_normalised_key = {
        key: rows[0]
        for key, rows in rows_by_normalised_key.items()
        if len(rows) == 1 and counts[key] == 1
    }
    pairs = zip(names, normalised_names, strict=True)
    return RowMatch(
        columns,
        keys,
        [
            row_by_key.get(name, row_by_normalised_key.get(normalised_name))
            for name, normalised_name in pairs
        ],
    )


def _normalise_id(name: str) -> str:
    """Return an id without its directory, file suffix, letter case and leading zeros."""
    stem, suffix = os.path.splitext(normalise_name(get_base_name(name)))
    while suffix in _FILE_SUFFIXES:
        stem, suffix = os.path.splitext(stem)
    number = _PADDED_INTEGER.fullmatch(stem + suffix)
    return number[1] if number else stem + suffix


def _find_row_counters(table: TextTable) -> list[int]:
    """Return the columns in which R or pandas numbered the rows. read.csv heads such a column X."""
    return [
        column
        for column, heading in enumerate(table.header)
        if normalise_header(heading) in ("", "index", "x") and is_row_counter(table.columns[column])
    ]


def _choose_id_column(table: TextTable, names: set[str]) -> int:
    """Return the column that holds the most ids. Row numbers count only as a last resort."""
    standard_column = table.find_column(("specimen", "specimenid", "id"))
    if standard_column is not None and names <= set(
        map(_normalise_id, table.columns[standard_column])
    ):
        return standard_column
    keys = [[_normalise_id(unescape_formula(cell)) for cell in column] for column in table.columns]
    match_counts = [len(names.intersection(column)) for column in keys]
    headings = [normalise_header(heading) for heading in table.header]
    counters = _find_row_counters(table)
    other_columns = [column for column in range(len(match_counts)) if column not in counters]
    id_columns = [column for column in other_columns if _ID_HEADING.fullmatch(table.header[column])]
    named_columns = [
        column
        for column in other_columns
        if match_counts[column] and (column in id_columns or headings[column] in ID_HEADINGS)
    ]
    # A column of measurements matches a few numeric ids by chance, but repeats its values.
    distinct_columns = [
        column
        for column in other_columns
        if 2 * match_counts[column] > len(names) and len(set(keys[column])) == len(keys[column])
    ]
    if named_columns and (
        2 * max(match_counts[column] for column in named_columns) > len(names)
        or not distinct_columns
    ):
        return max(
            named_columns,
            key=lambda column: (match_counts[column], headings[column] in ID_HEADINGS),
        )
    candidates = distinct_columns + ([] if id_columns else counters) or other_columns or counters
    best = max(candidates, key=match_counts.__getitem__)
    alternatives = [
        column
        for column in candidates
        if keys[column] != keys[best]
        and match_counts[column]
        and (match_counts[column] == match_counts[best] or best in counters)
    ]
    if alternatives and all(name.isdigit() for name in names):
        candidate_headings = format_names(table.header[column] for column in (best, *alternatives))
        raise InputError(f"could have the ids in {candidate_headings}. Choose one with id_column=.")
    return best
