"""The default matcher, which compares position, tangent and turning angles."""

from engine.correspondence.features import compute_features
from engine.correspondence.matching.global_search import (
    MatchResult,
    combine_part_costs,
    match_globally,
)
from engine.correspondence.matching.rotation_search import COARSE_SAMPLE_COUNT
from engine.correspondence.matching.soft_dtw import warp_to_template
from engine.correspondence.sampled_curves import SampledCurves
from engine.correspondence.template import make_pair_template
from engine.correspondence.warps import flip_positions, resample_warps

#: How far the pass at full resolution may move a warp, as a fraction of the curve's length.
MAX_DISPLACEMENT = 1 / 8


def match_pairs_by_features(first: SampledCurves, second: SampledCurves) -> MatchResult:
    """Match each shape of `second` to the shape at the same index of `first`."""
    coarse_template = make_pair_template(first.subsample(COARSE_SAMPLE_COUNT))
    coarse_match = match_globally(coarse_template, second.subsample(COARSE_SAMPLE_COUNT))
    warps = resample_warps(coarse_match.warps, first.sample_count)
    second, warps, is_reversed = second.reverse_decreasing(warps)
    template = make_pair_template(first)
    features = compute_features(second)
    warps, part_costs = warp_to_template(template, second, features, warps, MAX_DISPLACEMENT)
    cost = combine_part_costs(template, second, warps, part_costs)
    return MatchResult(flip_positions(warps, is_reversed), cost)
