import numpy as np
import pytest

from tests.support.landmark_sets import fit_squares


@pytest.fixture(scope="module")
def model():
    """Squares in which group "c" differs, and one corner depends on age."""
    rng = np.random.default_rng(4)
    groups = np.repeat(["a", "b", "c"], [8, 12, 16])
    age = rng.normal(size=36) + (groups == "b")
    offsets = rng.normal(size=(36, 4, 2))
    offsets[:, 0, 0] += 5 * (groups == "c")
    offsets[:, 2, 1] += 2 * age
    side = np.tile(["left", "right"], 18)
    return fit_squares(offsets, groups, age=age, animal=np.arange(36) // 2, side=side)
