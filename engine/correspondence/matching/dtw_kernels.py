"""The compiled dynamic programme of DTW. Load this module with `dtw.load_dtw_kernels`.

A path crosses a cost matrix by steps of one row, one column, or both. A step adds the cost of the
cell that it enters, twice if it is diagonal, so that every path sums equally many cells.
"""

from typing import Any

import numpy as np
from numba import njit, types

from engine.core import FloatArray, IntArray

_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True}
_INPUT_1D = types.Array(types.float64, 1, "C", readonly=True)
_INPUT_2D = types.Array(types.float64, 2, "C", readonly=True)
_COLUMNS = types.int64[:, ::1]


@njit(**_OPTIONS)
def _find_bounded_path(
    cost_matrix: FloatArray,
    row_penalties: FloatArray,
    column_penalties: FloatArray,
    min_columns: IntArray,
    max_columns: IntArray,
    totals: FloatArray,
    entry_columns: IntArray,
    exit_columns: IntArray,
) -> float:
    """Find the best path from `min_columns[0]` to `max_columns[-1]`, within both bounds.

    `totals` is working memory, with one extra column on the left. Returns the path's cost.
    """
    last_row = len(cost_matrix) - 1
    for row in range(last_row + 1):
        costs = cost_matrix[row]
        current = totals[row]
        above = totals[row - 1]
        row_penalty = row_penalties[row]
        # Unsigned indices need no check for wraparound.
        first_column = np.uint64(min_columns[row])
        last_column = np.uint64(max_columns[row])
        one = np.uint64(1)
        total = np.inf
        current[first_column] = np.inf
        for column in range(first_column, last_column + one):
            cost = costs[column]
            if row:
                vertical = above[column + one] + cost + column_penalties[column]
                from_above = min(above[column] + 2 * cost, vertical)
            else:
                from_above = 0.0 if column == first_column else np.inf
            total = min(from_above, total + (cost + row_penalty))
            current[column + one] = total
        if row < last_row:
            for outside in range(max_columns[row] + 1, max_columns[row + 1] + 1):
                current[outside + 1] = np.inf

    # Trace the path back from its end.
    index = max_columns[last_row]
    for row in range(last_row, 0, -1):
        exit_columns[row] = index
        while True:
            total = totals[row, index + 1]
            cost = cost_matrix[row, index]
            is_diagonal = total == totals[row - 1, index] + 2 * cost
            is_vertical = total == totals[row - 1, index + 1] + cost + column_penalties[index]
            if is_diagonal or is_vertical or index == min_columns[row]:
                break
            index -= 1
        entry_columns[row] = index
        index -= is_diagonal
    entry_columns[0] = min_columns[0]
    exit_columns[0] = index
    return totals[last_row, max_columns[last_row] + 1]


@njit(
    types.void(_INPUT_2D, _INPUT_1D, _INPUT_1D, _COLUMNS, _COLUMNS, types.float64[::1]), **_OPTIONS
)
def find_best_paths(
    cost_matrix: FloatArray,
    row_penalties: FloatArray,
    column_penalties: FloatArray,
    entry_columns: IntArray,
    exit_columns: IntArray,
    costs: FloatArray,
) -> None:
    """Find the best path from each of the first `len(costs)` columns of the top row.

    All paths span equally many columns, and the last ends in the bottom right cell. A step along a
    row adds its entry of `row_penalties`, and a step down a column that of `column_penalties`.
    Writes `entry_columns` and `exit_columns` (start, row), and `costs` (start,).

    Best paths need never cross, so each is sought between two that are known. All n of them then
    take n² log n steps instead of n³.
    """
    row_count, column_count = cost_matrix.shape
    start_count = len(costs)
    span = column_count - start_count
    totals = np.empty((row_count, column_count + 1))
    min_columns = np.empty(row_count, np.int64)
    max_columns = np.empty(row_count, np.int64)
    intervals = [(-1, start_count)]
    while intervals:
        lower, upper = intervals.pop()
        if upper - lower < 2:
            continue
        if lower < 0:
            start = 0
        elif upper == start_count:
            start = start_count - 1
        else:
            start = (lower + upper) // 2
        end = start + span
        for row in range(row_count):
            min_columns[row] = start if lower < 0 else max(start, entry_columns[lower, row])
            max_columns[row] = end if upper == start_count else min(end, exit_columns[upper, row])
        costs[start] = _find_bounded_path(
            cost_matrix,
            row_penalties,
            column_penalties,
            min_columns,
            max_columns,
            totals,
            entry_columns[start],
            exit_columns[start],
        )
        intervals.append((lower, start))
        intervals.append((start, upper))
