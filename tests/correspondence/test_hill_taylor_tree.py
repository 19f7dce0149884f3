"""The tree of Hill and Taylor."""

import numpy as np
import pytest

import engine
from engine.correspondence.hill_taylor_tree import (
    MAX_ALL_PAIRS_SPECIMENS,
    choose_worst_matched_first,
)


def test_choose_worst_matched_first_on_known_matrix_gives_expected_pairs():
    costs = np.array(
        [
            [0, 1, 4, 7, 9],
            [1, 0, 2, 6, 5],
            [4, 2, 0, 3, 8],
            [7, 6, 3, 0, 9],
            [9, 5, 8, 9, 0],
        ],
        dtype=float,
    )
    # The best partners cost 1, 1, 2, 3, 5, so 4 is worst and takes 1, splitting the cheapest
    # pair. Those of 0, 2 and 3 then cost 4, 3, 3, so 0 takes 2, and 3 is left over.
    assert choose_worst_matched_first(costs).tolist() == [[4, 1], [0, 2]]


def test_choose_worst_matched_first_with_isolated_shape_leaves_it_unpaired():
    costs = np.array([[0, np.inf, 2], [np.inf, 0, np.inf], [2, np.inf, 0]])
    assert choose_worst_matched_first(costs).tolist() == [[0, 2]]


def test_merge_tree_with_hill_taylor_follows_cost_matrix_and_promotes_odd_shape():
    outlines = engine.datasets.hands(7, seed=2)
    costs = engine.match_costs(outlines, "curvature")
    tree = engine.merge_tree(outlines, "hill-taylor")
    first_level = tree.isel(node=tree["level"] == 1)
    expected = choose_worst_matched_first(costs.values)
    assert np.sort(first_level["pair"]).tolist() == np.sort(expected).tolist()
    np.testing.assert_allclose(first_level["cost"], costs.values[*expected.T], rtol=1e-6)
    assert np.bincount(tree["level"]).tolist() == [7, 3, 2, 1]


def test_merge_tree_with_hill_taylor_matches_each_parent_to_its_children():
    calls = []

    def matcher(a, b):
        calls.append(1)
        return np.arange(len(a)) / len(a) + 0.25, 1.0

    tree = engine.merge_tree(engine.datasets.hands(4), "hill-taylor", matcher=matcher)
    assert len(calls) == (6 + 1) + 3 + 2 * 3  # the two matrices, the means, the branches
    np.testing.assert_allclose(tree["warp"].isel(node=slice(4, None), sample=0), 0.25)


def test_build_with_too_many_specimens_raises_before_matching():
    def matcher(a, b):
        raise AssertionError

    triangles = [np.array([[0, 0], [1, 0], [0, 1.0]])] * (MAX_ALL_PAIRS_SPECIMENS + 1)
    with pytest.raises(engine.InputError, match=r'limit is 300\. Use method="auto"'):
        engine.build(triangles, method="hill-taylor", matcher=matcher)
