"""Interpolating, inverting and deforming warps."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.correspondence.warps import (
    deform_positions,
    enforce_min_step,
    interpolate_periodic,
    invert_warps,
    make_uniform_parameters,
    make_warps_from_steps,
)

SEEDS = st.integers(0, 10**6)


def make_random_warps(seed, closed):
    rng = np.random.default_rng(seed)
    warps = make_warps_from_steps(rng.gamma(1, size=(3, 16)) + 0.01)
    return warps + rng.uniform(-2, 2, (3, 1)) if closed else warps


def test_interpolate_periodic_outside_first_period_adds_whole_periods():
    values = interpolate_periodic(np.array([[0.1, 0.3, 1.1]]), np.array([0.25, 1.25, -0.25]))
    assert values[0] == pytest.approx([0.2, 1.2, -0.3])


@given(SEEDS, st.sampled_from([1, -1]))
def test_invert_warps_in_either_direction_undoes_interpolation(seed, direction):
    warps = direction * make_random_warps(seed, closed=True)
    positions = np.random.default_rng(seed).uniform(-2, 2, (3, 9))
    assert invert_warps(warps, interpolate_periodic(warps, positions)) == pytest.approx(positions)


@given(SEEDS, st.booleans())
def test_enforce_min_step_widens_only_short_steps_and_keeps_period(seed, closed):
    warps = enforce_min_step(make_random_warps(seed, closed), closed, 0.3)
    assert np.diff(warps).min() >= 0.3 / 16 - 1e-12
    assert warps[:, -1] - warps[:, 0] == pytest.approx(1)
    assert enforce_min_step(warps, closed, 0.2) == pytest.approx(warps)


@given(st.floats(0.02, 0.98), st.integers(1, 30), st.booleans())
def test_deform_positions_reaches_target_and_keeps_order(target, index, closed):
    positions = make_uniform_parameters(33 - closed, closed)
    deformed = deform_positions(positions, positions[[index]], np.array([target]), closed)
    assert deformed[index] % 1 == pytest.approx(target)
    assert (np.diff(deformed) > 0).all()
    if closed:
        assert deformed[-1] - deformed[0] < 1
    else:
        assert deformed[[0, -1]] == pytest.approx([0, 1])


def test_deform_positions_with_small_move_keeps_distant_positions():
    positions = make_uniform_parameters(100, closed=True)
    deformed = deform_positions(positions, np.array([0.5]), np.array([0.51]), closed=True)
    assert deformed[:45] == pytest.approx(positions[:45])
    assert deformed[56:] == pytest.approx(positions[56:])
