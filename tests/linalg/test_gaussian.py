import numpy as np
import pytest

from engine.linalg.gaussian import (
    condition_rows,
    find_missing_patterns,
    invert_positive_definite,
    remove_self_influence,
)


def make_covariance(rng, size):
    root = rng.normal(size=(size, size))
    return root @ root.T + np.eye(size)


def test_find_missing_patterns_groups_rows_with_equal_columns():
    missing = np.array([[0, 1, 1], [0, 0, 0], [1, 0, 0], [0, 1, 1]], dtype=bool)
    result = [(rows.tolist(), columns.tolist()) for rows, columns in find_missing_patterns(missing)]
    assert result == [([0, 3], [1, 2]), ([2], [0])]


def test_condition_rows_equals_the_partitioned_gaussian_formula():
    rng = np.random.default_rng(0)
    covariance = make_covariance(rng, 8)
    data_matrix = rng.normal(size=(3, 8))
    columns = [2, 3, 6, 7]
    observed = [0, 1, 4, 5]
    data_matrix[np.ix_([0, 2], columns)] = np.nan
    slopes = np.linalg.solve(
        covariance[np.ix_(observed, observed)], covariance[np.ix_(observed, columns)]
    )
    conditional = (
        covariance[np.ix_(columns, columns)] - covariance[np.ix_(columns, observed)] @ slopes
    )
    result = condition_rows(data_matrix, invert_positive_definite(covariance), block_size=2)
    np.testing.assert_allclose(result.mean[2, columns], data_matrix[2, observed] @ slopes)
    np.testing.assert_allclose(
        result.covariance_blocks[0, 1::2], [conditional[:2, :2], conditional[2:, 2:]]
    )
    assert not result.covariance_blocks[0, ::2].any()
    np.testing.assert_allclose(result.covariance_sum[np.ix_(columns, columns)], 2 * conditional)
    assert (result.mean[1] == data_matrix[1]).all() and not result.covariance_blocks[1].any()


def test_invert_positive_definite_with_singular_matrix_raises():
    with pytest.raises(np.linalg.LinAlgError):
        invert_positive_definite(np.ones((2, 2)))


def test_remove_self_influence_equals_omitting_the_row():
    rng = np.random.default_rng(1)
    others = make_covariance(rng, 6)
    estimate = rng.normal(size=(1, 6))
    observed = np.where([0, 1, 0, 0, 1, 0], np.nan, estimate)
    precision = invert_positive_definite(others + 0.3 * estimate.T @ estimate)
    result, distance = remove_self_influence(
        condition_rows(observed, precision), estimate, precision, np.array([0.3])
    )
    expected = condition_rows(observed, invert_positive_definite(others))
    np.testing.assert_allclose(result.mean, expected.mean)
    np.testing.assert_allclose(result.covariance_sum, expected.covariance_sum, atol=1e-12)
    np.testing.assert_allclose(
        distance, np.vdot(expected.mean @ invert_positive_definite(others), expected.mean)
    )
