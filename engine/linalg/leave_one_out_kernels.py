"""The root finder behind `leave_one_out`. Load it with `load_kernels`."""

import numba
import numpy as np

from engine.core import FloatArray

#: Change in a root, as a fraction of its distance from the nearer pole, at convergence.
ROOT_TOLERANCE = 1e-10
MAX_ITERATION_COUNT = 200


@numba.njit(cache=True, nogil=True)
def _subtract_root(pole: float, nearer_pole: float, shift: float) -> float:
    """Subtract in this order, which keeps a tiny `shift`; the caller may reorder its own sums."""
    return (pole - nearer_pole) - shift


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
def _evaluate_secular_sum(
    poles: FloatArray, squared_scores: FloatArray, nearer_pole: float, shift: float
) -> tuple[float, float]:
    """Return Σ z² / (d − μ) and its derivative, at μ = `nearer_pole` + `shift`."""
    value = 0.0
    derivative = 0.0
    for index in range(len(poles)):
        reciprocal = 1 / _subtract_root(poles[index], nearer_pole, shift)
        value += squared_scores[index] * reciprocal
        derivative += squared_scores[index] * reciprocal * reciprocal
    return value, derivative


@numba.njit("(f8[::1], f8[:, ::1], f8, i8)", cache=True, nogil=True, error_model="numpy")
def solve_secular_equations(
    poles: FloatArray, squared_scores: FloatArray, rho: float, mode_count: int
) -> FloatArray:
    """Find each row's first `mode_count` roots μ of 1 / ρ = Σ z² / (d − μ), for decreasing d.

    Return (row, mode, 3): the nearer pole, the root's shift from it, and Σ z² / (d − μ)².
    """
    solution = np.empty((len(squared_scores), mode_count, 3))
    for row in range(len(squared_scores)):
        squares = squared_scores[row]
        for mode in range(mode_count):
            nearer_pole = poles[mode]
            shift = (poles[mode + 1] - poles[mode]) / 2
            value, derivative = _evaluate_secular_sum(poles, squares, nearer_pole, shift)
            if value > 1 / rho:
                nearer_pole = poles[mode + 1]
                shift = -shift
            lower_bound = min(shift, 0.0)
            upper_bound = max(shift, 0.0)
            for _ in range(MAX_ITERATION_COUNT):
                residual = value - 1 / rho
                if residual > 0:
                    upper_bound = shift
                else:
                    lower_bound = shift
                # Newton's step in 1 / shift, which is exact where the nearer pole dominates.
                next_shift = shift / (1 + residual / (shift * derivative))
                if abs(next_shift - shift) <= ROOT_TOLERANCE * abs(shift):
                    break
                is_bracketed = lower_bound < next_shift < upper_bound
                shift = next_shift if is_bracketed else (lower_bound + upper_bound) / 2
                value, derivative = _evaluate_secular_sum(poles, squares, nearer_pole, shift)
            solution[row, mode, 0] = nearer_pole
            solution[row, mode, 1] = shift
            solution[row, mode, 2] = derivative
    return solution
