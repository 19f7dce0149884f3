"""Exact cyclic dynamic time warping: from a cost matrix between two curves to a monotone match."""

from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

import numpy as np

from engine.core import ComplexArray, FloatArray, load_kernels
from engine.correspondence.matching.rotation_search import find_cyclic_minima
from engine.correspondence.smoothing import smooth_curve
from engine.correspondence.warps import enforce_min_step, make_identity_warp

#: Costs are rounded to multiples of this, so that sums are exact and ties are reproducible.
COST_RESOLUTION = 2.0**-24
#: Standard deviation, in samples, of the Gaussian that smooths a warping path into a warp.
PATH_SMOOTHING_SIGMA = 1.5


class SingleCurve(NamedTuple):
    """One part of one shape, evenly sampled. A closed one repeats its first point."""

    points: ComplexArray
    observed: FloatArray
    closed: bool


class CurveMatch(NamedTuple):
    """The position on one curve of each sample of another, and the costs that gave it."""

    warp: FloatArray
    cost: float
    cost_matrix: FloatArray | None  # (sample of the first, sample of the second)


class MatchCandidates(NamedTuple):
    """Approximate matches of two curves, one for each start, and the function that finishes one."""

    warps: FloatArray  # (candidate, sample)
    cost: FloatArray  # (candidate,)
    finish_candidate: Callable[[int], CurveMatch]
    finish_count: int = 1  # how many to finish, if `cost` is only an estimate


CurveMatcher = Callable[[SingleCurve, SingleCurve], MatchCandidates]


def load_dtw_kernels() -> ModuleType:
    """Return `dtw_kernels`, which the default method never loads."""
    return load_kernels("engine.correspondence.matching.dtw_kernels")


def find_warping_paths(
    cost_matrix: FloatArray, first: SingleCurve, second: SingleCurve, warp_penalty: float
) -> MatchCandidates:
    """Find the best path through `cost_matrix` from each start, or between open curves' ends.

    A step along one curve alone costs `warp_penalty` more. Where either curve is unobserved, a
    cell costs `warp_penalty`, and such a step costs nothing more.
    """
    if not (first.observed.all() and second.observed.all()):
        is_observed = np.outer(first.observed, second.observed) > 0
        cost_matrix = np.where(is_observed, cost_matrix, warp_penalty)
    row_count, column_count = cost_matrix.shape
    cell_costs = np.rint(cost_matrix / COST_RESOLUTION)
    step_penalty = round(warp_penalty / COST_RESOLUTION)
    row_penalties = step_penalty * first.observed
    column_penalties = step_penalty * second.observed
    if first.closed:
        # Two periods of the second curve hold the path from every start.
        cell_costs = np.hstack([cell_costs[:, :-1], cell_costs])
        column_penalties = np.concatenate([column_penalties[:-1], column_penalties])
    start_count = column_count if first.closed else 1
    entry_columns = np.empty((start_count, row_count), dtype=np.int64)
    exit_columns = np.empty_like(entry_columns)
    costs = np.empty(start_count)
    load_dtw_kernels().find_best_paths(
        cell_costs, row_penalties, column_penalties, entry_columns, exit_columns, costs
    )
    warps = (entry_columns + exit_columns) / (2 * (column_count - 1))
    if first.closed:
        warps[:, 0] = ((entry_columns[:, -1] + exit_columns[:, 0]) / (column_count - 1) - 1) / 2
        warps[:, -1] = warps[:, 0] + 1
    else:
        warps[:, [0, -1]] = [0, 1]
    costs *= COST_RESOLUTION / (row_count + column_count - 2)

    def finish_candidate(start: int) -> CurveMatch:
        return CurveMatch(_smooth_warp(warps[start], first.closed), costs[start], cost_matrix)

    return MatchCandidates(warps, costs, finish_candidate)


def select_best_match(candidates: MatchCandidates) -> CurveMatch:
    """Finish the most promising `candidates`, and return the one with the lowest cost."""
    indices = find_local_minima(candidates.cost, candidates.finish_count)
    return min(map(candidates.finish_candidate, indices), key=lambda match: match.cost)


def find_local_minima(costs: FloatArray, max_count: int) -> list[int]:
    """Return the indices of the 1 to `max_count` lowest local minima of cyclic `costs`."""
    costs = costs.round(9)
    if max_count == 1 or np.ptp(costs) == 0:
        return [int(costs.argmin())]
    minima = np.flatnonzero(find_cyclic_minima(costs))
    return minima[np.argsort(costs[minima], kind="stable")[:max_count]].tolist()


def _smooth_warp(warp: FloatArray, closed: bool) -> FloatArray:
    identity = make_identity_warp(len(warp))
    smoothed = identity + smooth_curve(warp - identity, PATH_SMOOTHING_SIGMA, closed, parity=-1)
    if not closed:
        smoothed[[0, -1]] = [0, 1]
    return enforce_min_step(smoothed, closed)
