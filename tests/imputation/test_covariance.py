import numpy as np
import pytest

from engine.imputation.covariance import approximate_locally


@pytest.mark.parametrize("dimension_count", [2, 3])
def test_approximate_locally_with_all_neighbours_is_exact(dimension_count):
    root = np.random.default_rng(2).normal(size=(5 * dimension_count, 20))
    covariance = root @ root.T
    np.testing.assert_allclose(
        approximate_locally(covariance, np.tile(np.arange(5), (5, 1))), covariance
    )
