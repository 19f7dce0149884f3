"""Learning from pins: predicting where a pinned feature lies on the specimens that have no pin.

On a pinned specimen, the offset of the pin from the unconstrained match is a sample of that match's
error. A Gaussian process regresses the offset on the features round the pin. Its models are
averaged by their marginal likelihood, and one of them is pure noise, so offsets that shape does
not explain move the other specimens very little.
"""

import numpy as np

from engine.core import BoolArray, FloatArray, IntArray, ceil_divide
from engine.correspondence.constraints import PointConstraints
from engine.correspondence.warps import (
    compute_cyclic_distance,
    displace_warps,
    invert_warps,
    make_identity_warp,
)

#: A constraint with fewer pins is not regressed.
MIN_PIN_COUNT = 6
#: Pins of one constraint that are used, at most. The time is cubic in their number.
MAX_PIN_COUNT = 64
#: Standard deviations of the windows in which features are compared, as fractions of the curve.
WINDOW_SIGMAS = (0.025, 0.08, 0.4)
#: The candidate fractions of the offsets' variance that shape explains.
SIGNAL_FRACTIONS = (0.0, 0.3, 0.6, 0.85, 0.95)
#: The kernel is exp(-this * squared distance / its mean over the population).
KERNEL_DECAY = 0.6
#: Prior variance of the mean offset, relative to that of one offset.
MEAN_OFFSET_VARIANCE = 10.0
#: Offsets are clipped at this many median absolute deviations from their median.
MAX_OFFSET_DEVIATION = 2.5
#: The distance over which a predicted offset decays by 1/e, as a fraction of the curve.
DECAY_LENGTH = 0.08


def select_training_pins(constraints: PointConstraints) -> BoolArray:
    """Return which (specimen, constraint) to learn from: none if too few or all have a pin."""
    is_training = np.zeros(constraints.pins.shape, dtype=bool)
    for index, is_pinned in enumerate(constraints.is_pinned.T):
        specimens = np.flatnonzero(is_pinned)
        if MIN_PIN_COUNT <= len(specimens) < len(is_pinned):
            is_training[specimens[:: ceil_divide(len(specimens), MAX_PIN_COUNT)], index] = True
    return is_training


def predict_pin_offsets(
    constraints: PointConstraints,
    template_parameters: FloatArray,
    free_warps: FloatArray,
    values: FloatArray,
    closed: BoolArray,
) -> FloatArray:
    """Return the offset (specimen, constraint) from `template_parameters`; 0 where there is a pin.

    `free_warps` are not constrained on the specimens of `select_training_pins`, and `values`
    (specimen, part, feature, sample) are the standardised features along them.
    """
    offsets = np.zeros(constraints.pins.shape)
    is_training = select_training_pins(constraints)
    grid = make_identity_warp(values.shape[-1])
    for index in np.flatnonzero(is_training.any(axis=0)).tolist():
        part = constraints.part[index]
        parameter = template_parameters[index]
        training = np.flatnonzero(is_training[:, index])
        pins = constraints.pins[training, index, None]
        if not closed[part]:
            pins = pins.clip(0, 1 - 1e-12)
        observed_offsets = invert_warps(free_warps[training, part], pins)[:, 0] - parameter
        if closed[part]:
            observed_offsets -= np.round(observed_offsets)
        distances = _compute_distances(grid, parameter, closed[part])
        kernels = [
            _compute_kernel(values[:, part], training, np.exp(-0.5 * (distances / sigma) ** 2))
            for sigma in WINDOW_SIGMAS
        ]
        predicted = regress_offsets(kernels, training, observed_offsets)
        is_free = ~constraints.is_pinned[:, index]
        if not np.isnan(constraints.estimates[:, index]).all():
            # The landmark exists already. Pins that correct it must not move it on every specimen.
            predicted -= np.median(predicted[is_free])
        offsets[is_free, index] = predicted[is_free]
    return offsets


def regress_offsets(
    kernels: list[FloatArray], training: IntArray, offsets: FloatArray
) -> FloatArray:
    """Predict every specimen's offset from the `offsets` of those at the indices `training`.

    Each of `kernels` is (specimen, training specimen). The offsets' scale is marginalised.
    """
    median = np.median(offsets)
    limit = MAX_OFFSET_DEVIATION * np.median(np.abs(offsets - median))
    offsets = offsets.clip(median - limit, median + limit)
    log_likelihoods = []
    predictions = []
    for kernel in kernels:
        for fraction in SIGNAL_FRACTIONS:
            cross_covariance = 2 * fraction * kernel + MEAN_OFFSET_VARIANCE
            covariance = cross_covariance[training] + (1 - fraction) * np.eye(len(training))
            coefficients = np.linalg.solve(covariance, offsets)
            log_misfit = len(training) * np.log(offsets @ coefficients + 1e-20)
            log_likelihoods.append(-0.5 * (np.linalg.slogdet(covariance)[1] + log_misfit))
            predictions.append(cross_covariance @ coefficients)
    weights = np.exp(np.array(log_likelihoods) - max(log_likelihoods))
    return np.average(predictions, axis=0, weights=weights)


def apply_pin_offsets(
    warps: FloatArray,
    offsets: FloatArray,
    parts: IntArray,
    template_parameters: FloatArray,
    closed: BoolArray,
) -> FloatArray:
    """Displace `warps` by `offsets` at `template_parameters`, decaying with distance from those."""
    warps = warps.copy()
    grid = make_identity_warp(warps.shape[-1])
    for part in np.unique(parts[offsets.any(axis=0)]).tolist():
        is_on_part = (parts == part) & ~np.isnan(template_parameters)
        knots = template_parameters[is_on_part]
        knot_offsets = offsets[:, is_on_part]
        if not closed[part]:
            knots = np.append(knots, [0, 1])
            knot_offsets = np.pad(knot_offsets, ((0, 0), (0, 2)))
        # An exponential kernel does not overshoot between two knots that are close together.
        knot_kernel, grid_kernel = (
            np.exp(-_compute_distances(knots[:, None], positions, closed[part]) / DECAY_LENGTH)
            for positions in (knots, grid)
        )
        basis = np.linalg.solve(knot_kernel + 1e-6 * np.eye(len(knots)), grid_kernel)
        if not closed[part]:
            basis[:, [0, -1]] = 0
        displacements = (len(grid) - 1) * knot_offsets @ basis
        warps[:, part] = displace_warps(warps[:, part], displacements, bool(closed[part]))
    return warps


def _compute_distances(first: FloatArray, second: FloatArray, closed: bool) -> FloatArray:
    """Return the distances along a curve between the positions `first` and `second`."""
    return compute_cyclic_distance(first - second) if closed else np.abs(first - second)


def _compute_kernel(values: FloatArray, training: IntArray, window: FloatArray) -> FloatArray:
    """Return the Gaussian kernel (specimen, training specimen) of `values` within `window`."""
    squared_norms = np.einsum("sfk,sfk,k->s", values, values, window)
    products = np.tensordot(values, values[training] * window, axes=([1, 2], [1, 2]))
    squared_distances = squared_norms[:, None] + squared_norms[training] - 2 * products
    return np.exp(-KERNEL_DECAY * squared_distances / (2 * squared_norms.mean() + 1e-12))
