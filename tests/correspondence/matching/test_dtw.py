"""The dynamic programme, against an enumeration of all paths."""

import numpy as np
import pytest

from engine.correspondence.matching.curvature import CURVATURE_SCALES, compute_curvature
from engine.correspondence.matching.dtw import SingleCurve, find_warping_paths, select_best_match
from engine.correspondence.warps import make_identity_warp


def enumerate_path_costs(cost_matrix, warp_penalty, row, column, end):
    """Yield the cost of each path from (row, column) to `end`, with periodic indices."""
    if (row, column) == end:
        yield 0.0
    for row_step, column_step in ((1, 1), (1, 0), (0, 1)):
        cell_index = row + row_step, column + column_step
        if cell_index[0] <= end[0] and cell_index[1] <= end[1]:
            cell = cost_matrix[
                cell_index[0] % len(cost_matrix), cell_index[1] % cost_matrix.shape[1]
            ]
            step = 2 * cell if row_step and column_step else cell + warp_penalty
            yield from (
                step + rest
                for rest in enumerate_path_costs(cost_matrix, warp_penalty, *cell_index, end)
            )


def make_curve(sample_count, closed):
    return SingleCurve(np.zeros(sample_count, dtype=complex), np.ones(sample_count), closed)


@pytest.mark.parametrize("seed", range(40))
def test_find_warping_paths_on_closed_curves_is_optimal_from_every_start(seed):
    rng = np.random.default_rng(seed)
    row_count, column_count = rng.integers(2, 6, 2)
    # Few values make many ties, which is where the bounds between paths could go wrong.
    cost_matrix = rng.integers(0, 4 if seed % 2 else 99, (row_count, column_count)) / 4
    warp_penalty = seed % 3 / 4
    periodic_matrix = np.pad(cost_matrix, (0, 1), mode="wrap")
    actual = find_warping_paths(
        periodic_matrix,
        make_curve(row_count + 1, True),
        make_curve(column_count + 1, True),
        warp_penalty,
    )
    expected = [
        min(
            enumerate_path_costs(
                cost_matrix, warp_penalty, 0, start, (row_count, start + column_count)
            )
        )
        for start in range(column_count + 1)
    ]
    np.testing.assert_allclose(actual.cost * (row_count + column_count), expected, rtol=1e-12)
    assert (np.diff(actual.warps) > -1e-12).all()


@pytest.mark.parametrize("seed", range(10))
def test_find_warping_paths_on_open_curves_is_optimal_between_ends(seed):
    cost_matrix = np.random.default_rng(seed).integers(0, 20, (5, 6)) / 4
    actual = find_warping_paths(cost_matrix, make_curve(5, False), make_curve(6, False), 0.5)
    assert actual.cost * 9 == pytest.approx(
        [min(enumerate_path_costs(cost_matrix, 0.5, 0, 0, (4, 5)))]
    )
    assert select_best_match(actual).warp[[0, -1]].tolist() == [0, 1]


def test_select_best_match_follows_minimum_across_period_boundary():
    true_warp = 0.7 + make_identity_warp(129) + 0.05 * np.sin(2 * np.pi * make_identity_warp(129))
    cost_matrix = np.abs((make_identity_warp(129) - true_warp[:, None] + 0.5) % 1 - 0.5)
    actual = select_best_match(
        find_warping_paths(cost_matrix, make_curve(129, True), make_curve(129, True), 0.0)
    )
    assert np.abs(actual.warp - true_warp).max() < 0.5 / 128


def test_compute_curvature_of_circle_is_constant():
    circle = SingleCurve(7 * np.exp(2j * np.pi * make_identity_warp(129)), np.ones(129), True)
    np.testing.assert_allclose(
        compute_curvature(circle), np.tile(2 * np.pi * np.array(CURVATURE_SCALES), (129, 1))
    )


def test_compute_curvature_at_cusp_is_invariant_to_rotation():
    corners = [0, 8, 8 + 4j, 12 + 4j, 8 + 4j, 8 + 8j, 8j, 0]
    spur = np.interp(np.arange(41), [0, 8, 12, 16, 20, 24, 32, 40], corners)
    actual = [
        compute_curvature(SingleCurve(spur * np.exp(1j * angle) + angle, np.ones(41), True))
        for angle in range(12)
    ]
    np.testing.assert_allclose(actual, [actual[0]] * 12, atol=1e-7)
