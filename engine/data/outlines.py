"""The outlines dataset: every curve of every specimen, end to end."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from engine.core import (
    MAX_COORDINATE,
    MAX_CURVES,
    MAX_OUTLINE_POINTS,
    MAX_PARTS,
    MAX_POINTS,
    MAX_SPECIMENS,
    MIN_EXTENT,
    FloatArray,
    InputError,
    IntArray,
    Labels,
    PartKind,
    SpecimenId,
    YAxis,
    as_float_array,
    check_limit,
    count_rows,
    format_names,
)
from engine.data.closure import infer_kind
from engine.data.labels import get_index, make_frame_attrs, make_space_labels, make_specimen_coords
from engine.data.part_options import PartFlags, parse_part_flags, parse_part_kinds
from engine.data.schema import Data, get_dataset

DEFAULT_OUTLINE_PART = "outline"
#: Width over length below which a closed outline is a straight line.
MIN_ASPECT_RATIO = 1e-9


def as_outlines(
    shapes: Iterable[ArrayLike | Mapping[str, ArrayLike | None]],
    ids: Labels | None = None,
    groups: Labels | None = None,
    kind: PartKind | Mapping[str, PartKind] | None = None,
    present: PartFlags | None = None,
    *,
    partial: PartFlags | None = None,
    units: str = "",
    y_axis: YAxis = "up",
) -> xr.Dataset:
    """Make an outlines dataset from arrays of points.

    A curve may start anywhere and run either way, and a closed one may repeat its first point.

    Parameters
    ----------
    shapes : list of (n_points, 2) array_like, or list of dict
        For each specimen, one curve or ``{part: curve}``. None stands for a part with no points.
    ids : list of int or str, optional
        One for each specimen. By default they count from 0.
    groups : list of int or str, optional
        One for each specimen.
    kind : {"closed", "open", "points"} or dict, optional
        For all parts, or as ``{part: kind}``. "points" are fixed landmarks. A part with no kind is
        closed, unless its ends are far apart on most specimens.
    present : bool, (n_specimens, n_parts) array_like or dict, optional
        Which parts exist, also as ``{part: one value, or one for each specimen}``. By default a
        part with no points is absent; True says that it exists and was only not drawn.
    partial : bool, (n_specimens, n_parts) array_like or dict, optional
        The curves of which only an arc was observed, given from one broken end to the other.
    units : str, default ""
        The units of the coordinates.
    y_axis : {"up", "down"}, default "up"
        The direction of y.

    Returns
    -------
    xarray.Dataset
        ``points`` (point, space), with every curve end to end; ``first_point``, ``n_points``,
        ``present`` and ``partial`` (specimen, part); and ``kind`` (part).

    Raises
    ------
    InputError
        If a curve has no extent or a coordinate that is not finite, or an id is repeated.

    Warns
    -----
    InputWarning
        If a part is inferred to be open, or a curve is closed across distant ends.

    See Also
    --------
    as_landmarks : For points that correspond already.
    read_outlines : For files.

    Examples
    --------
    >>> square = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    >>> cells = engine.as_outlines([{"wall": 3 * square, "nucleus": square}, {"wall": 2 * square}])
    >>> cells["present"].values.tolist()
    [[True, True], [True, False]]
    """
    specimens, coords = _list_specimens(shapes, ids, groups)
    specimen_ids = coords["specimen"]
    parts = list(dict.fromkeys(part for specimen in specimens for part in specimen))
    _check_sizes(specimens, parts, specimen_ids)
    kinds = parse_part_kinds(kind, parts)
    curves = [
        [_convert_curve(specimen.get(part), specimen_id, part, kinds.get(part)) for part in parts]
        for specimen_id, specimen in zip(specimen_ids, specimens, strict=True)
    ]
    point_counts = np.array([[len(points) for points in row] for row in curves], dtype=np.int64)
    has_points = point_counts > 0
    is_present = parse_part_flags(present, has_points, parts, "present")
    point_counts *= is_present
    if (is_empty := ~point_counts.any(axis=1)).any():
        raise InputError(
            f"Specimen {format_names(specimen_ids[is_empty])} has no points. Give its outline, or "
            "leave it out."
        )
    is_partial = parse_part_flags(partial, np.zeros_like(has_points), parts, "partial")
    is_partial &= point_counts > 0
    for column, part in enumerate(parts):
        if part not in kinds:
            rows = np.flatnonzero((point_counts[:, column] > 0) & ~is_partial[:, column])
            kinds[part] = infer_kind(
                [curves[row][column] for row in rows], specimen_ids[rows], part
            )
        if kinds[part] == "points":
            _check_landmark_counts(point_counts[:, column], specimen_ids, part)
            continue
        for row in np.flatnonzero(has_points[:, column]).tolist():
            _check_extent(
                curves[row][column], _format_subject(specimen_ids[row], part), kinds[part]
            )
    dims = ("specimen", "part")
    points = np.concatenate([curves[row][column] for row, column in np.argwhere(point_counts)])
    return xr.Dataset(
        {
            "points": (("point", "space"), points),
            "first_point": (dims, _compute_offsets(point_counts)),
            "n_points": (dims, point_counts),
            "present": (dims, is_present),
            "partial": (dims, is_partial),
            "kind": ("part", np.array([kinds[part] for part in parts])),
        },
        coords={**coords, "part": parts, "space": make_space_labels(2)},
        attrs=make_frame_attrs(units, y_axis),
    )


def get_outline(outlines: Data, specimen: SpecimenId, part: str | None = None) -> FloatArray:
    """Return a copy of one curve, as it was given.

    Parameters
    ----------
    outlines : xarray.Dataset or xarray.DataTree
        Outlines, or a study that was built from them.
    specimen : str or int
        The specimen's id.
    part : str, optional
        The part's name, which is needed if there are several.

    Returns
    -------
    numpy.ndarray
        (n_points, 2). A part with no points has no rows.

    Examples
    --------
    >>> engine.get_outline(engine.datasets.capillaries(3), "capillary_01", "membrane").shape
    (120, 2)
    """
    outlines = get_dataset(outlines, "outlines")
    if part is None and outlines.sizes["part"] > 1:
        raise InputError(f"Say which part: {format_names(outlines['part'].values)}.")
    row = get_index(outlines, "specimen", specimen)
    column = 0 if part is None else get_index(outlines, "part", part)
    start = outlines.variables["first_point"].values[row, column]
    count = outlines.variables["n_points"].values[row, column]
    return np.array(outlines.variables["points"].values[start : start + count])


def validate_outlines(outlines: xr.Dataset) -> xr.Dataset:
    """Check and copy the curves and ids of `outlines`, which users may alter or cut down."""
    parts = outlines["part"].values.tolist()
    points = outlines["points"].values
    starts = outlines["first_point"].values
    bounds = np.stack([starts, starts + outlines["n_points"].values], axis=-1).tolist()
    return as_outlines(
        [
            {part: points[start:stop] for part, (start, stop) in zip(parts, row, strict=True)}
            for row in bounds
        ],
        ids=outlines["specimen"],
        kind=dict(zip(parts, outlines["kind"].values.tolist(), strict=True)),
        present=outlines["present"].values,
        partial=outlines["partial"].values if "partial" in outlines.data_vars else None,
    )


def compact_outlines(outlines: xr.Dataset) -> xr.Dataset:
    """Drop the points of the specimens and parts that were cut out of `outlines`."""
    point_counts = outlines["n_points"].values
    offsets = _compute_offsets(point_counts)
    shifts = outlines["first_point"].values - offsets
    indices = np.repeat(shifts.ravel(), point_counts.ravel()) + np.arange(point_counts.sum())
    return outlines.isel(point=indices).assign(first_point=(("specimen", "part"), offsets))


def _compute_offsets(point_counts: IntArray) -> IntArray:
    """Return the index at which each curve starts when all lie end to end."""
    return point_counts.cumsum().reshape(point_counts.shape) - point_counts


def _list_specimens(
    shapes: Iterable[Any], ids: Labels | None, groups: Labels | None
) -> tuple[list[dict[str, Any]], dict[Hashable, Any]]:
    """Return `{part: points}` for each of `shapes`, and the coordinates on `specimen`."""
    if isinstance(shapes, Mapping):
        raise InputError(
            "shapes is a dictionary, and a list of specimens was expected. For {id: outline}, "
            "call as_outlines(shapes.values(), ids=shapes.keys())."
        )
    if not isinstance(shapes, Iterable) or isinstance(shapes, str):
        raise InputError("shapes is not a list of arrays. To read files, use engine.read_outlines.")
    declared_count = count_rows(shapes)
    shapes = list(islice(shapes, MAX_SPECIMENS + 1))
    coords = make_specimen_coords(max(declared_count, len(shapes)), ids, groups)
    _check_curve_count(sum(len(shape) for shape in shapes if isinstance(shape, Mapping)))
    specimens = [
        {str(part): points for part, points in shape.items()}
        if isinstance(shape, Mapping)
        else {DEFAULT_OUTLINE_PART: shape}
        for shape in shapes
    ]
    return specimens, coords


def _check_curve_count(count: int) -> None:
    check_limit(count, MAX_CURVES, "curves in all", "Split the specimens between studies.")


def _check_sizes(specimens: list[dict[str, Any]], parts: list[str], ids: np.ndarray) -> None:
    check_limit(len(parts), MAX_PARTS, "parts", "Give the same part one name on every specimen.")
    _check_curve_count(len(parts) * len(specimens))
    point_counts = [list(map(count_rows, specimen.values())) for specimen in specimens]
    max_counts = [max(row, default=0) for row in point_counts]
    noun = f"points on specimen '{ids[np.argmax(max_counts)]}'"
    check_limit(max(max_counts), MAX_OUTLINE_POINTS, noun, "Subsample its outline.")
    check_limit(sum(map(sum, point_counts)), MAX_POINTS, "points in all", "Subsample the outlines.")


def _format_subject(specimen: Any, part: str) -> str:
    return f"Specimen '{specimen}'" + ("" if part == DEFAULT_OUTLINE_PART else f", part '{part}',")


def _convert_curve(values: Any, specimen: Any, part: str, kind: str | None) -> FloatArray:
    subject = _format_subject(specimen, part)
    if values is None:
        return np.empty((0, 2))
    if kind == "points" and isinstance(values, list | tuple):
        values = [(np.nan, np.nan) if point is None else point for point in values]
    points = as_float_array(values, subject)
    if points.size == 0:
        return np.empty((0, 2))
    if points.ndim != 2 or points.shape[1] != 2:
        raise InputError(
            f"{subject} has array shape {points.shape}, and (n, 2) was expected. "
            "Give a list of outlines, each with one row of x and y for each point."
        )
    if not np.abs(points).max() <= MAX_COORDINATE:
        is_invalid = (np.abs(points) > MAX_COORDINATE) | (np.isnan(points) & (kind != "points"))
        if is_invalid.any():
            raise InputError(
                f"{subject} has a NaN, infinite or huge coordinate at point "
                f"{is_invalid.argmax() // 2}. Remove that point, or give the arc that was "
                "observed with partial=."
            )
        missing = np.isnan(points).any(axis=1, keepdims=True)
        return np.empty((0, 2)) if missing.all() else np.where(missing, np.nan, points)
    return points


def _check_extent(points: FloatArray, subject: str, kind: str) -> None:
    # Separate columns are faster than broadcasting along a last axis of length 2.
    x = points[:, 0] - points[0, 0]
    y = points[:, 1] - points[0, 1]
    squared_distances = x * x + y * y
    farthest = squared_distances.argmax()
    if squared_distances[farthest] < MIN_EXTENT**2:
        raise InputError(f"{subject} has no extent: it has one distinct point. Draw it again.")
    cross_products = y * x[farthest] - x * y[farthest]
    min_cross_product = MIN_ASPECT_RATIO * squared_distances[farthest]
    if kind == "closed" and np.abs(cross_products).max() <= min_cross_product:
        cause = (
            "fewer than three distinct points"
            if len(np.unique(points, axis=0)) < 3
            else "no extent across: its points lie on one straight line"
        )
        raise InputError(f'{subject} has {cause}. Draw it again, or pass kind="open".')


def _check_landmark_counts(counts: IntArray, ids: np.ndarray, part: str) -> None:
    expected_count = np.bincount(counts[counts > 0], minlength=1).argmax()
    if (is_mismatched := (counts > 0) & (counts != expected_count)).any():
        raise InputError(
            f"Part '{part}' has {expected_count} fixed landmarks on most specimens, but not on "
            f"{format_names(ids[is_mismatched])}. Give NaN for each landmark that is missing."
        )
