import numpy as np
import pytest

import engine
from benchmarks import trials
from benchmarks.metric import score_landmarks, score_one_key_baseline
from engine.geometry.procrustes import estimate_pose

RECTANGLE = np.array([[0.0, 0], [2, 0], [2, 1], [0, 1]])


def get_key_points(trial):
    pairs = zip(trial.polylines, trial.key_positions, strict=True)
    return np.array([polyline.interpolate_points(positions) for polyline, positions in pairs])


@pytest.mark.parametrize("direction", [1, -1])
def test_smooth_polygon_in_either_direction_keeps_key_points_and_runs_anticlockwise(direction):
    vertices = RECTANGLE[::direction]
    curve = trials.smooth_polygon(vertices, np.arange(4))
    np.testing.assert_allclose(
        curve.polyline.interpolate_points(curve.key_positions), vertices, atol=1e-12
    )
    assert trials.count_windings(curve.key_positions[::direction]) == 1


def test_remove_mirror_images_with_reflected_minority_drops_it():
    curves = [
        trials.smooth_polygon(RECTANGLE * [sign, 1], np.arange(3)) for sign in (-1, 1, -1, -1)
    ]
    kept = trials.remove_mirror_images(curves)
    assert list(map(id, kept)) == [id(curves[index]) for index in (0, 2, 3)]


def test_make_trial_with_generated_hands_keeps_key_points_up_to_pose():
    trial = trials.make_trial("generated hands", specimen_count=6)
    population = engine.datasets.hands(trials.POPULATION_SIZE)["key_points"].values
    for key_points, polyline in zip(get_key_points(trial), trial.polylines, strict=True):
        residuals = estimate_pose(population, key_points).apply_inverse(population) - key_points
        # Resampling cuts a corner by up to half an edge, of which there are at least 400.
        assert np.abs(residuals).max(axis=(1, 2)).min() < polyline.length / 800


def test_make_trial_with_same_seed_is_repeatable_and_hides_start_and_direction():
    first, second, other = (trials.make_trial("generated hands", seed, 12) for seed in (1, 1, 2))
    np.testing.assert_array_equal(np.vstack(first.outlines), np.vstack(second.outlines))
    assert not np.allclose(first.key_positions, other.key_positions)
    assert np.ptp(first.key_positions[:, 0]) > 0.5
    is_anticlockwise = {
        np.array_equal(outline, polyline.vertices[:-1])
        for outline, polyline in zip(first.outlines, first.polylines, strict=True)
    }
    assert is_anticlockwise == {True, False}


@pytest.mark.parametrize(
    "names",
    [tuple(trials.CAPILLARY_TRIALS), pytest.param(("lungs", "hearts"), marks=pytest.mark.realdata)],
)
def test_make_trial_with_two_parts_of_one_set_shares_specimens_and_poses(names):
    def join_parts(parts):
        return np.concatenate(list(parts), axis=1)

    drawn = join_parts(get_key_points(trials.make_trial(name, specimen_count=4)) for name in names)
    population = join_parts(
        [curve.polyline.interpolate_points(curve.key_positions) for curve in curves]
        for curves in map(trials.load_population, names)
    )
    for key_points in drawn:
        residuals = estimate_pose(population, key_points).apply_inverse(population) - key_points
        assert np.abs(residuals).max(axis=(1, 2)).min() < 2e-3 * np.ptp(key_points, axis=0).max()


def test_make_trial_with_default_build_scores_better_than_one_key_point():
    trial = trials.make_trial("generated hands", specimen_count=8)
    points = engine.build(trial.outlines)["landmarks"]["points"].values
    assert score_landmarks(trial, points).error < score_one_key_baseline(trial, 128).error / 2
