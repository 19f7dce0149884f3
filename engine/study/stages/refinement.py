"""The refinement stage of a build, for landmarks from any source."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import xarray as xr

from engine.core import (
    BoolArray,
    FloatArray,
    InputError,
    format_names,
    limit_blas_threads,
    track_progress,
)
from engine.correspondence import (
    CurveSet,
    RefinementName,
    get_refinement,
    refine_input_positions,
    resample_curves,
)
from engine.data import Data, MirrorOption, Part, get_dataset, parse_mirror
from engine.geometry import Polyline, find_missing_points, unwrap_positions
from engine.models import check_training_set
from engine.study.allocation import MIN_LANDMARK_COUNTS
from engine.study.curve_sets import make_curve_set
from engine.study.inputs import OutlinesLike, prepare_input_data
from engine.study.layout import LandmarkLayout, get_curve_kinds
from engine.study.stages.reflection import resolve_curve_reflection

#: A landmark farther from its curve than this fraction of the curve's length is an error.
MAX_LANDMARK_DISTANCE = 0.02
#: A stored position is used if it gives its point to within this fraction of the curve's length.
POSITION_TOLERANCE = 1e-6


def refine_landmarks(
    landmarks: Data,
    outlines: OutlinesLike,
    refinement: RefinementName = "auto",
    *,
    mirror: MirrorOption = "auto",
) -> xr.Dataset:
    """Move landmarks along their outlines, so that they correspond better.

    Pins are not kept. To refine with pins, use `rebuild`.

    Parameters
    ----------
    landmarks : xarray.Dataset or xarray.DataTree
        At least three specimens. The landmarks of a curve have to lie on it, in order, with any
        spacing. Those of any other part stay fixed.
    outlines : xarray.Dataset or list of (n_points, 2) array_like
        Their outlines. Specimens are paired by id, and parts by name.
    refinement : {"auto", "simplex", "none"}, default "auto"
        As for `build`.
    mirror : "auto", False or list of ids, default "auto"
        As for `build`.

    Returns
    -------
    xarray.Dataset
        `landmarks` with new ``points`` (specimen, landmark, space), and their arc ``position``
        (specimen, landmark).

    Raises
    ------
    InputError
        If a specimen has no outline, or a landmark is missing, off its curve or out of order.

    Warns
    -----
    InputWarning
        If specimens are detected as mirror images.

    See Also
    --------
    approximate_landmarks : The preceding stage.

    Examples
    --------
    >>> hands = engine.datasets.hands(4)
    >>> approximate = engine.approximate_landmarks(hands, 16)
    >>> engine.refine_landmarks(approximate, hands)["points"].shape
    (4, 16, 2)
    """
    refine_positions = get_refinement(refinement).refine_positions
    data = get_dataset(landmarks, "landmarks")
    ids = data["specimen"].values
    check_training_set(ids, 1.0)
    outline_data = _select_outlines(data, prepare_input_data(outlines))
    layout = LandmarkLayout.from_landmarks(data, outline_data)
    points = data["points"].values.astype(np.float64)
    is_missing = find_missing_points(points)
    curve_set = make_curve_set(outline_data)
    curve_set = replace(curve_set, fixed_landmarks=points[:, layout.fixed_indices])
    curve_positions = [
        _locate_landmarks(data, curve, curve_set, part) for part, curve in enumerate(layout.curves)
    ]
    with track_progress("Refining"), limit_blas_threads():
        specimens = resample_curves(curve_set)
        mirrored = resolve_curve_reflection(data, specimens.curves, mirror)
        specimens = specimens.apply_reflection(mirrored)
        _check_directions(specimens.arc_positions, curve_positions, layout, ids)
        if refine_positions is not None:
            curve_positions = refine_input_positions(specimens, curve_positions, refine_positions)
    if mirrored.any() or parse_mirror(mirror) != "auto":
        data = data.assign(mirrored=("specimen", mirrored))
    new_points = layout.compute_points(curve_set, curve_positions)
    new_points[is_missing] = np.nan
    return data.drop_vars("pinned", errors="ignore").assign(
        points=data["points"].copy(data=new_points),
        position=(("specimen", "landmark"), layout.join_positions(curve_positions, len(ids))),
    )


def _select_outlines(landmarks: xr.Dataset, outlines: xr.Dataset) -> xr.Dataset:
    """Return the specimens and curves of `outlines` on which `landmarks` lie."""
    outlines = get_dataset(outlines, "outlines")
    ids = landmarks["specimen"].values
    indices = outlines.indexes["specimen"].get_indexer(ids)
    _reject_specimens(ids, indices < 0, "no outline. Give landmarks and outlines the same ids.")
    parts = list(dict.fromkeys(landmarks["landmark_part"].values.tolist()))
    if len(parts) == 1 and outlines.sizes["part"] == 1:
        outlines = outlines.assign_coords(part=parts)
    curve_parts = [part for part in get_curve_kinds(outlines) if part in parts]
    if not curve_parts:
        raise InputError(
            f"The landmarks are on {format_names(parts)}, and the outlines have no curve of that "
            "name. Give each landmark the name of its curve, as parts= in engine.as_landmarks."
        )
    return outlines.isel(specimen=indices).sel(part=curve_parts)


def _locate_landmarks(
    landmarks: xr.Dataset, curve: Part, curve_set: CurveSet, part: int
) -> FloatArray:
    """Return the unwrapped positions (specimen, landmark) on one curve; NaN where it is absent."""
    name = curve.name
    if len(curve.indices) < (min_count := MIN_LANDMARK_COUNTS[curve.kind]):
        raise InputError(f"Part '{name}' has too few landmarks. Give {min_count} or more.")
    ids = landmarks["specimen"].values
    points = landmarks["points"].values[:, curve.indices]
    is_missing = find_missing_points(points)
    has_curve = curve_set.has_curve[:, part]
    positions = np.full(is_missing.shape, np.nan)
    if "position" in landmarks:
        positions[has_curve] = landmarks["position"].values[:, curve.indices][has_curve]
    is_far = np.zeros(len(ids), dtype=bool)
    for index in np.flatnonzero(has_curve).tolist():
        polyline = curve_set.get_polyline(index, part)
        observed = ~is_missing[index]
        # Where a curve touches itself, only the stored position tells which branch is meant.
        errors = _compute_relative_distances(polyline, positions[index], points[index])
        if not (errors[observed] < POSITION_TOLERANCE).all():
            nearest = polyline.find_nearest_positions(np.nan_to_num(points[index]))
            positions[index] = np.where(observed, nearest, np.nan)
            errors = _compute_relative_distances(polyline, positions[index], points[index])
        is_far[index] = errors.max() > MAX_LANDMARK_DISTANCE
    _reject_specimens(
        ids,
        has_curve & np.isnan(positions).any(axis=1),
        f"a missing landmark on '{name}'. Estimate it with engine.impute, or omit the specimen.",
    )
    _reject_specimens(
        ids, is_far, f"a landmark that is not on '{name}'. Give both in the same coordinates."
    )
    _reject_specimens(
        ids,
        ~has_curve & ~is_missing.all(axis=1),
        f"landmarks but no curve for '{name}'. Give the curve.",
    )
    if curve.kind == "closed":
        positions = unwrap_positions(positions)
    steps = np.diff(positions)
    is_ordered = (steps > 0).all(axis=1) | (steps < 0).all(axis=1)
    if curve.kind == "closed":
        is_ordered &= np.ptp(positions, axis=1) < 1
    _reject_specimens(
        ids,
        has_curve & ~is_ordered,
        f"landmarks that coincide or are out of order along '{name}'. Move them.",
    )
    return positions


def _compute_relative_distances(
    polyline: Polyline, positions: FloatArray, points: FloatArray
) -> FloatArray:
    """Return the distances from `points` to `polyline` at `positions`, over its length."""
    return np.hypot(*(polyline.interpolate_points(positions) - points).T) / polyline.length


def _reject_specimens(ids: np.ndarray, is_invalid: BoolArray, description: str) -> None:
    if is_invalid.any():
        raise InputError(f"Specimen {format_names(ids[is_invalid])} has {description}")


def _check_directions(
    sample_positions: FloatArray,
    curve_positions: list[FloatArray],
    layout: LandmarkLayout,
    ids: np.ndarray,
) -> None:
    """Reject landmarks that run clockwise on some specimens and anticlockwise on others."""
    for part, curve in enumerate(layout.curves):
        if curve.kind != "closed":
            continue
        landmark_span = curve_positions[part][:, -1] - curve_positions[part][:, 0]
        directions = landmark_span * (sample_positions[:, part, -1] - sample_positions[:, part, 0])
        is_minority = min(directions < 0, directions > 0, key=np.sum)
        if is_minority.any():
            raise InputError(
                f"The landmarks of specimen {format_names(ids[is_minority])} go the other way "
                f"round '{curve.name}'. Reverse them, or pass their ids as mirror=."
            )
