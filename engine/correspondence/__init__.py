"""Corresponding landmarks on planar curves."""

from engine.correspondence.constraints import PinOrderError, PointConstraints
from engine.correspondence.curves import CurveSet
from engine.correspondence.flat_tree import FlatTree, flatten_tree, unflatten_tree
from engine.correspondence.fragment_fitting import MODEL_POINT_COUNT, FragmentFitter
from engine.correspondence.hill_taylor_tree import compute_pair_costs
from engine.correspondence.landmark_positions import LandmarkPositions
from engine.correspondence.match_assessment import MatchAssessor, get_match_assessor
from engine.correspondence.matching.cost_matrix import match_with_cost_matrices
from engine.correspondence.matching.custom import Matcher
from engine.correspondence.merge_tree import TREE_SAMPLE_COUNT, MergeTree
from engine.correspondence.methods import (
    METHODS,
    CorrespondenceMethod,
    MatcherName,
    MethodName,
    RefinementName,
    check_all_pairs_limit,
    check_matcher,
    get_refinement,
    make_curve_matcher,
    make_pair_matcher,
    select_method,
)
from engine.correspondence.pipeline import CorrespondencePipeline
from engine.correspondence.reference_matching import match_to_reference
from engine.correspondence.refinement.from_landmarks import refine_input_positions
from engine.correspondence.reflection import find_mirrored
from engine.correspondence.resampling import (
    ResampledSpecimens,
    compute_canonical_order,
    resample_curves,
)
from engine.correspondence.sampled_curves import SampledCurves
from engine.correspondence.warps import (
    compute_cyclic_distance,
    deform_positions,
    interpolate_periodic,
    make_identity_warp,
    make_uniform_parameters,
)

__all__ = [
    "METHODS",
    "MODEL_POINT_COUNT",
    "TREE_SAMPLE_COUNT",
    "CorrespondenceMethod",
    "CorrespondencePipeline",
    "CurveSet",
    "FlatTree",
    "FragmentFitter",
    "LandmarkPositions",
    "MatchAssessor",
    "Matcher",
    "MatcherName",
    "MergeTree",
    "MethodName",
    "PinOrderError",
    "PointConstraints",
    "RefinementName",
    "ResampledSpecimens",
    "SampledCurves",
    "check_all_pairs_limit",
    "check_matcher",
    "compute_canonical_order",
    "compute_cyclic_distance",
    "compute_pair_costs",
    "deform_positions",
    "find_mirrored",
    "flatten_tree",
    "get_match_assessor",
    "get_refinement",
    "interpolate_periodic",
    "make_curve_matcher",
    "make_identity_warp",
    "make_pair_matcher",
    "make_uniform_parameters",
    "match_to_reference",
    "match_with_cost_matrices",
    "refine_input_positions",
    "resample_curves",
    "select_method",
    "unflatten_tree",
]
