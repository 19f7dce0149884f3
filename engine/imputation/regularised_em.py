"""Fitting a Gaussian model, and its regularisation, to shapes with missing points.

It is EM with three changes. The covariance is a sum of terms (`engine.imputation.covariance`),
weighted to predict held-out specimens. No specimen is predicted from its own previous estimate.
And the pose is estimated together with the missing points.
"""

from typing import NamedTuple

import numpy as np

from engine.core import BoolArray, FloatArray, IntArray, update_progress
from engine.geometry import (
    compute_mean_shape,
    compute_squared_norms,
    estimate_pose,
    find_missing_points,
    flatten_points,
    mask_points,
    unflatten_points,
)
from engine.imputation.covariance import (
    INITIAL_WEIGHTS,
    MIN_TERM_WEIGHT,
    CovarianceTerms,
    SpatialKernels,
)
from engine.imputation.pose_basis import count_pose_parameters
from engine.imputation.result import ImputationResult
from engine.linalg import (
    ConditionalMoments,
    MissingPattern,
    condition_rows,
    find_missing_patterns,
    invert_positive_definite,
    remove_self_influence,
)


class IterationSchedule(NamedTuple):
    """The most iterations that tune the weights, the steps in each, and the iterations after."""

    max_tuning_count: int
    step_count: int
    final_count: int


DEFAULT_SCHEDULE = IterationSchedule(8, 2, 3)
#: With dense landmarks an iteration costs more, and neighbours are more informative.
DENSE_SCHEDULE = IterationSchedule(2, 1, 1)
MAX_SPARSE_LANDMARK_COUNT = 200
#: Tuning ends when the held-out specimens show at least this fraction of the expected variance.
MIN_VARIANCE_RATIO = 0.8
#: Tuning lasts at least this many iterations, where the schedule allows them.
MIN_TUNING_COUNT = 3
#: One specimen in this many is held out to tune the weights.
HOLD_OUT_INTERVAL = 4
#: The largest factor by which one step changes a weight.
MAX_WEIGHT_FACTOR = 8.0
#: The number of complete specimens from which they alone give the first iteration's model.
MIN_COMPLETE_COUNT = 3
#: Degrees of freedom of the prior that a specimen fits the model as well as the average one.
MISFIT_PRIOR_DF = 8.0
#: Noise variances to try on a new shape until it is plausible, in mean variances of a coordinate.
EXTRA_NOISE_LEVELS = (0.0, 0.0, *np.logspace(-5, 4, 13))
#: The largest squared Mahalanobis distance of a plausible shape, per observed coordinate.
MAX_PLAUSIBLE_DISTANCE = 1.5
#: Standard deviation of a coordinate, in a shape of size 1, below which shapes are identical.
MIN_COORDINATE_STD = 1e-9


class GaussianShapeModel(NamedTuple):
    """The distribution of aligned shapes, whose coordinates have `mean_variance` on average."""

    mean_shape: FloatArray  # (landmark, space)
    covariance: FloatArray  # (coordinate, coordinate)
    mean_variance: float


