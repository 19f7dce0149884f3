"""Refining landmarks that were not projected down a tree, and may be spaced in any way."""

from dataclasses import replace

import numpy as np

from engine.core import FloatArray
from engine.correspondence.constraints import PointConstraints
from engine.correspondence.refinement.interface import PositionRefinement, RefinementInput
from engine.correspondence.refinement.iterative import refine_warps_iteratively
from engine.correspondence.resampling import ResampledSpecimens, compute_canonical_order
from engine.correspondence.sampled_curves import SampledCurves
from engine.correspondence.warps import (
    append_period,
    find_decreasing,
    interpolate_periodic,
    make_identity_warp,
    make_uniform_parameters,
)
from engine.geometry import align_planar_shapes, compute_mean_shape


def refine_input_positions(
    specimens: ResampledSpecimens,
    arc_positions: list[FloatArray],
    refine_positions: PositionRefinement,
) -> list[FloatArray]:
    """Refine the unwrapped `arc_positions` (specimen, landmark) on each part's input polylines."""
    order = compute_canonical_order(specimens.curves)
    specimens = specimens[order]
    arc_positions = [positions[order] for positions in arc_positions]
    closed = specimens.curves.closed
    is_decreasing = np.stack([find_decreasing(positions) for positions in arc_positions], axis=1)
    is_reversed = is_decreasing != find_decreasing(specimens.arc_positions)
    # Closed curves stay anticlockwise, so on those the landmarks are reversed instead.
    specimens = specimens.reverse_curves(is_reversed & ~closed)
    reverse_landmarks = (is_reversed & specimens.curves.has_curve).any(axis=0) & closed
    directions = np.where(reverse_landmarks, -1, 1).tolist()
    sampled_positions = []
    for part, is_closed in enumerate(closed.tolist()):
        positions = specimens.to_sampled_positions(part, arc_positions[part])
        positions = positions[:, :: directions[part]]
        uniform = make_uniform_parameters(positions.shape[1], is_closed)
        positions = np.where(np.isnan(positions), uniform, positions)
        sampled_positions.append(positions - np.floor(positions[:, :1]) if is_closed else positions)
    refined = refine_positions(specimens.curves, sampled_positions)
    inverse_order = np.argsort(order)
    return [
        specimens.to_input_positions(part, positions)[inverse_order, :: directions[part]]
        for part, positions in enumerate(refined)
    ]


def refine_positions_iteratively(
    curves: SampledCurves, positions: list[FloatArray]
) -> list[FloatArray]:
    """Run the default refinement, and give each landmark its median template parameter."""
    counts = [part_positions.shape[1] for part_positions in positions]
    initial_warps = [_interpolate_warps(curves, part, row) for part, row in enumerate(positions)]
    warps = np.stack(initial_warps, axis=1)
    mean_shape = _compute_procrustes_mean(curves.apply_warps(warps))
    no_constraints = PointConstraints.make_empty(len(curves))
    start = RefinementInput(curves, warps, mean_shape, no_constraints, counts)
    *_, refined = refine_warps_iteratively(start)
    parts = np.repeat(np.arange(len(counts)), counts)
    is_reversed = np.stack([find_decreasing(part_warps) for part_warps in refined], axis=1)
    is_usable = (curves.has_curve & ~is_reversed)[:, parts]
    estimates = np.where(is_usable, np.concatenate(positions, axis=1), np.nan)
    landmarks = PointConstraints.from_estimates(parts, estimates)
    parameters = landmarks.estimate_template_parameters(refined, curves.closed)
    return [
        interpolate_periodic(part_warps, parameters[parts == part])
        for part, part_warps in enumerate(refined)
    ]


def _interpolate_warps(curves: SampledCurves, part: int, positions: FloatArray) -> FloatArray:
    """Return warps through `positions`, whose samples are evenly spaced on average."""
    if curves.closed[part]:
        knots = append_period(positions)
    else:
        knots = np.pad(positions, ((0, 0), (1, 1)), constant_values=((0, 0), (0, 1)))
    mean = knots[curves.has_curve[:, part]].mean(axis=0)
    grid = make_identity_warp(curves.sample_count)
    return interpolate_periodic(
        knots, np.interp(grid, mean - mean[0], make_identity_warp(len(mean)))
    )


def _compute_procrustes_mean(matched: SampledCurves) -> SampledCurves:
    observed_points = np.where(matched.stack_observed(), matched.stack_points(), np.nan)
    aligned, _ = align_planar_shapes(observed_points)
    points, fixed = np.split(compute_mean_shape(aligned)[None], [matched.points[0].size], axis=1)
    points = points.reshape(matched.points[:1].shape)
    observed = 1.0 - np.isnan(points)
    mean = replace(matched, points=np.nan_to_num(points), observed=observed, fixed_landmarks=fixed)
    return mean.standardise_pose()
