"""The tree of Hill and Taylor's section 3: the shape with the worst best match is paired first."""

from dataclasses import replace

import numpy as np

from engine.core import FloatArray, IntArray, map_chunks
from engine.correspondence.matching.global_search import (
    MatchResult,
    PairMatcher,
    concatenate_matches,
)
from engine.correspondence.merge_tree import CHUNK_SIZE, MergeTree, build_merge_tree
from engine.correspondence.sampled_curves import SampledCurves

#: The most specimens for which every pair is matched.
MAX_ALL_PAIRS_SPECIMENS = 300


def build_hill_taylor_tree(leaves: SampledCurves, match_pairs: PairMatcher) -> MergeTree:
    """Build the tree, and take its warps from matching each parent to its children."""

    def choose_pairs(curves: SampledCurves) -> IntArray:
        return choose_worst_matched_first(compute_pair_costs(curves, match_pairs))

    tree = build_merge_tree(leaves, match_pairs, choose_pairs, weighted=False)
    parents = np.flatnonzero(tree.level > 0)
    edges = np.stack([np.repeat(parents, 2), tree.children[parents].ravel()], axis=1)

    def match_edges(chunk: slice) -> MatchResult:
        return _match_indexed_pairs(tree.curves, edges[chunk], match_pairs)

    matches = map_chunks(match_edges, len(edges), CHUNK_SIZE, "Matching parents to children")
    warps = tree.warps.copy()
    warps[parents] = concatenate_matches(matches).warps.reshape(warps[parents].shape)
    return replace(tree, warps=warps)


def compute_pair_costs(curves: SampledCurves, match_pairs: PairMatcher) -> FloatArray:
    """Return the symmetric matrix of matching costs (step 1). Each pair is matched once."""
    pairs = np.transpose(np.triu_indices(len(curves), 1))

    def compute_costs(chunk: slice) -> FloatArray:
        return _match_indexed_pairs(curves, pairs[chunk], match_pairs).cost

    costs = np.zeros((len(curves), len(curves)))
    costs[*pairs.T] = np.concatenate(
        map_chunks(compute_costs, len(pairs), CHUNK_SIZE, "Matching every pair")
    )
    return costs + costs.T


def choose_worst_matched_first(costs: FloatArray) -> IntArray:
    """Pair the shape whose best partner is worst, remove both, and repeat (steps 2 and 3).

    Returns (pair, 2). An odd shape stays unpaired, as does one that shares no part with the rest.
    """
    costs = np.where(np.eye(len(costs), dtype=bool), np.inf, costs)
    pairs = []
    while np.isfinite(best_costs := costs.min(axis=1)).any():
        worst_matched = np.where(np.isfinite(best_costs), best_costs, -np.inf).argmax()
        pair = [worst_matched, costs[worst_matched].argmin()]
        pairs.append(pair)
        costs[pair, :] = np.inf
        costs[:, pair] = np.inf
    return np.array(pairs)


def _match_indexed_pairs(
    curves: SampledCurves, pairs: IntArray, match_pairs: PairMatcher
) -> MatchResult:
    """Match the `pairs` (pair, 2) of `curves`. A pair that shares nothing has infinite cost."""
    first, second = pairs.T
    match = match_pairs(curves[first], curves[second])
    has_data = np.concatenate([curves.has_curve, curves.has_fixed_landmark], axis=1)
    is_comparable = (has_data[first] & has_data[second]).any(axis=1)
    return MatchResult(match.warps, np.where(is_comparable, match.cost, np.inf))
