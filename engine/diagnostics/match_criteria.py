"""The criteria that compare the match of a single closed outline with its alternatives."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from engine.core import BoolArray, FloatArray, IntArray, limit_blas_threads
from engine.correspondence import MatchAssessor, get_match_assessor
from engine.data import get_flags, get_topology
from engine.diagnostics.outlier_criteria import (
    AMBIGUOUS_MATCH_REASON,
    MAX_ADVISORY_SCORE,
    OutlierCriterion,
    find_single_ring,
)

#: Completely observed training shapes that are needed to estimate a template.
MIN_TRAINING_COUNT = 4
#: A match is doubtful when its cost is at least this fraction of the cost from another start.
MIN_START_RATIO = 0.83
#: A match is doubtful when its cost is at least this multiple of the mirror image's.
MIN_REFLECTION_RATIO = 1.3
#: Shape does not determine the match if more than this fraction of the specimens are ambiguous.
MAX_AMBIGUOUS_FRACTION = 0.5


class MatchedRings(NamedTuple):
    """The closed curve of `training_count` training shapes, and then of any new ones."""

    points: FloatArray  # (shape, landmark, 2): in the input pose, reflected where `mirrored`
    landmark_indices: IntArray  # (landmark,): in the study
    is_complete: BoolArray  # (shape,)
    has_pin: BoolArray  # (shape,)
    training_count: int
    assessor: MatchAssessor


class MatchCriteria(NamedTuple):
    """The scores of a match from another start, and of the mirror image."""

    ambiguity: OutlierCriterion
    reflection: OutlierCriterion


def collect_rings(training: xr.Dataset, new: xr.Dataset | None = None) -> MatchedRings | None:
    """Return the curves of a study's landmarks, or None if their matches cannot be assessed."""
    ring = find_single_ring(get_topology(training))
    if ring is None:
        return None
    datasets = [training] if new is None else [training, new]
    points = np.concatenate(
        [data.variables["points"].values.take(ring.indices, axis=1) for data in datasets]
    )
    points[np.concatenate([get_flags(data, "mirrored") for data in datasets]), :, 0] *= -1
    is_complete = ~np.isnan(points.sum(axis=(1, 2)))
    training_count = training.sizes["specimen"]
    population = points[:training_count][is_complete[:training_count]]
    if len(population) < MIN_TRAINING_COUNT:
        return None
    has_pin = np.zeros(len(points), dtype=bool)
    has_pin[:training_count] = training.variables["pinned"].values.any(axis=1)
    assessor = get_match_assessor(population)
    return MatchedRings(points, ring.indices, is_complete, has_pin, training_count, assessor)


def evaluate_matches(rings: MatchedRings, checks_reflection: bool) -> MatchCriteria:
    """Score each completely observed shape by the costs of its alternative matches."""
    table = np.zeros((3, len(rings.points)))
    with limit_blas_threads():
        table[:, rings.is_complete] = rings.assessor.assess_matches(rings.points[rings.is_complete])
    start_ratios, shifts, reflection_ratios = table
    is_reflected = reflection_ratios >= np.maximum(start_ratios, MIN_REFLECTION_RATIO)
    is_reflected &= checks_reflection
    is_ambiguous = (start_ratios >= MIN_START_RATIO) & ~is_reflected
    ambiguity_scores = np.where(is_ambiguous, start_ratios / MIN_START_RATIO, 0)
    ambiguity_scores = cap_common_ambiguity(ambiguity_scores, rings.training_count)
    # A pin is the user's choice between the starts.
    ambiguity_scores[rings.has_pin] = 0

    def describe_ambiguity(row: int) -> str:
        comparison = "better" if start_ratios[row] > 1 else "nearly as well"
        return (
            f"{AMBIGUOUS_MATCH_REASON} (it fits {comparison} when started "
            f"{shifts[row]:.0%} further round)"
        )

    def describe_reflection(row: int) -> str:
        return f"possibly flipped (its mirror image fits {reflection_ratios[row]:.1f}× better)"

    reflection_scores = reflection_ratios / MIN_REFLECTION_RATIO
    return MatchCriteria(
        OutlierCriterion(ambiguity_scores, describe_ambiguity),
        OutlierCriterion(np.where(is_reflected, reflection_scores, 0), describe_reflection),
    )


def cap_common_ambiguity(scores: FloatArray, training_count: int) -> FloatArray:
    """Make `scores` advisory if most training shapes have one, since `build` then warns once."""
    is_common = (scores[:training_count] > 0).mean() > MAX_AMBIGUOUS_FRACTION
    return np.minimum(scores, MAX_ADVISORY_SCORE) if is_common else scores
