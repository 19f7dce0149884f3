"""Groups and covariates: joining a table by id, and storing them on `specimen`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, TypeVar, Unpack

import numpy as np
import pandas as pd
import xarray as xr

from engine.core import FilePath, InputError, SpecimenId, format_names, warn_input
from engine.data import RESERVED_NAMES
from engine.io.base.discovery import FileFinder
from engine.io.base.errors import prefix_errors
from engine.io.base.numbers import find_decimal_marks, is_blank, is_number, parse_numbers
from engine.io.base.options import (
    CovariateTable,
    ParsedOptions,
    TableOptions,
    check_option_names,
    parse_read_options,
)
from engine.io.base.output import register_inputs
from engine.io.base.records import LiteralText, make_unique_name
from engine.io.base.text import normalise_label, warn_case_variants
from engine.io.tables.cells import TABLE_SUFFIXES, CellGrid, read_cells, unescape_formula
from engine.io.tables.conversion import to_data_frame
from engine.io.tables.join import RowMatch, match_rows
from engine.io.tables.table import (
    ID_HEADINGS,
    MAX_TITLE_ROWS,
    TextTable,
    make_table,
    normalise_header,
)

Labelled = TypeVar("Labelled", xr.Dataset, xr.DataTree, xr.DataArray, pd.DataFrame)
#: How programs write a missing value in a column of text. "none" and "-" are real treatments.
_MISSING_TEXTS = frozenset(["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"])
_NAMED_ID_HEADINGS = frozenset(ID_HEADINGS) - {""}


def add_covariates(
    data: Labelled,
    table: CovariateTable,
    *,
    id_column: str | Sequence[str] | None = None,
    group_column: str | None = None,
    **options: Unpack[TableOptions],
) -> Labelled:
    """Join a table of groups and covariates to specimens by id.

    Ids match whatever their file suffix or leading zeros, and whatever their letter case where
    that leaves one match.

    Parameters
    ----------
    data : xarray.Dataset, xarray.DataTree, xarray.DataArray or pandas.DataFrame
        Outlines, landmarks, scores or a study.
    table : path-like, pandas.DataFrame, pandas.Series, xarray.Dataset or xarray.DataArray
        A CSV file or workbook, a table in memory, or scores. It has a row for each specimen.
    id_column : str or list of str, optional
        The columns that hold the ids, joined by "_". By default, the column that matches best.
    group_column : str, default "group"
        The column that gives the groups.
    **options
        Any of the following.

        sheet : str, optional
            The sheet of a workbook that has several tables.
        decimal : {".", ","}, optional
            The decimal mark, where the numbers are ambiguous.
        encoding : str, optional
            The encoding of text that is not UTF-8, UTF-16 or Windows-1252.
        missing : float, optional
            A number that marks a missing value, besides "NA", "N/A", "NaN" and "NULL".

    Returns
    -------
    xarray.Dataset, xarray.DataTree, xarray.DataArray or pandas.DataFrame
        A copy of `data` with each column as a coordinate (specimen): of numbers if it holds only
        those, and otherwise of text. A specimen with no row has NaN or "". A column with a name
        that datasets use, such as "size", becomes "size_2".

    Raises
    ------
    InputError
        If the table cannot be read, no column holds the ids, or an id has conflicting rows.

    Warns
    -----
    InputWarning
        If ids are unmatched on either side, or a column is renamed or kept as text.

    See Also
    --------
    read_outlines : Its option ``covariates`` joins a table while reading.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"id": ["hand_02.png", "hand_01.png"], "age": [52, 31]})
    >>> engine.add_covariates(engine.datasets.hands(2), table)["age"].values.tolist()
    [31, 52]
    """
    check_option_names(options, TableOptions.__annotations__)
    parsed_options = parse_read_options(
        {**options, "id_column": id_column, "group_column": group_column}
    )
    nodes = list(data.subtree) if isinstance(data, xr.DataTree) else [data]
    indexes = [index for index in map(_get_specimen_index, nodes) if index is not None]
    ids = list(dict.fromkeys(chain.from_iterable(indexes)))
    if not ids:
        raise InputError(
            f"data must be outlines, landmarks, scores or a study; got {type(data).__name__} with "
            "no specimens."
        )
    coords = make_covariate_coords(join_covariate_table(table, ids, parsed_options), parsed_options)
    parsed_options.warn_unused()
    row_by_id = {specimen_id: row for row, specimen_id in enumerate(ids)}

    def add_columns(node: Any) -> Any:
        if (index := _get_specimen_index(node)) is None:
            return node
        rows = [row_by_id[specimen_id] for specimen_id in index]
        columns = {name: values[rows] for name, (_, values) in coords.items()}
        if isinstance(node, pd.DataFrame):
            return node.assign(**columns)
        return node.assign_coords(
            {name: (index.name, values) for name, values in columns.items() if name != index.name}
        )

    if isinstance(data, xr.DataTree):
        return data.map_over_datasets(add_columns)
    return add_columns(data)


def _get_specimen_index(data: Any) -> pd.Index | None:
    """Return the ids in `data`. Those of mean shapes are their groups."""
    if isinstance(data, pd.DataFrame):
        return pd.Index(data["specimen"]) if "specimen" in data else data.index
    if not isinstance(data, xr.Dataset | xr.DataArray | xr.DataTree):
        return None
    return next((data.indexes[dim] for dim in ("specimen", "group") if dim in data.indexes), None)


def join_covariate_table(
    source: CovariateTable, ids: Sequence[SpecimenId], options: ParsedOptions
) -> dict[str, list[Any]]:
    """Return each column of a table in the order of `ids`, with "" or NaN where one has no row."""
    with FileFinder(TABLE_SUFFIXES) as finder:
        files = [] if isinstance(source, Mapping) else finder.find_files(_prepare_source(source))
        if len(files) != 1:
            raise InputError("Give the covariates as one CSV file, workbook or DataFrame.")
        (input_file,) = files
        register_inputs([input_file.path], "table")
        with prefix_errors(input_file.name or "The table"):
            cells = read_cells(input_file, options)
            table = make_table(cells, _find_header_row(cells))
            match = match_rows(table, ids, options)
            columns = _convert_columns(table, match, options)
    if unmatched_ids := [ids[index] for index, row in enumerate(match.rows) if row is None]:
        warn_input(f"The table has no row for specimen {format_names(unmatched_ids)}.")
    matched_keys = {match.keys[row] for row in match.rows if row is not None}
    if unmatched_keys := [key for key in match.keys if key and key not in matched_keys]:
        warn_input(
            f"The table has rows for {format_names(unmatched_keys)}, and there is no such specimen."
        )
    return columns


def _prepare_source(source: CovariateTable) -> FilePath | pd.DataFrame:
    """Convert a table in memory to a DataFrame, whose index serves as ids if no column can."""
    if isinstance(source, xr.Dataset | xr.DataArray):
        source = to_data_frame(source)
    elif isinstance(source, pd.Series):
        source = source.to_frame(source.name or "group")
    if not isinstance(source, pd.DataFrame) or any(source.index.names):
        return source
    has_id_column = any(normalise_header(str(name)) in ID_HEADINGS for name in source.columns)
    return source if has_id_column else source.rename_axis("index")


def _find_header_row(cells: CellGrid) -> int:
    """Return the first row with a heading of ids, or else the first of the usual length."""
    value_counts = [sum(map(bool, row)) for row in cells.rows]
    for index, row in enumerate(cells.rows[:MAX_TITLE_ROWS]):
        if value_counts[index] > 1 and _NAMED_ID_HEADINGS.intersection(map(normalise_header, row)):
            return index
    modal_count = Counter(value_counts).most_common(1)[0][0]
    # The heading of the row names may be empty.
    first_full = next(
        index
        for index, count in enumerate(value_counts)
        if (count if cells.rows[index][0] else count + 1) >= modal_count
    )
    # R's write.table omits that heading altogether. A title is not such a row.
    is_short = first_full > 0 and len(cells.rows[first_full - 1]) + 1 == len(cells.rows[first_full])
    if is_short and (value_counts[first_full - 1] > 1 or _is_data_row(cells, first_full)):
        return first_full - 1
    return first_full


def _is_data_row(cells: CellGrid, row: int) -> bool:
    """Return whether a row has a number or a value that recurs below it, as no header does."""
    values = cells.rows[row][1:]
    return any(map(is_number, values)) or any(
        later_row[1:] == values for later_row in cells.rows[row + 1 :]
    )


def _convert_columns(
    table: TextTable, match: RowMatch, options: ParsedOptions
) -> dict[str, list[Any]]:
    """Return the other columns, as numbers where they hold only those."""
    options.mark_used("decimal", "missing")
    marks = find_decimal_marks(cell for column in table.columns for cell in column)
    decimal = options.decimal or (marks.pop() if len(marks) == 1 else None)
    lines = [0 if row is None else table.lines[row] for row in match.rows]
    missing_code = None if isinstance(options.missing, bool | None) else f"{options.missing:g}"
    columns: dict[str, list[Any]] = {}
    for column, (name, all_cells) in enumerate(zip(table.header, table.columns, strict=True)):
        if match.columns == [column] or normalise_header(name) in ("", "index"):
            continue
        cells = ["" if row is None else unescape_formula(all_cells[row]) for row in match.rows]
        cells = ["" if cell.removesuffix(".0") == missing_code else cell for cell in cells]
        is_group = normalise_header(name) == normalise_header(options.group_column or "group")
        values = cells
        if not is_group and _are_quantities(cells):
            values = _parse_column(cells, lines, decimal, table.separator).tolist()
        columns[make_unique_name(name, columns)] = values
    return columns


def make_covariate_coords(
    columns: Mapping[str, Sequence[Any]], options: ParsedOptions
) -> dict[str, tuple[str, np.ndarray]]:
    """Make coordinates: of numbers where a column holds only those, and otherwise of text."""
    group_names = [
        name
        for name in columns
        if normalise_header(name) == normalise_header(options.group_column or "group")
    ]
    if options.group_column is not None and not group_names:
        raise InputError(
            f"There is no column {options.group_column!r}. Choose from {format_names(columns)}."
        )
    coords: dict[str, tuple[str, np.ndarray]] = {}
    for name, values in columns.items():
        array = _convert_values(values, name, options)
        if array.dtype.kind == "U":
            warn_case_variants(array, f"values of {name!r}")
        if group_names and name == group_names[-1]:
            groups = array if array.dtype.kind in "iU" else np.array(_to_cells(values))
            coords["group"] = ("specimen", groups)
        if normalise_header(name) != "group" and (array.dtype.kind != "U" or (array != "").any()):
            safe_name = "".join(
                character if character.isprintable() and character != "/" else "_"
                for character in name
            )
            key = make_unique_name(
                safe_name.strip(". ") or "column", RESERVED_NAMES | coords.keys()
            )
            if key != name:
                warn_input(f"The column {name!r} is kept as {key!r}.")
            coords[key] = ("specimen", array)
    return coords


def _convert_values(values: Sequence[Any], name: str, options: ParsedOptions) -> np.ndarray:
    types = set(map(type, values))
    if types in ({float}, {bool}, {LiteralText}):
        return np.array(values, dtype=str if LiteralText in types else None)
    cells = _to_cells(values)
    if _are_quantities(cells):
        with prefix_errors(f"The column {name!r}"):
            decimal = options.decimal if types == {str} else None
            return _parse_column(cells, range(2, len(cells) + 2), decimal, "")
    text_cells = [cell for cell in cells if not is_blank(cell) and not is_number(cell)]
    if 0 < len(text_cells) < sum(map(is_number, cells)) and normalise_header(name) != "group":
        warn_input(
            f"The column {name!r} is kept as text, because of {format_names(text_cells, 3)}."
        )
    return np.array(cells)


def _to_cells(values: Sequence[Any]) -> list[str]:
    """Return each value as text, which is empty for a missing one."""
    cells = (normalise_label(str(value)).strip() for value in values)
    return ["" if cell in _MISSING_TEXTS else cell for cell in cells]


def _are_quantities(cells: list[str]) -> bool:
    """Return whether all cells that have a value are numbers, and none is a code such as 007."""
    values = [cell for cell in set(cells) if not is_blank(cell)]
    is_coded = any(cell.isdigit() and (len(cell) > 15 or cell[0] == "0" != cell) for cell in values)
    return bool(values) and not is_coded and all(map(is_number, values))


def _parse_column(
    cells: list[str], lines: Sequence[int], decimal: str | None, separator: str
) -> np.ndarray:
    values = parse_numbers([[cell] for cell in cells], lines, decimal, separator)[:, 0]
    # An integer has no digits but its own, whatever separates its thousands.
    are_integers = np.isfinite(values).all() and all(
        re.sub(r"\W", "", cell) == f"{abs(value):.0f}"
        for cell, value in zip(cells, values, strict=True)
    )
    return values.astype(np.int64) if are_integers else values
