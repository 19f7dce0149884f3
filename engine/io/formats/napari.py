"""napari's CSV files of a shapes or points layer.

The last two of the columns axis-0, axis-1, ... are the row and column of a pixel's centre. Any
before them give the plane of a stack.
"""

import re

import numpy as np
import pandas as pd

from engine.core import FloatArray, InputError, PartKind
from engine.io.base.drawing import VectorShape, make_ellipse, make_shape_records
from engine.io.base.options import ParsedOptions
from engine.io.base.records import SpecimenRecord
from engine.io.base.units import PIXEL_UNITS
from engine.io.tables.blocks import MIN_BLOCK_ROWS
from engine.io.tables.cells import CellGrid
from engine.io.tables.keys import encode_column
from engine.io.tables.long import find_constant_columns, group_rows, read_long_table
from engine.io.tables.table import (
    MAX_TITLE_ROWS,
    TextTable,
    make_table,
    normalise_header,
    strip_zero_decimals,
)

_KINDS_BY_SHAPE_TYPE: dict[str, PartKind] = {
    "polygon": "closed",
    "rectangle": "closed",
    "ellipse": "closed",
    "path": "open",
    "line": "open",
}


def find_napari_header(cells: CellGrid) -> int | None:
    """Return the index of the header row, if `cells` are a napari layer."""
    for row, cells_in_row in enumerate(cells.rows[:MAX_TITLE_ROWS]):
        if "axis" in "".join(cells_in_row).lower():
            return row if {"axis0", "axis1"} <= set(map(normalise_header, cells_in_row)) else None
    return None


def read_napari_layer(
    cells: CellGrid, header_row: int, options: ParsedOptions
) -> list[SpecimenRecord]:
    """Return a specimen for each shape, or for the points of each plane."""
    table = make_table(cells, header_row)
    matches = [
        re.fullmatch("axis([0-9]{1,2})", normalise_header(heading)) for heading in table.header
    ]
    numbered_columns = sorted(
        (int(match[1]), column) for column, match in enumerate(matches) if match
    )
    axis_columns = [column for _, column in numbered_columns]
    positions = table.parse_numbers(axis_columns, options)
    key_table = table.select_columns(
        [column for column in range(len(matches)) if column not in axis_columns]
    )
    has_shapes = key_table.find_column(["shapetype", "vertexindex"]) is not None
    read_layer = _read_shapes if has_shapes else _read_points
    records = []
    for record, plane in read_layer(key_table, positions, options):
        record.y_axis = "down"
        record.units = PIXEL_UNITS
        record.placement = {"corner": -0.5, "exif": False}
        if len(plane) == 1:
            record.placement["page"] = round(plane[0])
        record.covariates |= {f"axis_{axis}": f"{value:g}" for axis, value in enumerate(plane)}
        records.append(record)
    return records


def _read_shapes(
    table: TextTable, positions: FloatArray, options: ParsedOptions
) -> list[tuple[SpecimenRecord, FloatArray]]:
    index_column = table.find_column(["index"])
    type_column = table.find_column(["shapetype"])
    vertex_column = table.find_column(["vertexindex"])
    if index_column is None or type_column is None or vertex_column is None:
        raise InputError("lacks napari's column index, shape-type or vertex-index. Save it again.")
    vertex_numbers = table.parse_numbers([vertex_column], options)[:, 0]
    shapes = encode_column(table.columns[index_column])
    covariates, _ = find_constant_columns(table, shapes, {index_column, type_column, vertex_column})
    ids = strip_zero_decimals(table.columns[index_column])
    records_with_planes = []
    for index, rows in enumerate(group_rows(shapes)):
        line = table.lines[rows[0]]
        if len(np.unique(vertex_numbers[rows])) < len(rows):
            raise InputError(f"repeats a vertex-index in the shape from line {line}. Correct it.")
        vertices = positions[rows[np.argsort(vertex_numbers[rows])]]
        shape_type = table.columns[type_column][rows[0]].lower()
        if shape_type not in _KINDS_BY_SHAPE_TYPE or (shape_type == "ellipse" and len(rows) != 4):
            raise InputError(f"has a {shape_type!r} of {len(rows)} vertices from line {line}.")
        points, plane = _project_shape(vertices, line)
        if shape_type == "ellipse":
            # The vertices are the corners of the box around it, which may be rotated.
            half_sides = np.stack([points[1] - points[0], points[3] - points[0]]) / 2
            points = points.mean(axis=0) + make_ellipse(np.zeros(2), 1.0) @ half_sides
        record = SpecimenRecord(ids[rows[0]], {})
        record.covariates = {name: values[index] for name, values in covariates.items()}
        shape = VectorShape(points, _KINDS_BY_SHAPE_TYPE[shape_type])
        make_shape_records(record, [shape], options)
        records_with_planes.append((record, plane))
    return records_with_planes


def _project_shape(vertices: FloatArray, line: int) -> tuple[FloatArray, FloatArray]:
    """Return x and y along the two axes in which a shape was drawn, and its plane."""
    is_varying = np.ptp(vertices, axis=0) > 0
    if not is_varying[:-2].any():
        return vertices[:, :-3:-1], vertices[0, :-2]
    if np.count_nonzero(is_varying) != 2:
        raise InputError(f"has a shape in three dimensions from line {line}. Draw it in one plane.")
    return vertices[:, is_varying][:, ::-1], np.empty(0)


def _read_points(
    table: TextTable, positions: FloatArray, options: ParsedOptions
) -> list[tuple[SpecimenRecord, FloatArray]]:
    headings = list(map(normalise_header, table.header))
    properties = table.select_columns(
        [column for column, name in enumerate(headings) if name != "index"]
    )
    if positions.shape[1] > 2:
        planes = ["_".join(f"{value:g}" for value in row) for row in positions[:, :-2].tolist()]
        if pd.Series(planes).value_counts().median() < MIN_BLOCK_ROWS:
            raise InputError("has napari points in three dimensions. Put a specimen in one plane.")
        if properties.find_column(["specimen"]) is None:
            properties.header.insert(0, "specimen")
            properties.columns.insert(0, planes)
    records_with_planes = []
    for record, rows in read_long_table(properties, positions[:, :-3:-1], options):
        if np.ptp(positions[rows, :-2], axis=0).any():
            raise InputError(f"has the points of '{record.id}' in several planes. Use one.")
        record.corresponds = True
        records_with_planes.append((record, positions[rows[0], :-2]))
    return records_with_planes
