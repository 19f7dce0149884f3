"""Pruning a stored merge tree."""

import numpy as np
import pytest

import engine
from tests.support.studies import get_hand_study


@pytest.mark.parametrize("step", [1, 2])
def test_subset_keeps_stored_sample_count_of_tree(step):
    study = get_hand_study().copy()
    tree = study["tree"].to_dataset().isel(sample=slice(None, None, step))
    study["tree"] = tree
    pruned = engine.subset(study, [5, 0, 2])["tree"]
    assert pruned["shape"].shape == (5, 128 // step, 2)
    np.testing.assert_array_equal(pruned["shape"][:3], tree["shape"][[5, 0, 2]])