def fit_gaussian_model(
    aligned: FloatArray, parts: np.ndarray
) -> tuple[ImputationResult, GaussianShapeModel]:
    """Impute `aligned` (shape, landmark, space), and return the model that was fitted to do so."""
    _, landmark_count, dimension_count = aligned.shape
    missing = np.isnan(flatten_points(aligned))  # (shape, coordinate)
    mean_shape = compute_mean_shape(aligned)
    kernels = SpatialKernels.from_mean_shape(mean_shape, parts)
    shapes = mean_shape + _interpolate_offsets(aligned - mean_shape, kernels)
    held_out = _select_held_out(aligned - mean_shape)
    held_out_patterns = find_missing_patterns(missing[held_out])
    training_patterns = find_missing_patterns(missing[~held_out])
    is_complete = ~held_out & ~missing.any(axis=1)
    schedule = DEFAULT_SCHEDULE if landmark_count <= MAX_SPARSE_LANDMARK_COUNT else DENSE_SCHEDULE
    tuning_count = schedule.max_tuning_count
    weights: FloatArray = np.array(list(INITIAL_WEIGHTS.values()))
    covariance_sum: FloatArray = np.zeros((mean_shape.size, mean_shape.size))
    iteration = 0
    while iteration < tuning_count + schedule.final_count:
        update_progress("Imputing", iteration / (tuning_count + schedule.final_count))
        is_tuning = iteration < tuning_count
        is_updated = ~held_out if is_tuning else np.ones_like(held_out)
        in_sample = is_updated
        if iteration == 0 and is_complete.sum() >= MIN_COMPLETE_COUNT:
            # Where many specimens lack one part, their initial estimates would bias EM for long.
            in_sample = is_complete

        # Maximisation: the poses, the mean and the covariance terms.
        pose = estimate_pose(shapes, mean_shape)
        shapes = pose.apply_inverse(shapes)
        mean_shape = shapes[in_sample].mean(axis=0)
        deviations = flatten_points(shapes - mean_shape)
        sample_rows = deviations[in_sample]
        sample = (sample_rows.T @ sample_rows + covariance_sum) / len(sample_rows)
        mean_square = float(np.vdot(deviations, deviations)) / deviations.size
        mean_variance = max(mean_square, MIN_COORDINATE_STD**2)
        terms = CovarianceTerms(sample, mean_shape, mean_variance, kernels, weights)
        observed_deviations = np.where(missing, np.nan, deviations)

        if is_tuning:
            for step in range(schedule.step_count):
                weights, held_out_moments, variance_ratio = _update_weights(
                    terms, weights, observed_deviations[held_out], held_out_patterns
                )
                may_stop = step == 0 and iteration + 1 >= MIN_TUNING_COUNT
                if may_stop and variance_ratio >= MIN_VARIANCE_RATIO:
                    tuning_count = iteration + 1
            deviations[held_out] = held_out_moments.mean

        # Expectation: the missing coordinates of each specimen, given the other specimens.
        precision = invert_positive_definite(terms.compute_sum(weights))
        patterns = training_patterns if is_tuning else None
        is_last = iteration + 1 == tuning_count + schedule.final_count
        block_size = dimension_count if is_last else 0
        moments = condition_rows(observed_deviations[is_updated], precision, patterns, block_size)
        row_weights = in_sample[is_updated] * weights[0] / len(sample_rows)
        moments, squared_distances = remove_self_influence(
            moments, deviations[is_updated], precision, row_weights
        )
        deviations[is_updated] = moments.mean
        shapes = pose.apply(mean_shape + unflatten_points(deviations, dimension_count))
        covariance_sum = moments.covariance_sum
        iteration += 1
        if iteration == tuning_count:  # The held-out specimens now join the sample.
            covariance_sum = covariance_sum + held_out_moments.covariance_sum

    residual_df = (~missing).sum(axis=1) - count_pose_parameters(dimension_count)
    misfit_ratios = _estimate_misfit_ratios(squared_distances, np.maximum(residual_df, 0))
    result = ImputationResult(
        mean_shape + unflatten_points(deviations, dimension_count),
        misfit_ratios[:, None, None, None] * moments.covariance_blocks,
    )
    model = GaussianShapeModel(mean_shape, terms.compute_sum(weights), mean_variance)
    return result.apply_pose(pose), model


