"""Matching two curves by their modes, whose signs and order have to be aligned first.

Aligning the modes needs a match, and the match comes from the modes. So each start point, with even
spacing, is an initial match, and the best few are improved by alternating the two steps.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from engine.core import ComplexArray, FloatArray
from engine.correspondence.matching.curve_modes import MODE_COUNT, CurveModes
from engine.correspondence.matching.dtw import (
    CurveMatch,
    CurveMatcher,
    MatchCandidates,
    SingleCurve,
    find_warping_paths,
    select_best_match,
)
from engine.correspondence.warps import interpolate_periodic, make_identity_warp

#: The weight of each mode. The first few describe the whole shape, and count most.
MODE_WEIGHTS = np.arange(1, MODE_COUNT + 1) ** -0.5
MODE_WEIGHTS /= MODE_WEIGHTS.sum()
#: Modes may swap or mix within about this many mean intervals between log eigenvalues.
MIXING_WIDTH = 2.0
#: Cost of a step along one curve alone, where a mode has mean square 1.
WARP_PENALTY = 0.15
#: Initial matches that are improved.
CANDIDATE_COUNT = 4
#: Alternations of aligning the modes and matching, for each of those.
ITERATION_COUNT = 2
#: Curves whose modes are cached, since a tree matches each to many others.
MODE_CACHE_SIZE = 1024


def make_modal_matcher(compute_modes: Callable[[ComplexArray, bool], CurveModes]) -> CurveMatcher:
    """Return a matcher that describes each sample by its entries in the modes of its curve."""

    @lru_cache(MODE_CACHE_SIZE)
    def get_modes(points: bytes, closed: bool) -> CurveModes:
        return compute_modes(np.frombuffer(points, dtype=complex), closed)

    def match_curves(first: SingleCurve, second: SingleCurve) -> MatchCandidates:
        first_modes = get_modes(first.points.tobytes(), first.closed)
        second_modes = get_modes(second.points.tobytes(), second.closed)
        correlations = _correlate_modes(first_modes, second_modes, first.closed)
        correlations = correlations * _compute_mode_affinity(first_modes, second_modes)
        costs = 1 - (correlations**2).sum(axis=2) @ MODE_WEIGHTS
        starts = np.arange(len(costs)) / len(costs)
        warps = starts[:, None] + make_identity_warp(len(first.points))

        def finish_candidate(start: int) -> CurveMatch:
            warp = warps[start]
            for _ in range(ITERATION_COUNT):
                cost_matrix = _compute_association_matrix(
                    first_modes.vectors[..., :MODE_COUNT],
                    align_modes(first_modes, second_modes, warp),
                )
                candidates = find_warping_paths(cost_matrix, first, second, WARP_PENALTY)
                match = select_best_match(candidates)
                warp = match.warp
            return match

        return MatchCandidates(warps, costs, finish_candidate, CANDIDATE_COUNT)

    return match_curves


def align_modes(first: CurveModes, second: CurveModes, warp: FloatArray) -> FloatArray:
    """Return the modes of `second` with the signs and order of `first`, given a rough `warp`.

    One orthogonal matrix does both, and also undoes the mixing of modes of equal eigenvalue.
    """
    matched = interpolate_periodic(second.vectors.transpose(1, 2, 0), warp)
    correlations = np.tensordot(first.vectors[..., :MODE_COUNT], matched, ((0, 1), (2, 0)))
    correlations /= len(warp)
    weighted = correlations * _compute_mode_affinity(first, second) * MODE_WEIGHTS[:, None]
    left, singular_values, right = np.linalg.svd(weighted, full_matrices=False)
    return second.vectors @ (left * (singular_values > 1e-9) @ right).T


def _compute_association_matrix(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the squared distances between the samples' entries in two sets of mode vectors."""
    first = (first * np.sqrt(MODE_WEIGHTS)).reshape(len(first), -1)
    second = (second * np.sqrt(MODE_WEIGHTS)).reshape(len(second), -1)
    squared_norms = np.vecdot(first, first)[:, None] + np.vecdot(second, second)
    return np.maximum(squared_norms - 2 * first @ second.T, 0)


def _correlate_modes(first: CurveModes, second: CurveModes, closed: bool) -> FloatArray:
    """Return the correlations (start, mode of `first`, mode of `second`)."""
    vectors = first.vectors[..., :MODE_COUNT]
    if not closed:
        return np.tensordot(vectors, second.vectors, ((0, 1), (0, 1)))[None] / len(vectors)
    count = len(vectors) - 1
    first_spectrum = np.fft.rfft(vectors[:-1], axis=0)
    second_spectrum = np.fft.rfft(second.vectors[:-1], axis=0)
    cross_spectrum = first_spectrum.conj().swapaxes(1, 2) @ second_spectrum
    return np.fft.irfft(cross_spectrum, count, axis=0) / count


def _compute_mode_affinity(first: CurveModes, second: CurveModes) -> FloatArray:
    """Return the similarity of the eigenvalues of each pair of modes, from 0 to 1."""
    values = (first.log_eigenvalues + second.log_eigenvalues) / 2
    mean_interval = np.ptp(values) / (len(values) - 1)
    differences = values[:MODE_COUNT, None] - values
    return np.exp(-0.5 * (differences / (MIXING_WIDTH * mean_interval)) ** 2)
