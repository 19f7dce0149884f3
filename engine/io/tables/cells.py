"""Text files, workbooks and DataFrames as rows of cells."""

import csv
import io
import math
import re
import zipfile
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from engine.core import InputError, format_names
from engine.io.base.errors import make_empty_file_error, translate_errors
from engine.io.base.input_file import InputFile
from engine.io.base.limits import MAX_TEXT_BYTES, check_file_limit
from engine.io.base.numbers import PLAIN_NUMBER
from engine.io.base.options import ParsedOptions
from engine.io.base.text import normalise_label
from engine.io.base.unsupported import identify_by_name

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xy", ".xlsx", ".xls")
#: Lines from which the separator is detected.
SAMPLE_LINE_COUNT = 24
#: Characters of each such line that are examined.
MAX_SAMPLE_LINE_LENGTH = 4096
#: Beside commas, spaces separate cells only if this fraction of those cells are numbers.
MIN_SPACED_NUMBER_FRACTION = 0.6

#: What surrounds a table that was copied from Markdown.
_CODE_FENCE = "```"
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
#: How `write_csv` keeps a spreadsheet from taking text for a formula.
_ESCAPED_FORMULA = re.compile(r"'+\s*[=+\-@＝＋－＠]|'+[\t\r\n]")


@dataclass
class CellGrid:
    """The rows that are not empty, and the line on which each starts."""

    rows: list[list[str]]
    lines: list[int]
    #: Empty for a workbook or a DataFrame.
    separator: str = ""

    def delete_row(self, row: int) -> None:
        """Remove the row with this index."""
        del self.rows[row]
        del self.lines[row]


def escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _ESCAPED_FORMULA.match(f"'{text}") else text


def unescape_formula(cell: str) -> str:
    """Undo `guarded`."""
    return cell[1:] if _ESCAPED_FORMULA.match(cell) else cell


def read_cells(input_file: InputFile, options: ParsedOptions) -> CellGrid:
    """Return the cells of a table, without the spaces around each."""
    if input_file.value is not None:
        return _collect_cells(_read_frame_rows(input_file.value, options.decimal), "")
    if input_file.suffix == ".xlsx":
        options.mark_used("sheet")
        return _collect_cells(_read_sheet_rows(input_file, options.sheet, options.decimal), "")
    return split_cells(read_table_text(input_file, options))


def read_table_text(input_file: InputFile, options: ParsedOptions) -> str:
    """Return the text of a table, with its line ends. Older ImageJ names such a file .xls."""
    is_workbook = input_file.suffix == ".xls" and input_file.read_bytes(MAX_TEXT_BYTES).startswith(
        _XLS_SIGNATURE
    )
    if is_workbook and (error := identify_by_name(input_file.name)):
        raise error
    return input_file.read_text(options, keep_line_ends=True)


def split_cells(text: str) -> CellGrid:
    """Return the cells of a text file, whatever separates them."""
    return _collect_cells(*_split_text_rows(text), is_ascii=text.isascii())


def _collect_cells(
    numbered_rows: list[tuple[int, list[str]]], separator: str, is_ascii: bool = False
) -> CellGrid:
    cells = CellGrid([], [], separator)
    for line, row in numbered_rows:
        if not is_ascii and not "".join(row).isascii():
            row = [normalise_label(cell) for cell in row]
        row = [cell.strip() for cell in row]
        if any(row) and not row[0].startswith(_CODE_FENCE):
            cells.rows.append(row)
            cells.lines.append(line)
    if not cells.rows:
        raise make_empty_file_error()
    return cells


def _split_text_rows(text: str) -> tuple[list[tuple[int, list[str]]], str]:
    lines = io.StringIO(text, newline="").readlines()
    content_lines = [
        line
        for line in map(str.rstrip, lines)
        if line.strip(' \t,;|"') and not line.startswith("#")
    ]
    separator = _detect_separator(
        content_lines[len(content_lines) // 2 :: 1 + len(content_lines) // SAMPLE_LINE_COUNT]
    )
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    line = 1
    try:
        for row in reader:
            rows.append((line, row))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"has a malformed cell on line {line} ({error}). Check its quotes."
        ) from error
    return rows, separator


