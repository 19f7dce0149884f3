"""The forward-backward kernel, against an enumeration of all paths."""

import itertools

import numpy as np
import pytest

from engine.correspondence.matching.soft_dtw import compute_step_probabilities
from engine.correspondence.warps import load_warp_kernels, make_identity_warp


def test_run_forward_backward_on_open_curve_averages_all_paths():
    rng = np.random.default_rng(0)
    kernels = load_warp_kernels()
    count = 6
    means, features = rng.normal(size=(2, 1, 2, count))
    weights = rng.uniform(0.5, 2, (1, 2, count))
    steps = compute_step_probabilities(0.8)
    observed = np.ones((1, count))
    identity = make_identity_warp(count)[None]
    no_targets = np.full((1, count), np.nan)
    warps = np.empty((1, count))
    costs = np.empty(1)
    kernels.run_forward_backward(
        means, weights, features, observed, identity, no_targets, steps, 0.0, 16, 0, warps, costs
    )

    differences = means[0, :, :, None] - features[0, :, None]
    misfit = (weights[0, :, :, None] * differences**2).sum(axis=0)
    likelihood = (1 + misfit / kernels.TAIL_EXPONENT) ** -kernels.TAIL_EXPONENT
    paths = np.array(list(itertools.combinations_with_replacement(range(count), count)))
    paths = paths[(np.diff(paths) <= 4).all(axis=1)]
    joint = likelihood[np.arange(count), paths].prod(axis=1) * steps[np.diff(paths)].prod(axis=1)
    assert warps[0] == pytest.approx(joint @ paths / joint.sum() / (count - 1))
    assert costs[0] == pytest.approx(-np.log(joint.sum() / likelihood[0].sum()) / (count - 1))


def test_compute_step_probabilities_has_sum_and_mean_one():
    assert compute_step_probabilities(0.6).sum() == pytest.approx(1)
    assert compute_step_probabilities(0.6) @ np.arange(5) == pytest.approx(1)
