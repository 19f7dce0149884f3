import numpy as np
import pytest

import engine
from benchmarks.metric import (
    score_all_keys_baseline,
    score_landmarks,
    score_one_key_baseline,
    score_positions,
)
from benchmarks.trials import Trial
from engine.geometry.polyline import Polyline
from tests.support import real_data

SQUARE = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
EVEN_POSITIONS = np.arange(16) / 16


def make_square_trial(key_positions):
    count = len(key_positions)
    return Trial([SQUARE] * count, [Polyline(SQUARE, closed=True)] * count, np.array(key_positions))


def test_score_positions_with_true_correspondence_gives_zero_error():
    starts = np.array([[0.0], [0.3], [0.95]])
    trial = make_square_trial((starts + np.array([0.1, 0.6])) % 1)
    score = score_positions(trial, starts + EVEN_POSITIONS)
    assert score.error == pytest.approx(0, abs=1e-12)
    assert score.max_spacing == pytest.approx(1)
    assert score.disordered_count == 0


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(("shift", "expected"), [(0.1, 10), (0.5, 50), (0.9, 10)])
def test_score_landmarks_with_one_shifted_specimen_gives_shorter_arc(shift, expected, direction):
    trial = make_square_trial([[0.05, 0.7]] * 3)
    positions = np.array([[0], [0], [shift]]) + direction * EVEN_POSITIONS
    score = score_landmarks(trial, trial.polylines[0].interpolate_points(positions))
    np.testing.assert_allclose(score.specimen_errors, [expected / 2, expected / 2, expected])
    assert score.error == pytest.approx(2 * expected / 3)
    assert score.max_error == pytest.approx(expected)
    assert score.disordered_count == 0


def test_score_positions_with_uneven_landmarks_interpolates_between_them():
    trial = make_square_trial([[0.125], [0.125]])
    score = score_positions(trial, np.array([[0, 0.25, 0.5, 0.75], [0, 0.125, 0.5, 0.75]]))
    # The key points map to 0.25 on the first specimen, and to 0.0625 on the second.
    np.testing.assert_allclose(score.specimen_errors, [12.5, 6.25])
    assert score.max_spacing == pytest.approx(4 * (0.25 + 0.375) / 2)


def test_score_positions_with_swapped_or_reversed_landmarks_counts_disordered_specimens():
    positions = np.tile(EVEN_POSITIONS, (5, 1))
    positions[0, [3, 4]] = positions[0, [4, 3]]
    positions[1] = EVEN_POSITIONS[::-1]
    assert score_positions(make_square_trial([[0.0]] * 5), positions).disordered_count == 2


def test_score_positions_with_clustered_landmarks_does_not_lower_variance():
    trial = make_square_trial([[0.0]] * 2)
    starts = np.array([[0], [0.1]])
    even = score_positions(trial, starts + EVEN_POSITIONS)
    clustered = score_positions(trial, starts + EVEN_POSITIONS**3)
    assert even.variance > 1e-3
    assert clustered.variance == pytest.approx(even.variance)


def test_baselines_with_unequal_key_spacing_give_exact_errors():
    trial = make_square_trial([[0, 0.4], [0, 0.6]])
    assert score_one_key_baseline(trial, 16).error == pytest.approx(10)
    assert score_all_keys_baseline(trial, 16).error == pytest.approx(0, abs=1e-12)


@pytest.mark.realdata
@pytest.mark.parametrize("name", ["leaves", "hearts"])
def test_score_landmarks_on_referee_trial_agrees_with_referee(name):
    referee = real_data.load_referee()
    referee_trial = real_data.make_referee_trial(name, 100, size=12)
    polylines = [Polyline(np.c_[z.real, z.imag], closed=True) for z in referee_trial.curves]
    trial = Trial(referee_trial.outlines, polylines, referee_trial.truth)
    built = engine.build(trial.outlines)["landmarks"]["points"].values
    disordered = built.copy()
    disordered[0, [3, 9]] = built[0, [9, 3]]
    for score, points in [
        (score_landmarks(trial, built), built),
        (score_landmarks(trial, disordered), disordered),
        (score_one_key_baseline(trial, 128), referee.one_point(referee_trial)),
        (score_all_keys_baseline(trial, 128), referee.manual(referee_trial)),
    ]:
        expected = referee.score(referee_trial, points)
        np.testing.assert_allclose(score.specimen_errors, expected.errors, rtol=1e-9)
        assert score.disordered_count == expected.disordered
        assert score.max_spacing == pytest.approx(expected.gap)
        # The referee projects the aligned shapes onto the tangent space, which adds variance.
        assert score.variance == pytest.approx(expected.variance, rel=0.1)