def _detect_separator(sample: list[str]) -> str:
    """Choose, of the separators that split most lines, the one that leaves the most numbers."""
    number_fractions: dict[str, float] = {}
    for separator in "\t;|, ":
        if separator == " " and number_fractions.keys() - {","}:
            break
        if not any(separator in line for line in sample):
            continue
        rows = [
            [cell.strip() for cell in row if cell.strip()]
            for line in sample
            for row in csv.reader(
                [line[:MAX_SAMPLE_LINE_LENGTH]], delimiter=separator, skipinitialspace=True
            )
        ]
        if 2 * sum(len(row) > 1 for row in rows) >= len(rows):
            cells = list(chain.from_iterable(rows))
            number_count = sum(PLAIN_NUMBER.fullmatch(cell) is not None for cell in cells)
            number_fractions[separator] = number_count / max(len(cells), 1)
    if "," in number_fractions and number_fractions.get(" ", 1) < MIN_SPACED_NUMBER_FRACTION:
        del number_fractions[" "]
    return max(number_fractions, key=number_fractions.__getitem__, default=",")


def _format_cell(value: Any, decimal: str | None) -> str:
    if isinstance(value, float | np.floating):
        text = "" if math.isnan(value) else repr(float(value)).removesuffix(".0")
        return text.replace(".", ",") if decimal == "," else text
    return "" if value is None or value is pd.NA or value is pd.NaT else str(value)


def _read_frame_rows(frame: Any, decimal: str | None) -> list[tuple[int, list[str]]]:
    levels = list(frame.columns.names)
    is_deeplabcut = "bodyparts" in levels and "coords" in levels
    if any(frame.index.names) or frame.index.dtype.kind not in "iu" or is_deeplabcut:
        frame = frame.reset_index(allow_duplicates=True)
    rows = [
        [_format_cell(value, decimal) for value in row]
        for row in frame.itertuples(index=False, name=None)
    ]
    if is_deeplabcut:
        headers = [
            [str(name), *map(str, frame.columns.get_level_values(name)[1:])] for name in levels
        ]
        return list(enumerate([*headers, *rows], 1))
    header = [
        "_".join(map(str, name)).strip("_") if isinstance(name, tuple) else str(name)
        for name in frame.columns
    ]
    has_default_header = header == [str(index) for index in range(len(header))]
    return list(enumerate(rows if has_default_header else [header, *rows], 1))


def _read_sheet_rows(
    input_file: InputFile, sheet: str | None, decimal: str | None
) -> list[tuple[int, list[str]]]:
    """Return the numbered rows of `sheet`, or of the only sheet that holds a table."""
    tables = {}
    for title, value_rows in _load_sheets(input_file, sheet).items():
        rows = [[_format_cell(value, decimal) for value in row] for row in value_rows]
        # A sheet of notes, or one with a single column, is not a table.
        wide_row_count = sum(len(row) - row.count("") > 1 for row in rows)
        if wide_row_count > 1:
            tables[title] = rows
    if len(tables) > 1:
        raise InputError(f"has the sheets {format_names(tables)}. Choose one with sheet=.")
    return list(enumerate(next(iter(tables.values()), []), 1))


def _load_sheets(input_file: InputFile, sheet: str | None) -> dict[str, list[tuple[Any, ...]]]:
    """Return the values in `sheet`, or in every sheet, by title."""
    import openpyxl

    content = io.BytesIO(input_file.read_bytes(MAX_TEXT_BYTES))
    with translate_errors("an Excel workbook"):
        entries = zipfile.ZipFile(content).infolist()
    byte_count = sum(entry.file_size for entry in entries)
    check_file_limit(byte_count, MAX_TEXT_BYTES, "bytes when unpacked", "Save the table as CSV.")
    with translate_errors("an Excel workbook"):
        workbook = openpyxl.load_workbook(content, read_only=True, data_only=True)
    if sheet is not None and sheet not in workbook.sheetnames:
        raise InputError(
            f"has no sheet {sheet!r}. Choose from {format_names(workbook.sheetnames)}."
        )
    sheets = {}
    for worksheet in workbook.worksheets if sheet is None else [workbook[sheet]]:
        with translate_errors("an Excel workbook"):
            worksheet.reset_dimensions()  # Programs often state them wrongly.
            sheets[worksheet.title] = list(worksheet.iter_rows(values_only=True))
    return sheets


def pad_row(row: list[str], width: int) -> list[str]:
    """Return `row` with exactly `width` cells: cut, or padded with empty ones."""
    return (row + [""] * width)[:width]
