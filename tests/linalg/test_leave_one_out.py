import numpy as np
import pytest

from engine.linalg.leave_one_out import compute_leave_one_out_pca
from engine.linalg.pca import compute_pca

RNG = np.random.default_rng(0)
MATRICES = {
    "tall": RNG.normal(size=(60, 8)) * 0.5 ** np.arange(8),
    "wide": RNG.normal(size=(9, 40)),
    "tiny units": 1e-9 * RNG.normal(size=(20, 5)),
    "zero scores": np.vstack([np.diag([3.0, 2, 1]), -np.diag([3.0, 2, 1]), np.zeros((1, 3))]),
    "equal modes": np.vstack([np.eye(3), -np.eye(3)]),
    "a mode of one row": np.c_[RNG.normal(size=(12, 2)), 50 * np.eye(12)[:, 0]],
}


@pytest.mark.parametrize("name", MATRICES)
def test_compute_leave_one_out_pca_equals_refitting_without_each_row(name):
    data_matrix = MATRICES[name]
    components = compute_pca(data_matrix)
    held_out = compute_leave_one_out_pca(components, 20)
    magnitude = np.abs(data_matrix).max()
    for row, values in enumerate(data_matrix):
        refitted = compute_pca(np.delete(data_matrix, row, axis=0))
        count = len(refitted.variance)
        scores = refitted.modes @ (values - refitted.mean)
        np.testing.assert_allclose(held_out.variance[row, :count], refitted.variance, rtol=1e-7)
        np.testing.assert_allclose(held_out.scores[row, :count], abs(scores), atol=1e-6 * magnitude)
        assert not held_out.scores[row, count:].any()
        modes = held_out.compute_modes(row)[:count]
        np.testing.assert_allclose(
            held_out.scores[row, :count] @ modes @ components.modes,
            scores @ refitted.modes,
            atol=1e-6 * magnitude,
        )
