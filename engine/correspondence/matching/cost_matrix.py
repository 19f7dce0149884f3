"""One match with its cost matrices, for display: each sample of one shape against the other's."""

import numpy as np

from engine.core import FloatArray
from engine.correspondence.features import compute_features
from engine.correspondence.matching.dtw import CurveMatcher
from engine.correspondence.matching.global_search import MatchResult
from engine.correspondence.matching.multipart import match_parts, stack_matches
from engine.correspondence.matching.pairs import match_pairs_by_features
from engine.correspondence.sampled_curves import SampledCurves
from engine.correspondence.template import align_features, make_pair_template
from engine.correspondence.warps import find_decreasing, reverse_samples


def match_with_cost_matrices(
    curve_matcher: CurveMatcher | None, first: SampledCurves, second: SampledCurves
) -> tuple[MatchResult, dict[int, FloatArray]]:
    """Match one shape to another, and return each part's costs (first's sample, second's sample).

    None selects the default matcher. A matcher with no cost matrix of its own gets the squared
    distances between the aligned shapes.
    """
    if curve_matcher is None:
        match = match_pairs_by_features(first, second)
        return match, dict(enumerate(_compute_feature_costs(first, second, match.warps)))
    shape_match = match_parts(curve_matcher, first, second)
    match = stack_matches([shape_match], first)
    aligned = second.remove_pose(second.apply_warps(match.warps).estimate_pose(first))
    squared_distances = np.abs(first.points[0, :, :, None] - aligned.points[0, :, None]) ** 2
    return match, {
        part: squared_distances[part] if cost_matrix is None else cost_matrix
        for part, (_, _, cost_matrix) in shape_match.parts.items()
    }


def _compute_feature_costs(
    first: SampledCurves, second: SampledCurves, warps: FloatArray
) -> FloatArray:
    """Return the weighted squared differences of the features, at the pose that `warps` give."""
    template = make_pair_template(first)
    matched = second.apply_warps(warps)
    is_reversed = find_decreasing(warps)
    features = compute_features(second.reverse_curves(is_reversed))
    features = align_features(features, matched, first, matched.estimate_pose(first))
    differences = template.mean[0, ..., None] - features[0, :, :, None]
    costs = (template.weights[0, ..., None] * differences**2).sum(axis=1)
    return reverse_samples(costs, is_reversed.T)
