import numpy as np
import pytest

import engine
from tests.support.landmark_sets import (
    fit_squares,
)


def test_pairwise_tests_find_the_group_that_differs(model):
    result = engine.pairwise_tests(model, covariates="age")
    assert (result["p_adjusted"] < 0.05).values.tolist() == [False, True, True]
    assert result["p_adjusted"].min() == pytest.approx(0.003)
    means = engine.group_means(model)["points"]
    plain = engine.pairwise_tests(model).sel(pair="a – c")
    assert plain["distance"] == pytest.approx(np.linalg.norm(means[0] - means[2]))


def test_pairwise_tests_with_individuals_find_a_paired_difference():
    rng = np.random.default_rng(2)
    offsets = np.repeat(3 * rng.normal(size=(12, 4, 2)), 2, axis=0)
    offsets += 0.1 * rng.normal(size=offsets.shape)
    offsets[::2, 0] += 0.5
    model = fit_squares(offsets, ["left", "right"] * 12, animal=np.arange(24) // 2)
    assert engine.pairwise_tests(model)["p_value"] > 0.5
    assert engine.pairwise_tests(model, individual="animal")["p_value"] < 0.01
