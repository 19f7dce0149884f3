import numpy as np
import pytest

from engine import datasets
from engine.correspondence import FragmentFitter
from engine.geometry import compute_rms_radius, estimate_pose

TRAINING_CURVES = datasets.hands(30, truth=True)["points"].values[:, ::4]
NEW_CURVES = datasets.hands(6, seed=1, truth=True)["points"].values[:, ::4]


@pytest.fixture(scope="module")
def fitter():
    return FragmentFitter(TRAINING_CURVES)


def compute_mean_distance(points, arc):
    return np.linalg.norm(points[:, None] - arc, axis=-1).min(axis=1).mean()


def test_predicted_arc_is_nearer_than_that_of_the_aligned_mean(fitter):
    mean_curve = estimate_pose(TRAINING_CURVES, TRAINING_CURVES[0]).apply_inverse(TRAINING_CURVES)
    mean_curve = mean_curve.mean(axis=0)
    observed_count = 3 * len(mean_curve) // 4
    errors = []
    for row, curve in enumerate(NEW_CURVES):
        fragment, expected = np.split(np.roll(curve, 17 * row, axis=0), [observed_count])
        mean_fragment, mean_arc = np.split(np.roll(mean_curve, 17 * row, axis=0), [observed_count])
        baseline = estimate_pose(fragment[None], mean_fragment).apply(mean_arc)[0]
        actual = fitter.predict_missing_arc(fragment)
        distances = [compute_mean_distance(expected, arc) for arc in (actual, baseline)]
        errors.append(distances / compute_rms_radius(curve))
    error, baseline_error = np.mean(errors, axis=0)
    assert error < 0.7 * baseline_error


def test_predicted_arc_is_independent_of_pose_and_direction(fitter):
    fragment = NEW_CURVES[0, 10:80]
    matrix = np.array([[3.0, 4.0], [-4.0, 3.0]])
    expected = fitter.predict_missing_arc(fragment)[::-1] @ matrix + 1000
    actual = fitter.predict_missing_arc(fragment[::-1] @ matrix + 1000)
    np.testing.assert_allclose(actual, expected, atol=1e-4)
