"""The four imputation methods that Rogers and Graham compare, on a data matrix with NaN."""

from typing import Literal, TypeAlias

import numpy as np

from engine.core import FloatArray, update_progress, warn_input
from engine.linalg import (
    ConditionalMoments,
    compute_pca,
    condition_rows,
    find_missing_patterns,
    invert_positive_definite,
)

#: The fraction of the variance at which iterated PCA stops adding modes, or the paper's rule.
StopRule: TypeAlias = float | Literal["published"]

DEFAULT_STOP_FRACTION = 0.99
MAX_ITERATION_COUNT = 1000
#: Change of the imputed values in one iteration, in pooled standard deviations, at convergence.
CONVERGENCE_TOLERANCE = 1e-3
#: Added to each variance in EM, as a fraction of the mean variance. Without it, the covariance of
#: fewer rows than columns has no inverse.
EM_RIDGE = 1e-3
#: A standard deviation below this fraction of the largest value is rounding error.
MIN_RELATIVE_STD = 1e-12


def impute_matrix(data_matrix: FloatArray, method: str, stop: StopRule) -> FloatArray:
    """Impute `data_matrix` by the `method` "mean", "dear", "em" or "iterated-pca"."""
    if method == "mean":
        return impute_by_mean(data_matrix)
    if method == "dear":
        return impute_by_dear(data_matrix)
    if method == "iterated-pca":
        return impute_by_iterated_pca(data_matrix, stop)
    # The columns may have any units, and EM_RIDGE is the same for all.
    column_std = np.nanstd(data_matrix, axis=0)
    column_std[column_std <= MIN_RELATIVE_STD * np.nanmax(np.abs(data_matrix), axis=0)] = 1.0
    standardised = (data_matrix - np.nanmean(data_matrix, axis=0)) / column_std
    deviations = column_std * impute_by_em(standardised).mean
    return impute_by_mean(data_matrix) + np.where(np.isnan(data_matrix), deviations, 0)


def impute_by_mean(data_matrix: FloatArray) -> FloatArray:
    """Replace each missing value by the mean of its column."""
    return np.where(np.isnan(data_matrix), np.nanmean(data_matrix, axis=0), data_matrix)


def impute_by_dear(data_matrix: FloatArray) -> FloatArray:
    """Impute the means, then reconstruct from the first principal component (Dear, 1959)."""
    first_component = compute_pca(impute_by_mean(data_matrix)).truncate_modes(1)
    reconstruction = first_component.mean + first_component.scores @ first_component.modes
    return np.where(np.isnan(data_matrix), reconstruction, data_matrix)


def impute_by_em(
    data_matrix: FloatArray, free_directions: FloatArray | None = None, block_size: int = 0
) -> ConditionalMoments:
    """Impute the expected values under the most likely Gaussian (Beale and Little, 1975).

    `free_directions` are orthonormal rows along which any example may be displaced, as a shape is
    by an alignment on only some of its points. `block_size` is as in `condition_rows`.
    """
    row_count, column_count = data_matrix.shape
    missing = np.isnan(data_matrix)
    patterns = find_missing_patterns(missing)
    completed = impute_by_mean(data_matrix)
    std = _compute_pooled_std(completed)
    covariance_sum: FloatArray = np.zeros((column_count, column_count))
    regulariser = EM_RIDGE * np.eye(column_count)
    if free_directions is not None:
        regulariser += column_count * free_directions.T @ free_directions
    for iteration in range(MAX_ITERATION_COUNT):
        mean = completed.mean(axis=0)
        centred = (completed - mean) / std
        covariance = (centred.T @ centred + covariance_sum) / row_count + regulariser
        precision = invert_positive_definite(covariance)
        moments = condition_rows((data_matrix - mean) / std, precision, patterns, block_size)
        completed = mean + std * moments.mean
        covariance_sum = moments.covariance_sum
        if _has_converged((moments.mean - centred)[missing]):
            break
        update_progress("Imputing by EM", iteration / MAX_ITERATION_COUNT)
    else:
        _warn_not_converged("EM", "of its last iteration")
    return ConditionalMoments(
        np.where(missing, completed, data_matrix),
        std**2 * moments.covariance_blocks,
        std**2 * covariance_sum,
    )


def impute_by_iterated_pca(data_matrix: FloatArray, stop: StopRule) -> FloatArray:
    """Impute from one mode until convergence, then from two, and so on (equations 1 and 2).

    It ends when those modes explain the fraction `stop` of the variance. With "published", that
    is the fraction of complete rows (equation 3).
    """
    missing = np.isnan(data_matrix)
    stop_fraction = float((~missing.any(axis=1)).mean() if stop == "published" else stop)
    completed = impute_by_mean(data_matrix)
    components = compute_pca(completed)
    std = _compute_pooled_std(completed)
    for mode_count in range(1, min(data_matrix.shape) + 1):
        modes = components.modes[:mode_count].T  # (column, mode)
        previous_result = completed.copy()
        for _ in range(MAX_ITERATION_COUNT):
            centred = completed - completed.mean(axis=0)
            # The modes change little between iterations, so one power step tracks them.
            modes = np.linalg.qr(centred.T @ (centred @ modes)).Q
            change = (centred @ modes @ modes.T - centred)[missing]
            completed[missing] += change
            if _has_converged(change / std):
                break
        else:
            # A mode that the observed values do not determine diverges.
            _warn_not_converged(f"Iterated PCA at mode {mode_count}", "from before that mode")
            return previous_result
        components = compute_pca(completed)
        explained_variance = components.variance[:mode_count].sum()
        required_variance = stop_fraction * components.variance.sum()
        if explained_variance >= required_variance:
            break
        update_progress("Imputing by iterated PCA", explained_variance / required_variance)
    return completed


def _compute_pooled_std(data_matrix: FloatArray) -> float:
    """Return the root mean variance of the columns, bounded below by rounding error."""
    std = np.sqrt(data_matrix.var(axis=0).mean())
    return float(max(std, MIN_RELATIVE_STD * np.abs(data_matrix).max()) or 1.0)


def _has_converged(change: FloatArray) -> bool:
    return bool(np.vdot(change, change) <= CONVERGENCE_TOLERANCE**2 * change.size)


def _warn_not_converged(method_name: str, origin: str) -> None:
    warn_input(
        f"{method_name} did not converge in {MAX_ITERATION_COUNT} iterations, so the imputed "
        f'values are those {origin}. For landmarks, try method="auto".'
    )
