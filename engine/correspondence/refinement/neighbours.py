"""Rescoring the worst-fitting specimens against their nearest neighbours.

A shape that is far from the mean may fit it about equally well in two ways. The few specimens that
it resembles discriminate better, so the alternatives are matched to those too.
"""

from typing import NamedTuple

import numpy as np

from engine.core import BoolArray, ComplexArray, FloatArray, IntArray, ceil_divide, map_chunks
from engine.correspondence.matching.global_search import (
    MatchResult,
    find_group_minima,
    refine_candidates,
    refine_match,
)
from engine.correspondence.matching.rotation_search import ROTATION_COUNT, search_rotations
from engine.correspondence.sampled_curves import SampledCurves, normalise_rows
from engine.correspondence.template import Template, make_pair_template
from engine.correspondence.warps import (
    compute_cyclic_distance,
    interpolate_periodic,
    invert_warps,
    make_identity_warp,
)

#: A specimen is rescored if its cost exceeds this multiple of the median.
MIN_RESCORED_COST_RATIO = 1.2
#: Its alternative matches start from every so many rotations of the search.
ROTATION_STRIDE = 3
#: An alternative costs less than this multiple of the specimen's best match.
MAX_ALTERNATIVE_COST_RATIO = 1.35
#: An alternative differs from the current warp by more than this fraction of a curve, on average.
MIN_ALTERNATIVE_DISTANCE = 0.05
#: Alternatives that are rescored for each specimen.
MAX_ALTERNATIVE_COUNT = 3
#: Specimens searched for nearest neighbours.
MAX_REFERENCE_COUNT = 64
#: Neighbours matched to each candidate warp.
NEIGHBOUR_COUNT = 8
#: Lowest neighbour costs averaged for each candidate.
AVERAGED_COST_COUNT = 2
#: Specimens in one chunk of parallel work.
CHUNK_SIZE = 32


class MatchedCurves(NamedTuple):
    """Shapes, with the warps that match them to a template and the cost of each match."""

    curves: SampledCurves
    warps: FloatArray
    cost: FloatArray


def rescore_with_neighbours(
    template: Template, matched: MatchedCurves, is_free: BoolArray, population: MatchedCurves
) -> tuple[IntArray, FloatArray]:
    """Return the indices of the shapes of `matched` that should change, and their new warps.

    Only shapes that are `is_free` may change. `population` gives the neighbours, and may be
    `matched` itself.
    """
    min_cost = MIN_RESCORED_COST_RATIO * np.median(population.cost) + 1e-9
    rescored = np.flatnonzero(is_free & (matched.cost > min_cost))
    no_changes = (rescored[:0], matched.warps[:0])

    def rescore_chunk(chunk: slice) -> tuple[IntArray, FloatArray]:
        owners, alternatives = _find_alternatives(template, matched, rescored[chunk])
        if len(owners) == 0:
            return no_changes
        current = np.unique(owners)
        owners = np.concatenate([current, owners])
        warps = np.concatenate([matched.warps[current], alternatives.warps])
        costs = np.concatenate([matched.cost[current], alternatives.cost])
        self_indices = owners if population is matched else np.full(len(owners), -1)
        costs *= _compute_neighbour_costs(population, matched.curves[owners], warps, self_indices)
        best = find_group_minima(owners, costs)
        best = best[best >= len(current)]
        return owners[best], warps[best]

    changes = [no_changes, *map_chunks(rescore_chunk, len(rescored), CHUNK_SIZE)]
    indices, warps = zip(*changes, strict=True)
    return np.concatenate(indices), np.concatenate(warps)


def _find_alternatives(
    template: Template, matched: MatchedCurves, indices: IntArray
) -> tuple[IntArray, MatchResult]:
    """Return the alternative matches of the shapes at `indices`, and the shape index of each."""
    curves = matched.curves[indices]
    grid = np.mgrid[: len(indices), :ROTATION_COUNT:ROTATION_STRIDE]
    shape_indices, rotation_indices = grid.reshape(2, -1)
    search = search_rotations(template, curves)
    candidates = refine_candidates(template, curves, search, shape_indices, rotation_indices)
    owners = indices[shape_indices]
    distances = np.abs(candidates.warps - matched.warps[owners])
    distances = np.where(curves.closed[:, None], compute_cyclic_distance(distances), distances)
    part_distances = distances.mean(axis=2) * curves.has_curve[shape_indices]
    is_distinct = part_distances.max(axis=1) > MIN_ALTERNATIVE_DISTANCE
    costs = np.where(is_distinct, candidates.cost, np.inf).reshape(len(indices), -1)
    best_costs = np.minimum(matched.cost[indices], costs.min(axis=1))
    thresholds = np.minimum(
        MAX_ALTERNATIVE_COST_RATIO * best_costs, np.sort(costs, axis=1)[:, MAX_ALTERNATIVE_COUNT]
    )
    is_kept = (costs < thresholds[:, None]).ravel()
    return owners[is_kept], MatchResult(candidates.warps[is_kept], candidates.cost[is_kept])


def _compute_neighbour_costs(
    population: MatchedCurves,
    curves: SampledCurves,
    candidate_warps: FloatArray,
    self_indices: IntArray,
) -> FloatArray:
    """Return the cost of matching `curves`, from `candidate_warps`, to their nearest neighbours.

    `self_indices` is each shape's index in `population`, which is excluded, or else -1.
    """
    population_size = len(population.curves)
    references = np.arange(0, population_size, ceil_divide(population_size, MAX_REFERENCE_COUNT))
    reference_curves = population.curves[references].apply_warps(population.warps[references])
    descriptors = _describe_steps(curves.apply_warps(candidate_warps))
    similarity = np.abs(descriptors.conj() @ _describe_steps(reference_curves).T)
    similarity[self_indices[:, None] == references] = -1
    neighbour_count = min(NEIGHBOUR_COUNT, len(references) - 1)
    neighbours = references[np.argsort(-similarity, axis=1, kind="stable")[:, :neighbour_count]]

    candidate_index = np.repeat(np.arange(len(candidate_warps)), neighbour_count)
    neighbour_index = neighbours.ravel()
    neighbour_warps = population.warps[neighbour_index]
    identity = np.broadcast_to(make_identity_warp(curves.sample_count), neighbour_warps.shape)
    # Compose neighbour -> template with template -> candidate.
    initial_warps = interpolate_periodic(
        candidate_warps[candidate_index], invert_warps(neighbour_warps, identity)
    )
    template = make_pair_template(population.curves[neighbour_index])
    costs = refine_match(template, curves[candidate_index], initial_warps).cost
    lowest_costs = np.sort(costs.reshape(neighbours.shape), axis=1)[:, :AVERAGED_COST_COUNT]
    return lowest_costs.mean(axis=1)


def _describe_steps(curves: SampledCurves) -> ComplexArray:
    """Return the steps between samples, as one unit vector for each shape."""
    steps = np.diff(curves.points) * curves.observed[..., 1:]
    return normalise_rows(steps.reshape(len(curves), -1))
