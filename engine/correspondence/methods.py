"""The registry of methods, matchers and refinements: what each option value of `build` runs."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple, get_args

from engine.core import InputError, check_choice, check_limit, format_names
from engine.correspondence.curves import CurveSet
from engine.correspondence.hill_taylor_tree import MAX_ALL_PAIRS_SPECIMENS, build_hill_taylor_tree
from engine.correspondence.matching.curvature import match_by_curvature
from engine.correspondence.matching.curve_modes import (
    compute_proximity_modes,
    compute_vibration_modes,
)
from engine.correspondence.matching.custom import Matcher, adapt_custom_matcher
from engine.correspondence.matching.dtw import CurveMatcher, load_dtw_kernels
from engine.correspondence.matching.global_search import PairMatcher
from engine.correspondence.matching.modal import make_modal_matcher
from engine.correspondence.matching.multipart import match_pairs_by_curve
from engine.correspondence.matching.pairs import match_pairs_by_features
from engine.correspondence.merge_tree import MergeTree
from engine.correspondence.refinement.equal_spacing import refine_from_equal_spacing
from engine.correspondence.refinement.from_landmarks import refine_positions_iteratively
from engine.correspondence.refinement.interface import PositionRefinement, WarpRefinement
from engine.correspondence.refinement.iterative import refine_warps_iteratively
from engine.correspondence.refinement.simplex import (
    refine_positions_by_simplex,
    refine_warps_by_simplex,
)
from engine.correspondence.sampled_curves import SampledCurves
from engine.correspondence.similarity_tree import build_similarity_tree

MethodName = Literal["auto", "hill-taylor", "equal-spacing"]
MatcherName = Literal["auto", "curvature", "shapiro-brady", "sclaroff-pentland"]
RefinementName = Literal["auto", "simplex", "none"]


class MethodEntry(NamedTuple):
    """A tree, and the matcher and refinement that it has by default."""

    build_tree: Callable[[SampledCurves, PairMatcher], MergeTree]
    matcher: MatcherName
    refinement: RefinementName
    matches_all_pairs: bool = False
    starts_from_equal_spacing: bool = False


class MatcherEntry(NamedTuple):
    """A matcher of single curves. The default matcher has none, since it takes whole shapes."""

    make_curve_matcher: Callable[[], CurveMatcher] | None
    accepts_partial_curves: bool = True


class RefinementEntry(NamedTuple):
    """A refinement, from the warps of a tree and from given landmarks."""

    refine_warps: WarpRefinement
    refine_positions: PositionRefinement | None


class CorrespondenceMethod(NamedTuple):
    """The two stages that the options of one build select."""

    build_tree: Callable[[SampledCurves], MergeTree]
    refine_warps: WarpRefinement


METHODS: dict[MethodName, MethodEntry] = {
    "auto": MethodEntry(build_similarity_tree, "auto", "auto"),
    "hill-taylor": MethodEntry(
        build_hill_taylor_tree, "curvature", "simplex", matches_all_pairs=True
    ),
    "equal-spacing": MethodEntry(
        build_similarity_tree, "auto", "none", starts_from_equal_spacing=True
    ),
}
MATCHERS: dict[MatcherName, MatcherEntry] = {
    "auto": MatcherEntry(None),
    "curvature": MatcherEntry(lambda: match_by_curvature),
    "shapiro-brady": MatcherEntry(
        partial(make_modal_matcher, compute_proximity_modes), accepts_partial_curves=False
    ),
    "sclaroff-pentland": MatcherEntry(
        partial(make_modal_matcher, compute_vibration_modes), accepts_partial_curves=False
    ),
}
REFINEMENTS: dict[RefinementName, RefinementEntry] = {
    "auto": RefinementEntry(refine_warps_iteratively, refine_positions_iteratively),
    "simplex": RefinementEntry(refine_warps_by_simplex, refine_positions_by_simplex),
    "none": RefinementEntry(lambda _: iter(()), None),
}


def select_method(
    method: MethodName,
    matcher: MatcherName | Matcher | None,
    refinement: RefinementName | None,
    curve_set: CurveSet,
) -> CorrespondenceMethod:
    """Return the stages that the options name, or raise if they do not apply to `curve_set`."""
    check_choice("method", method, get_args(MethodName))
    entry = METHODS[method]
    matcher = entry.matcher if matcher is None else matcher
    refine_warps = get_refinement(
        entry.refinement if refinement is None else refinement
    ).refine_warps
    check_matcher(matcher, curve_set)
    if entry.matches_all_pairs:
        check_all_pairs_limit(curve_set)
    if entry.starts_from_equal_spacing:
        refine_warps = partial(refine_from_equal_spacing, refine_warps)

    def build_tree(leaves: SampledCurves) -> MergeTree:
        return entry.build_tree(leaves, make_pair_matcher(matcher))

    return CorrespondenceMethod(build_tree, refine_warps)


def get_refinement(refinement: RefinementName) -> RefinementEntry:
    """Return the entry of `refinement`, or raise if there is none."""
    check_choice("refinement", refinement, get_args(RefinementName))
    return REFINEMENTS[refinement]


def make_curve_matcher(matcher: MatcherName | Matcher) -> CurveMatcher | None:
    """Return `matcher` as a matcher of single curves, or None for the default matcher."""
    if callable(matcher):
        return adapt_custom_matcher(matcher)
    factory = MATCHERS[matcher].make_curve_matcher
    if factory is None:
        return None
    load_dtw_kernels()
    return factory()


def make_pair_matcher(matcher: MatcherName | Matcher) -> PairMatcher:
    """Return `matcher` as a matcher of whole shapes."""
    curve_matcher = make_curve_matcher(matcher)
    if curve_matcher is None:
        return match_pairs_by_features
    return partial(match_pairs_by_curve, curve_matcher)


def check_all_pairs_limit(curve_set: CurveSet) -> None:
    """Raise `InputError` if `curve_set` has too many specimens to match every pair."""
    check_limit(
        len(curve_set),
        MAX_ALL_PAIRS_SPECIMENS,
        "specimens to match in all pairs, as Hill and Taylor do",
        'Use method="auto", whose time is linear in their number, or pass fewer.',
    )


def check_matcher(matcher: MatcherName | Matcher, curve_set: CurveSet) -> None:
    """Raise `InputError` if `matcher` is unknown, or does not accept the parts of `curve_set`."""
    hint = 'Use matcher="auto" or "curvature", which accept any parts.'
    names = get_args(MatcherName)
    if callable(matcher):
        if curve_set.closed.tolist() != [True] or curve_set.partial.any():
            raise InputError(
                "A matcher function needs one whole, closed outline for each specimen, but these "
                f"have several curves, none, or one that is open or partial. {hint}"
            )
    elif not isinstance(matcher, str) or matcher not in names:
        raise InputError(
            f"matcher={matcher!r} is not known. Choose from {format_names(names)}, "
            "or pass a function."
        )
    elif curve_set.partial.any() and not MATCHERS[matcher].accepts_partial_curves:
        raise InputError(
            f"matcher={matcher!r} cannot match a partial curve, since its modes are defined on "
            f"the whole curve. {hint}"
        )
