"""Placing landmarks on partial closed curves, whose missing arcs a shape model predicts."""

from dataclasses import replace

import numpy as np
import xarray as xr

from engine.core import (
    BoolArray,
    FloatArray,
    ceil_divide,
    limit_blas_threads,
    track_progress,
    update_progress,
)
from engine.correspondence import (
    MODEL_POINT_COUNT,
    CurveSet,
    FragmentFitter,
    interpolate_periodic,
    make_uniform_parameters,
)
from engine.data import MirrorOption
from engine.geometry import find_missing_points, reflect_points
from engine.study.curve_sets import make_curve_set
from engine.study.edits import Edits
from engine.study.placing import MAX_REFERENCE_COUNT, conform_outlines, match_to_study, place
from engine.study.state import BuildResult, unpack_study

#: Whole curves that a part needs for a model of its own.
MIN_WHOLE_CURVE_COUNT = 3
_PROGRESS_STAGE = "Fitting fragments"


def place_on_fragments(
    study: xr.DataTree, outlines: xr.Dataset, mirror: MirrorOption
) -> xr.Dataset:
    """Run `place`, and match again with the predicted missing arc of each partial closed curve."""
    landmarks = place(study, outlines, mirror=mirror)
    result, edits = unpack_study(study)
    data = conform_outlines(result, outlines)
    fragments = make_curve_set(data)
    if not (fragments.partial & fragments.closed).any():
        return landmarks
    mirrored = landmarks["mirrored"].values
    with track_progress(_PROGRESS_STAGE), limit_blas_threads():
        closed_set = _append_missing_arcs(result, edits, fragments, mirrored)
        positions, _ = match_to_study(result, edits, closed_set, mirrored)
    for specimen, part in np.argwhere(fragments.partial & ~closed_set.partial).tolist():
        # Both polylines start with the fragment's vertices, but their lengths differ.
        last_vertex = fragments.point_count[specimen, part] - 1
        closed_end = closed_set.get_polyline(specimen, part).arc_positions[last_vertex]
        fragment_end = fragments.get_polyline(specimen, part).end_position
        periods, fractions = np.divmod(positions[part][specimen], 1)
        fractions = np.interp(fractions, [0, closed_end, 1], [0, fragment_end, 1])
        positions[part][specimen] = periods + fractions
    landmarks = result.layout.make_landmarks(data, fragments, positions, mirrored)
    if not edits.named_landmarks:
        return landmarks
    placed = BuildResult({"outlines": data, "refined": landmarks}, result.attrs)
    return placed.make_landmarks(Edits(named_landmarks=edits.named_landmarks))


def _append_missing_arcs(
    result: BuildResult, edits: Edits, fragments: CurveSet, mirrored: BoolArray
) -> CurveSet:
    """Return `fragments` with each partial closed curve made whole, where its part has a model."""
    blocks = [fragments.points]
    first_point = fragments.first_point.copy()
    point_count = fragments.point_count.copy()
    partial = fragments.partial.copy()
    is_fragment = fragments.partial & fragments.closed & fragments.has_curve
    for part in np.flatnonzero(is_fragment.any(axis=0)).tolist():
        whole_curves = _sample_whole_curves(result, edits, part)
        if len(whole_curves) < MIN_WHOLE_CURVE_COUNT:
            continue
        fitter = FragmentFitter(whole_curves)
        for specimen in np.flatnonzero(is_fragment[:, part]).tolist():
            vertices = fragments.get_polyline(specimen, part).vertices[None, :-1]
            is_mirrored = mirrored[[specimen]]
            missing_arc = fitter.predict_missing_arc(reflect_points(vertices, is_mirrored)[0])
            missing_arc = reflect_points(missing_arc[None], is_mirrored)[0]
            first_point[specimen, part] = sum(map(len, blocks))
            point_count[specimen, part] += len(missing_arc)
            partial[specimen, part] = False
            blocks.append(np.vstack([vertices[0], missing_arc]))
            update_progress(_PROGRESS_STAGE, specimen / len(fragments))
    return replace(
        fragments,
        points=np.vstack(blocks),
        first_point=first_point,
        point_count=point_count,
        partial=partial,
    )


def _sample_whole_curves(result: BuildResult, edits: Edits, part: int) -> FloatArray:
    """Return corresponding points (curve, point, space) on the study's whole curves of `part`."""
    curve_set = result.make_edited_curve_set(edits)
    is_whole = curve_set.has_curve[:, part] & ~curve_set.partial[:, part]
    rows = np.flatnonzero(is_whole & ~result.get_excluded(edits))
    rows = rows[:: max(ceil_divide(len(rows), MAX_REFERENCE_COUNT), 1)]
    landmark_positions = result.layout.split_positions(result.compute_positions(edits))[part][rows]
    parameters = make_uniform_parameters(MODEL_POINT_COUNT, True)
    directions = np.sign(landmark_positions[:, -1:] - landmark_positions[:, :1])
    warps = np.hstack([landmark_positions, landmark_positions[:, :1] + directions])
    positions = interpolate_periodic(warps, parameters)
    curves = curve_set.select_specimens(rows).interpolate_points(part, positions)
    curves = reflect_points(curves, result.get_mirrored(edits)[rows])
    return curves[~find_missing_points(curves).any(axis=1)]