def predict_missing_points(model: GaussianShapeModel, points: FloatArray) -> FloatArray:
    """Impute each of `points`, allowing it the least extra noise that makes it plausible.

    A model of smooth shapes would take a rough shape's noise for signal, and extrapolate it.
    """
    dimension_count = points.shape[-1]
    shapes = points.copy()
    missing = find_missing_points(points)
    coordinate_counts = dimension_count * (~missing).sum(axis=1)
    pending = np.arange(len(shapes))
    for iteration, noise_level in enumerate(EXTRA_NOISE_LEVELS):
        noise = noise_level * model.mean_variance * np.eye(len(model.covariance))
        precision = invert_positive_definite(model.covariance + noise)
        pending_shapes = shapes[pending]
        pose = estimate_pose(pending_shapes, model.mean_shape)
        offsets: FloatArray = pose.apply_inverse(pending_shapes) - model.mean_shape
        observed_deviations = flatten_points(mask_points(offsets, missing[pending]))
        deviations = condition_rows(observed_deviations, precision).mean
        offsets = unflatten_points(deviations, dimension_count)
        shapes[pending] = pose.apply(model.mean_shape + offsets)
        # The first iteration only lets the pose come from the complete shape, as in training.
        if iteration > 0:
            squared_distances = np.vecdot(deviations @ precision, deviations)
            limits = MAX_PLAUSIBLE_DISTANCE * coordinate_counts[pending]
            pending = pending[squared_distances > limits]
        if len(pending) == 0:
            break
    return shapes


def _interpolate_offsets(offsets: FloatArray, kernels: SpatialKernels) -> FloatArray:
    """Return an initial estimate, in which each missing point moves as those near it do."""
    shape_count, landmark_count, dimension_count = offsets.shape
    noise = INITIAL_WEIGHTS["noise"] * np.eye(landmark_count)
    precision = invert_positive_definite(kernels.smooth + noise)
    interpolated = condition_rows(offsets.mT.reshape(-1, landmark_count), precision).mean
    by_axis = interpolated.reshape(shape_count, dimension_count, landmark_count)
    return np.ascontiguousarray(by_axis.mT)


def _select_held_out(offsets: FloatArray) -> BoolArray:
    """Select specimens evenly by their distance from the mean, independently of their order."""
    squared_norms = compute_squared_norms(offsets)
    observed_counts = np.maximum((~np.isnan(squared_norms)).sum(axis=1), 1)
    distances = np.nansum(squared_norms, axis=1) / observed_counts
    ranks = np.argsort(np.argsort(distances, kind="stable"))
    return ranks % HOLD_OUT_INTERVAL == min(HOLD_OUT_INTERVAL // 2, len(ranks) - 1)


def _update_weights(
    terms: CovarianceTerms,
    weights: FloatArray,
    deviations: FloatArray,
    patterns: list[MissingPattern],
) -> tuple[FloatArray, ConditionalMoments, float]:
    """Take one step towards the weights under which the rows of `deviations` are most likely.

    Each weight is scaled by the variance that the rows show in its term, over the expected one.
    One more degree of freedom on both sides keeps the weight of a negligible term unchanged.
    The other results are the conditioned rows, and that ratio over all the terms.
    """
    precision = invert_positive_definite(terms.compute_sum(weights))
    moments = condition_rows(deviations, precision, patterns)
    gradient = moments.mean @ precision
    incomplete = np.isnan(deviations).any(axis=0)
    missing_covariance = moments.covariance_sum[incomplete][:, incomplete]
    missing_information = precision[incomplete].T @ missing_covariance @ precision[incomplete]
    information = len(deviations) * precision - missing_information
    actual = weights * terms.compute_inner_products(gradient.T @ gradient)
    expected = weights * terms.compute_inner_products(information)
    factors = (actual + 1) / (np.maximum(expected, 0) + 1)
    factors = np.clip(factors, 1 / MAX_WEIGHT_FACTOR, MAX_WEIGHT_FACTOR)
    return np.maximum(weights * factors, MIN_TERM_WEIGHT), moments, actual.sum() / expected.sum()


def _estimate_misfit_ratios(squared_distances: FloatArray, residual_df: IntArray) -> FloatArray:
    """Return each specimen's misfit per degree of freedom, relative to the average."""
    mean_misfit = squared_distances.sum() / max(residual_df.sum(), 1)
    misfit = squared_distances / mean_misfit if mean_misfit > 0 else residual_df
    return (MISFIT_PRIOR_DF + misfit) / (MISFIT_PRIOR_DF + residual_df)
