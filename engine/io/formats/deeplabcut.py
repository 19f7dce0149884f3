"""DeepLabCut's CSV tables of labelled frames and of predictions. y points down.

The header rows are scorer, individuals (in a multi-animal project), bodyparts and coords. Each
further row is a frame, named by its number or by its image's path in one or three columns.
"""

from collections import defaultdict

import numpy as np

from engine.core import FloatArray, InputError, format_count, format_names
from engine.data import DEFAULT_LANDMARK_PART
from engine.io.base.file_names import strip_suffix
from engine.io.base.options import ParsedOptions
from engine.io.base.records import SpecimenRecord
from engine.io.base.units import PIXEL_UNITS
from engine.io.tables.cells import CellGrid, pad_row
from engine.io.tables.table import (
    MAX_TITLE_ROWS,
    TextTable,
    check_complete_points,
    normalise_header,
)

#: DeepLabCut's own default for `pcutoff`. It predicts a position even for a hidden body part.
DEFAULT_MIN_LIKELIHOOD = 0.6
#: The individual that holds the body parts which belong to no animal.
_UNIQUE_PARTS_INDIVIDUAL = "single"

#: For each body part, the columns of its "x", its "y" and any "likelihood".
_BodyPartColumns = dict[str, dict[str, int]]


def find_deeplabcut_header(cells: CellGrid) -> int | None:
    """Return the index of the `coords` row, if `cells` are a DeepLabCut table."""
    headings = [row[0].lower() for row in cells.rows[:MAX_TITLE_ROWS]]
    for row in range(1, len(headings)):
        if headings[row - 1 : row + 1] == ["bodyparts", "coords"]:
            return row
    return None


def read_deeplabcut(
    cells: CellGrid, coords_row: int, options: ParsedOptions
) -> list[SpecimenRecord]:
    """Return a specimen for each individual that has a point in each frame."""
    width = len(cells.rows[coords_row])
    rows = [pad_row(row, width) for row in cells.rows]
    for values, line in zip(cells.rows[coords_row:], cells.lines[coords_row:], strict=True):
        if any(values[width:]):
            raise InputError(f"has {len(values)} values on line {line}, under {width} headings.")
    levels = {row[0].lower(): row for row in rows[: coords_row + 1]}
    individuals = _find_columns(levels)
    if len(rows) == coords_row + 1 or not individuals:
        raise InputError("is a DeepLabCut table with no labelled frame. Label some first.")
    body = list(zip(*rows[coords_row + 1 :], strict=True))
    table = TextTable(rows[coords_row], list(body), cells.lines[coords_row + 1 :], cells.separator)
    index_width = 1 + next(column for column, cell in enumerate(rows[coords_row][1:]) if cell)
    paths = ["/".join(row[:index_width]).replace("\\", "/") for row in rows[coords_row + 1 :]]
    file_notes = []
    if len(individuals) > 1 and (unique_parts := individuals.pop(_UNIQUE_PARTS_INDIVIDUAL, None)):
        file_notes.append(f"{format_names(unique_parts)} left out, as part of no individual")
    points_by_individual = {
        name: _read_points(table, columns, options) for name, columns in individuals.items()
    }
    labels = {name: list(columns) for name, columns in individuals.items()}
    records = []
    for row, (frame_id, path) in enumerate(zip(_make_frame_ids(paths), paths, strict=True)):
        for name, (points, is_unlikely) in points_by_individual.items():
            if np.isnan(points[row]).all():
                continue
            record = SpecimenRecord(
                f"{frame_id}_{name}" if len(points_by_individual) > 1 else frame_id,
                {DEFAULT_LANDMARK_PART: points[row]},
                {DEFAULT_LANDMARK_PART: "points"},
                corresponds=True,
                labels={DEFAULT_LANDMARK_PART: labels[name]},
                y_axis="down",
                units=PIXEL_UNITS,
                image="" if path.isdecimal() else path.rpartition("/")[2],
                placement={"corner": -0.5},
                covariates={"individual": name} if len(points_by_individual) > 1 else {},
            )
            if is_unlikely[row].any():
                record.notes.append("points below min_likelihood are read as unobserved")
            records.append(record)
    if not records:
        raise InputError("has no labelled point, or none that reaches min_likelihood.")
    if empty_count := len(paths) * len(points_by_individual) - len(records):
        file_notes.append(f"{format_count(empty_count, 'specimen')} with no points left out")
    records[0].file_notes += file_notes
    return records


def _find_columns(levels: dict[str, list[str]]) -> dict[str, _BodyPartColumns]:
    """Return the columns of each individual. The work of several scorers is kept apart."""
    blank_row = [""] * len(levels["coords"])
    scorers = levels.get("scorer", blank_row)
    has_several_scorers = len(set(scorers[1:]) - {""}) > 1
    individuals: dict[str, _BodyPartColumns] = defaultdict(lambda: defaultdict(dict))
    for column, axis in enumerate(map(normalise_header, levels["coords"])):
        if not column or axis not in ("x", "y", "z", "likelihood"):
            continue
        if axis == "z":
            raise InputError("is a 3D DeepLabCut table. Give the table of one camera.")
        individual = levels.get("individuals", blank_row)[column]
        if has_several_scorers:
            individual = f"{individual}_{scorers[column]}".lstrip("_")
        name = levels["bodyparts"][column]
        if individuals[individual][name].setdefault(axis, column) != column:
            raise InputError(f"has the body part {name!r} twice. Give each a name of its own.")
    for columns in individuals.values():
        if incomplete_names := [
            name for name, axes in columns.items() if not {"x", "y"} <= axes.keys()
        ]:
            raise InputError(
                f"lacks the x or y column of {format_names(incomplete_names)}. Export it again."
            )
    return individuals


def _read_points(
    table: TextTable, columns: _BodyPartColumns, options: ParsedOptions
) -> tuple[FloatArray, np.ndarray]:
    """Return the points (frame, body part, 2), and which were discarded as unlikely."""
    xy_columns = [axes[axis] for axes in columns.values() for axis in "xy"]
    points = table.parse_numbers(xy_columns, options).reshape(len(table.lines), -1, 2)
    points = check_complete_points(points, table.lines)
    is_unlikely = np.zeros(points.shape[:2], dtype=bool)
    if all("likelihood" in axes for axes in columns.values()):
        options.mark_used("min_likelihood")
        threshold = (
            DEFAULT_MIN_LIKELIHOOD if options.min_likelihood is None else options.min_likelihood
        )
        likelihoods = table.parse_numbers(
            [axes["likelihood"] for axes in columns.values()], options
        )
        is_unlikely = likelihoods < threshold
        points[is_unlikely] = np.nan
    return points, is_unlikely


def _make_frame_ids(paths: list[str]) -> list[str]:
    """Return the images' names, after those of their videos if the names repeat."""
    names = [strip_suffix(path.rpartition("/")[2]) for path in paths]
    if len(set(names)) == len(names):
        return names
    return [strip_suffix("/".join(path.split("/")[-2:])) for path in paths]
