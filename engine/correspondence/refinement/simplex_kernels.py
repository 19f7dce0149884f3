"""Equation 2 and its minimiser. Load this module with `simplex.load_simplex_kernels`.

The argument `data` is a `simplex.ObjectiveData`, as a plain tuple.
"""

from typing import Any

import numpy as np
from numba import njit, types

from engine.core import ComplexArray, FloatArray, IntArray

#: Segments inside one bounding circle, which the search for a closest point can skip together.
BLOCK_SIZE = 8
#: Evaluations of equation 2 that are allowed for each parameter.
MAX_EVALUATIONS_PER_PARAMETER = 200
#: The simplex has converged when its values of equation 2 differ by less than this.
CONVERGENCE_TOLERANCE = 1e-4
#: Squared distances this close are tied, as on the two sides of a cusp. The earlier segment wins.
TIE_TOLERANCE = 1e-14

_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}
_REAL_1D = types.float64[::1]
_INTEGER_1D = types.int64[::1]
_COMPLEX_1D = types.complex128[::1]
_COMPLEX_2D = types.complex128[:, ::1]
_DATA = types.Tuple(
    [
        *(_COMPLEX_1D, _COMPLEX_2D, _COMPLEX_1D, _INTEGER_1D),
        *(_COMPLEX_2D, _COMPLEX_2D, _COMPLEX_2D, types.float64[:, ::1]),
    ]
)


