"""Matching whole shapes with a matcher of single curves. All parts share one rotation."""

from typing import NamedTuple

import numpy as np

from engine.core import BoolArray, ComplexArray, FloatArray
from engine.correspondence.matching.dtw import (
    CurveMatch,
    CurveMatcher,
    MatchCandidates,
    SingleCurve,
    find_local_minima,
    select_best_match,
)
from engine.correspondence.matching.global_search import MatchResult
from engine.correspondence.sampled_curves import (
    FIXED_LANDMARK_WEIGHT,
    SampledCurves,
    compute_centre_and_radius,
)
from engine.correspondence.warps import make_identity_warp
from engine.geometry import normalise_complex

#: Evenly spaced rotations of the whole shape that are searched.
ROTATION_COUNT = 256
#: Cost of a squared distance, on shapes of radius 1, between the centres of corresponding parts,
#: or between the unit vectors of a part's rotation and the whole shape's.
POSE_WEIGHT = 1.0


class ShapeMatch(NamedTuple):
    """The match of each part that two shapes share, and the total cost."""

    parts: dict[int, CurveMatch]
    cost: float


def match_pairs_by_curve(
    matcher: CurveMatcher, first: SampledCurves, second: SampledCurves
) -> MatchResult:
    """Match each shape of `second` to the shape at the same index of `first`."""
    matches = [
        match_parts(matcher, first[index : index + 1], second[index : index + 1])
        for index in range(len(first))
    ]
    return stack_matches(matches, first)


def stack_matches(matches: list[ShapeMatch], curves: SampledCurves) -> MatchResult:
    """Stack one match for each shape of `curves`. An unmatched part gets the identity warp."""
    warps = np.broadcast_to(make_identity_warp(curves.sample_count), curves.points.shape).copy()
    for index, shape_match in enumerate(matches):
        for part, curve_match in shape_match.parts.items():
            warps[index, part] = curve_match.warp
    return MatchResult(warps, np.array([shape_match.cost for shape_match in matches]))


def match_parts(matcher: CurveMatcher, first: SampledCurves, second: SampledCurves) -> ShapeMatch:
    """Match one shape to another. If they share nothing, the cost is infinite."""
    parts = np.flatnonzero(first.has_curve[0] & second.has_curve[0]).tolist()
    shares_fixed = first.has_fixed_landmark[0] & second.has_fixed_landmark[0]
    if not parts and not shares_fixed.any():
        return ShapeMatch({}, np.inf)
    curve_pairs = [(_get_curve(first, part), _get_curve(second, part)) for part in parts]
    candidates = [_match_both_directions(matcher, *pair) for pair in curve_pairs]
    if len(parts) == 1 and not shares_fixed.any():
        match = select_best_match(candidates[0])
        return ShapeMatch({parts[0]: match}, match.cost)

    first_layout, second_layout, weights = _compute_layouts(first, second, parts, shares_fixed)
    part_weights = weights[: len(parts)]
    part_rotations = [
        _estimate_rotations(*pair, part_candidates.warps)
        for pair, part_candidates in zip(curve_pairs, candidates, strict=True)
    ]
    # The grid of rotations is tied to the shapes, so that their input poses do not matter.
    if parts:
        base_rotation = part_rotations[0][find_local_minima(candidates[0].cost, 1)[0]]
    else:
        base_rotation = normalise_complex(np.asarray(np.vdot(first_layout, second_layout)))
    angles = 2 * np.pi * np.arange(ROTATION_COUNT) / ROTATION_COUNT
    rotations = base_rotation * np.exp(1j * angles)[:, None]
    layout_costs = POSE_WEIGHT * np.abs(first_layout * rotations - second_layout) ** 2 @ weights
    part_costs = [  # for each part, (rotation, candidate)
        part_candidates.cost + POSE_WEIGHT * np.abs(part_rotation - rotations) ** 2
        for part_candidates, part_rotation in zip(candidates, part_rotations, strict=True)
    ]
    total_costs = layout_costs + sum(
        weight * costs.min(axis=1) for weight, costs in zip(part_weights, part_costs, strict=True)
    )

    def finish_rotation(rotation: int) -> ShapeMatch:
        matches = {
            part: part_candidates.finish_candidate(find_local_minima(costs[rotation], 1)[0])
            for part, part_candidates, costs in zip(parts, candidates, part_costs, strict=True)
        }
        cost = layout_costs[rotation] + part_weights @ [match.cost for match in matches.values()]
        return ShapeMatch(matches, float(cost))

    finish_count = max((entry.finish_count for entry in candidates), default=1)
    best_rotations = find_local_minima(total_costs, finish_count)
    return min(map(finish_rotation, best_rotations), key=lambda match: match.cost)


def _get_curve(shape: SampledCurves, part: int) -> SingleCurve:
    return SingleCurve(shape.points[0, part], shape.observed[0, part], bool(shape.closed[part]))


def _compute_layouts(
    first: SampledCurves, second: SampledCurves, parts: list[int], shares_fixed: BoolArray
) -> tuple[ComplexArray, ComplexArray, FloatArray]:
    """Return the centred part centres and fixed landmarks of both shapes, and their weights."""
    lengths = (first.lengths + second.lengths)[0, parts] / 2
    weights = np.concatenate([lengths, np.full(shares_fixed.sum(), FIXED_LANDMARK_WEIGHT)])
    weights /= weights.sum()

    def centre_layout(shape: SampledCurves) -> ComplexArray:
        centres = shape.points[0, parts].mean(axis=1)
        points = np.concatenate([centres, shape.fixed_landmarks[0, shares_fixed]])
        return points - compute_centre_and_radius(points, weights)[0]

    return centre_layout(first), centre_layout(second), weights


def _match_both_directions(
    matcher: CurveMatcher, first: SingleCurve, second: SingleCurve
) -> MatchCandidates:
    """Return the candidates of `matcher`: one for each direction, if the curves are open."""
    forward = matcher(first, second)
    if first.closed:
        return forward
    backward = matcher(first, SingleCurve(second.points[::-1], second.observed[::-1], False))

    def finish_candidate(direction: int) -> CurveMatch:
        if direction == 0:
            return select_best_match(forward)
        warp, cost, cost_matrix = select_best_match(backward)
        return CurveMatch(1 - warp, cost, None if cost_matrix is None else cost_matrix[:, ::-1])

    warps = np.concatenate([forward.warps, 1 - backward.warps])
    costs = np.concatenate([forward.cost, backward.cost])
    return MatchCandidates(warps, costs, finish_candidate, forward.finish_count)


def _estimate_rotations(first: SingleCurve, second: SingleCurve, warps: FloatArray) -> ComplexArray:
    """Return the rotation from `first` to `second` that each of `warps` implies."""
    step_count = len(second.points) - 1
    samples = np.floor(warps * step_count + 0.75).astype(int)
    matched = second.points[samples % step_count if second.closed else samples]
    return normalise_complex(matched @ (first.points - first.points.mean()).conj())
