"""A model's shapes and its specimens' outlines, as polylines in the model's frame."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from engine.core import FloatArray, ceil_divide, update_progress
from engine.data import Part, get_flags, get_pose, get_topology
from engine.diagnostics.sources import ComparedModel
from engine.geometry import (
    Polyline,
    PolylineSet,
    SimilarityTransform,
    SpacePolyline,
    compute_centroids,
    compute_norms,
    mask_points,
    reflect_points,
    unwrap_positions,
)

#: Samples on all the curves of a specimen together.
SAMPLE_COUNT = 256
#: Samples on the shortest curve.
MIN_CURVE_SAMPLE_COUNT = 24
#: Mean distance from an outline, as a fraction of its length, within which landmarks lie on it.
ON_OUTLINE_TOLERANCE = 0.005
#: If one of this many first specimens is off its outline, the outlines are of other specimens.
CHECKED_SPECIMEN_COUNT = 5
#: A backward step below this fraction of a closed curve is not unwrapped to a forward period.
MAX_BACKWARD_STEP = 0.02


def make_shape_polylines(model: xr.Dataset, shapes: FloatArray) -> PolylineSet:
    """Connect `shapes` (shape, landmark, space), subsampled to about `SAMPLE_COUNT` points."""
    topology = get_topology(model)
    stride = ceil_divide(shapes.shape[1], SAMPLE_COUNT)
    paths = [np.r_[curve.path[:-1:stride], curve.path[-1]] for curve in topology.curves]
    curves = [shapes.take(path, axis=1) for path in paths]
    return PolylineSet.from_parts(shapes.take(topology.fixed_indices, axis=1), curves)


def resample_outlines(compared: ComparedModel) -> tuple[PolylineSet, FloatArray]:
    """Return the outlines in the model's frame, and its landmarks respaced along them.

    Respacing keeps the correspondence, and makes the mean steps equal. A curve that was not
    observed entirely, or for which there is no outline, is the polyline through its landmarks.
    """
    model = compared.model
    aligned = model["aligned"].values
    present = model["present"].values
    topology = get_topology(model)
    lengths = [
        compute_norms(np.diff(aligned.take(curve.path, axis=1), axis=1)).sum()
        for curve in topology.curves
    ]
    respaced = aligned.copy()
    resampled_curves = []
    for curve, length in zip(topology.curves, lengths, strict=True):
        polylines, arc_positions = _get_polylines(compared, curve)
        sample_count = max(round(SAMPLE_COUNT * length / sum(lengths)), MIN_CURVE_SAMPLE_COUNT)
        sample_positions = np.linspace(0, 1, sample_count)
        samples = np.array([line.interpolate_points(sample_positions) for line in polylines])
        samples[~present[:, curve.indices].any(axis=1)] = np.nan
        resampled_curves.append(samples)
        respaced[:, curve.indices] = _respace_landmarks(polylines, arc_positions, curve)
    fixed_indices = topology.fixed_indices
    fixed_points = mask_points(aligned.take(fixed_indices, axis=1), ~present[:, fixed_indices])
    return PolylineSet.from_parts(fixed_points, resampled_curves), respaced


def _respace_landmarks(
    polylines: list[Polyline | SpacePolyline], arc_positions: FloatArray, curve: Part
) -> FloatArray:
    """Return landmarks (specimen, landmark, space) whose mean arc positions are evenly spaced."""
    mean_offsets = np.abs(arc_positions - arc_positions[:, :1]).mean(axis=0)
    mean_offsets = np.maximum.accumulate(mean_offsets)
    even_offsets = np.linspace(0, mean_offsets[-1], len(mean_offsets))[: len(curve.indices)]
    return np.array(
        [
            polyline.interpolate_points(np.interp(even_offsets, mean_offsets, positions))
            for polyline, positions in zip(polylines, arc_positions, strict=True)
        ]
    )


def _get_polylines(
    compared: ComparedModel, curve: Part
) -> tuple[list[Polyline | SpacePolyline], FloatArray]:
    """Return each specimen's curve, and the unwrapped arc positions of `curve.path` on it."""
    closed = curve.kind == "closed"
    landmarks = compared.model["aligned"].values.take(curve.indices, axis=1)
    polyline_type = Polyline if landmarks.shape[-1] == 2 else SpacePolyline
    polylines: list[Polyline | SpacePolyline] = [
        polyline_type(points, closed) for points in landmarks
    ]
    arc_positions = np.array([polyline.arc_positions for polyline in polylines])
    positions_by_row = {}
    for checked_count, (row, points) in enumerate(_iterate_aligned_outlines(compared, curve)):
        outline = Polyline(points, closed)
        if compared.arc_positions is None:
            positions = outline.find_nearest_positions(landmarks[row])
        else:
            positions = compared.arc_positions[row, curve.indices]
        distance = compute_norms(outline.interpolate_points(positions) - landmarks[row]).mean()
        if distance <= ON_OUTLINE_TOLERANCE * outline.length:
            polylines[row] = outline
            positions_by_row[row] = positions
            update_progress("Measuring outlines", row / len(polylines))
        elif checked_count < CHECKED_SPECIMEN_COUNT and compared.arc_positions is None:
            break  # These are the outlines of other specimens that have the same ids.
    if positions_by_row:
        positions = np.array(list(positions_by_row.values()))
        rows = list(positions_by_row)
        arc_positions[rows] = _unwrap_one_period(positions) if closed else positions
    return polylines, arc_positions


def _iterate_aligned_outlines(
    compared: ComparedModel, curve: Part
) -> Iterator[tuple[int, FloatArray]]:
    """Yield the row in the model, and the points in its frame, of each fully observed outline."""
    model = compared.model
    outlines = compared.outlines
    if outlines is None or outlines.sizes["space"] != model.sizes["space"]:
        return
    part_names = outlines["part"].values.tolist()
    if curve.name not in part_names and len(part_names) > 1:
        return
    part = outlines.isel(part=part_names.index(curve.name) if curve.name in part_names else 0)
    outline_rows = outlines.indexes["specimen"].get_indexer(model.indexes["specimen"])
    starts = part["first_point"].values[outline_rows]
    stops = starts + part["n_points"].values[outline_rows]
    is_observed = ~model["imputed"].values[:, curve.indices].any(axis=1)
    points = outlines["points"].values
    mirrored = get_flags(model, "mirrored")
    pose = get_pose(model)
    origins = pose.apply(-compute_centroids(model["aligned"].values)[:, None])[:, 0]
    for row in np.flatnonzero((outline_rows >= 0) & (stops > starts) & is_observed).tolist():
        outline = points[starts[row] : stops[row]]
        if mirrored[row]:
            outline = reflect_points(outline, mirrored[row])
        specimen_pose = SimilarityTransform(pose.rotation[row], pose.scale[row], origins[row])
        yield row, specimen_pose.apply_inverse(outline)


def _unwrap_one_period(arc_positions: FloatArray) -> FloatArray:
    """Unwrap each row of positions on a closed curve in its own direction, back to its first."""
    path_positions = np.hstack([arc_positions, arc_positions[:, :1]])
    is_increasing = np.median((np.diff(path_positions) + 0.5) % 1, axis=1) >= 0.5
    for direction, rows in ((1, is_increasing), (-1, ~is_increasing)):
        path_positions[rows] = unwrap_positions(path_positions[rows], MAX_BACKWARD_STEP, direction)
    return path_positions
