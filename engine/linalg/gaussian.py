"""The missing entries of a data matrix with Gaussian rows, given its observed entries."""

from typing import NamedTuple

import numpy as np
import scipy

from engine.core import BoolArray, FloatArray, IntArray

#: The smallest denominator of a rank-one downdate, which keeps the downdate finite.
MIN_DOWNDATE_DENOMINATOR = 1e-6


class MissingPattern(NamedTuple):
    """The `rows` of a matrix that lack exactly the same `columns`."""

    rows: IntArray
    columns: IntArray


class ConditionalMoments(NamedTuple):
    """The distribution of each row given its observed entries, which have zero variance."""

    mean: FloatArray  # (row, column)
    #: The blocks on the diagonal of each row's covariance, (row, block, block_size, block_size).
    covariance_blocks: FloatArray
    #: The sum over the rows of their whole covariances, (column, column).
    covariance_sum: FloatArray


def find_missing_patterns(missing: BoolArray) -> list[MissingPattern]:
    """Group the incomplete rows of `missing` (row, column) by the columns that they lack."""
    rows_by_pattern: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(missing.any(axis=1)).tolist():
        rows_by_pattern.setdefault(missing[row].tobytes(), []).append(row)
    return [
        MissingPattern(np.array(rows), np.flatnonzero(missing[rows[0]]))
        for rows in rows_by_pattern.values()
    ]


def invert_positive_definite(matrix: FloatArray) -> FloatArray:
    """Invert a symmetric positive definite matrix."""
    cholesky_factor, status = scipy.linalg.lapack.dpotrf(matrix.T, lower=True)
    if status != 0:
        raise np.linalg.LinAlgError("The covariance is not positive definite.")
    inverse_factor, _ = scipy.linalg.lapack.dtrtri(cholesky_factor, lower=True, overwrite_c=True)
    return inverse_factor.T @ inverse_factor


def condition_rows(
    deviations: FloatArray,
    precision: FloatArray,
    patterns: list[MissingPattern] | None = None,
    block_size: int = 0,
) -> ConditionalMoments:
    """Condition each row of `deviations` from the mean on its entries that are not NaN.

    With the `precision`, the inverse of the covariance, each of the missing `patterns` costs only
    the cube of its column count. A positive `block_size` requests `covariance_blocks`, for columns
    that are missing in whole blocks of that size, as the coordinates of a point are.
    """
    missing = np.isnan(deviations)
    if patterns is None:
        patterns = find_missing_patterns(missing)
    mean = np.where(missing, 0.0, deviations)
    gradient = mean @ precision
    row_count, column_count = mean.shape
    block_count = column_count // block_size if block_size else 0
    blocks = np.zeros((row_count, block_count, block_size, block_size))
    covariance_sum = np.zeros(column_count * column_count)
    for rows, columns in patterns:
        flat_indices = columns[:, None] * column_count + columns
        covariance = invert_positive_definite(precision.take(flat_indices))
        entries = (rows[:, None], columns)
        mean[entries] = -gradient[entries] @ covariance
        if block_size:
            block_indices = columns[::block_size] // block_size
            by_block = covariance.reshape(len(block_indices), block_size, -1, block_size)
            blocks[rows[:, None], block_indices] = by_block.diagonal(0, 0, 2).transpose(2, 0, 1)
        covariance_sum[flat_indices] += len(rows) * covariance
    return ConditionalMoments(mean, blocks, covariance_sum.reshape(column_count, column_count))


def remove_self_influence(
    moments: ConditionalMoments,
    previous_rows: FloatArray,
    precision: FloatArray,
    row_weights: FloatArray,
) -> tuple[ConditionalMoments, FloatArray]:
    """Correct `moments` for the weight that each of `previous_rows` had in the covariance.

    Removing one row is a change of rank one (Sherman and Morrison), along the line from its
    previous estimate to the new one. The second result is each row's squared Mahalanobis distance
    from the other rows.
    """
    squared_distances = np.vecdot(moments.mean @ precision, moments.mean)
    factors = row_weights / np.maximum(
        1 - row_weights * squared_distances, MIN_DOWNDATE_DENOMINATOR
    )
    changes = moments.mean - previous_rows
    corrected = moments._replace(
        mean=moments.mean + (factors * squared_distances)[:, None] * changes,
        covariance_sum=moments.covariance_sum - (factors * changes.T) @ changes,
    )
    return corrected, squared_distances * (1 + factors * squared_distances)