@njit(inline="always", **_OPTIONS)
def _compute_squared_norm(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag


@njit(inline="always", **_OPTIONS)
def _project_on_segment(offset: complex, segment: complex) -> tuple[float, float]:
    """Return the squared distance from `offset` to `segment`, and the fraction along it."""
    dot_product = offset.real * segment.real + offset.imag * segment.imag
    fraction = min(max(dot_product / (_compute_squared_norm(segment) + 1e-300), 0.0), 1.0)
    residual = complex(offset.real - fraction * segment.real, offset.imag - fraction * segment.imag)
    return _compute_squared_norm(residual), fraction


@njit(types.UniTuple(types.float64, 2)(_REAL_1D, _DATA), **_OPTIONS)
def compute_objective_terms(parameters: FloatArray, data: Any) -> tuple[float, float]:
    """Return D² and E² at θ, s and each b / √λ."""
    mean, modes, landmarks, parts, starts, vectors, centres, radii = data
    pose_factor = parameters[1] * complex(np.cos(parameters[0]), np.sin(parameters[0]))
    mahalanobis = 0.0
    for mode in range(modes.shape[1]):
        mahalanobis += parameters[2 + mode] ** 2
    error = 0.0
    block_count = centres.shape[1]
    nearest_block = 0
    for landmark in range(len(mean)):
        point = mean[landmark]
        for mode in range(modes.shape[1]):
            point += parameters[2 + mode] * modes[landmark, mode]
        point *= pose_factor
        part = parts[landmark]
        if part < 0:
            error += _compute_squared_norm(point - landmarks[landmark])
            continue
        # The previous landmark's block is probably near, and then excludes most of the others.
        first_block = nearest_block
        min_square = np.inf
        min_distance = np.inf
        for step in range(block_count):
            block = first_block + step - (block_count if first_block + step >= block_count else 0)
            bound = (min_distance + radii[part, block]) ** 2
            if _compute_squared_norm(point - centres[part, block]) < bound:
                for segment in range(block * BLOCK_SIZE, (block + 1) * BLOCK_SIZE):
                    offset = point - starts[part, segment]
                    square = _project_on_segment(offset, vectors[part, segment])[0]
                    if square < min_square:
                        min_square = square
                        nearest_block = block
                min_distance = np.sqrt(min_square)
        error += min_square
    return mahalanobis, error


@njit(**_OPTIONS)
def _evaluate_objective(
    parameters: FloatArray, data: Any, alpha: float, initial_error: float
) -> float:
    mahalanobis, error = compute_objective_terms(parameters, data)
    return mahalanobis + alpha * (error - initial_error)


@njit(types.float64(_REAL_1D, _REAL_1D, _DATA, types.float64), **_OPTIONS)
def minimise_objective(parameters: FloatArray, steps: FloatArray, data: Any, alpha: float) -> float:
    """Move `parameters` to a minimum of equation 2 by the Nelder-Mead method; return its value.

    The initial simplex is `parameters`, and one vertex at each of `steps` from there.
    """
    size = len(parameters)
    initial_error = compute_objective_terms(parameters, data)[1]
    vertices = np.empty((size + 1, size))
    values = np.empty(size + 1)
    centroid = np.empty(size)
    reflected = np.empty(size)
    second_trial = np.empty(size)
    for vertex in range(size + 1):
        for k in range(size):
            vertices[vertex, k] = parameters[k] + (steps[k] if vertex == k + 1 else 0.0)
        values[vertex] = _evaluate_objective(vertices[vertex], data, alpha, initial_error)
    evaluation_count = 0
    while True:
        best = 0
        worst = 0
        for vertex in range(size + 1):
            best = vertex if values[vertex] < values[best] else best
            worst = vertex if values[vertex] >= values[worst] else worst
        # The negation also stops at NaN.
        has_converged = not values[worst] - values[best] >= CONVERGENCE_TOLERANCE
        if has_converged or evaluation_count >= MAX_EVALUATIONS_PER_PARAMETER * size:
            break

        # Reflect the worst vertex through the centroid of the others.
        second_worst_value = -np.inf
        centroid[:] = 0.0
        for vertex in range(size + 1):
            if vertex != worst:
                second_worst_value = max(second_worst_value, values[vertex])
                for k in range(size):
                    centroid[k] += vertices[vertex, k] / size
        for k in range(size):
            reflected[k] = 2 * centroid[k] - vertices[worst, k]
        accepted = reflected
        value = _evaluate_objective(reflected, data, alpha, initial_error)
        evaluation_count += 1

        # Expand or contract, and shrink the simplex if a contraction fails.
        if not values[best] <= value < second_worst_value:
            is_expansion = value < values[best]
            coefficient = 2.0 if is_expansion else 0.5 if value < values[worst] else -0.5
            for k in range(size):
                second_trial[k] = centroid[k] + coefficient * (centroid[k] - vertices[worst, k])
            second_value = _evaluate_objective(second_trial, data, alpha, initial_error)
            evaluation_count += 1
            if second_value < min(value, values[worst]):
                accepted = second_trial
                value = second_value
            elif not is_expansion:
                for vertex in range(size + 1):
                    for k in range(size):
                        vertices[vertex, k] = (vertices[vertex, k] + vertices[best, k]) / 2
                    values[vertex] = _evaluate_objective(
                        vertices[vertex], data, alpha, initial_error
                    )
                evaluation_count += size
                continue
        values[worst] = value
        for k in range(size):
            vertices[worst, k] = accepted[k]
    for k in range(size):
        parameters[k] = vertices[best, k]
    return values[best]


@njit(types.void(_COMPLEX_1D, _COMPLEX_1D, _INTEGER_1D, _REAL_1D), **_OPTIONS)
def find_closest_in_order(
    points: ComplexArray, curve: ComplexArray, first_segments: IntArray, positions: FloatArray
) -> None:
    """Assign `points` to non-decreasing segments of `curve`, with the least squared distance.

    Each point may take any segment in the period that starts at its entry of `first_segments`,
    which do not decrease. Writes their arc `positions`.
    """
    point_count = len(points)
    segment_count = len(curve) - 1
    # For each point and segment, the best choice among the segments up to that one.
    best_segments = np.empty((point_count, segment_count), np.int64)
    totals = np.zeros(segment_count)
    for index in range(point_count):
        shift = first_segments[index] - first_segments[index - 1] if index else 0
        min_total = np.inf
        best = 0
        for k in range(segment_count):
            start = (first_segments[index] + k) % segment_count
            segment = curve[start + 1] - curve[start]
            total = totals[min(k + shift, segment_count - 1)]
            total += _project_on_segment(points[index] - curve[start], segment)[0]
            if total < min_total - TIE_TOLERANCE:
                min_total = total
                best = first_segments[index] + k
            totals[k] = min_total
            best_segments[index, k] = best
    best = first_segments[point_count - 1] + segment_count - 1
    for index in range(point_count - 1, -1, -1):
        best = best_segments[index, min(best - first_segments[index], segment_count - 1)]
        start = best % segment_count
        segment = curve[start + 1] - curve[start]
        fraction = _project_on_segment(points[index] - curve[start], segment)[1]
        positions[index] = (best + fraction) / segment_count
