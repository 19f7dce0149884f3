"""The key-point error of landmarks on a trial, and two baselines that are given the key points.

Landmarks define a map between any two outlines, linear in arc length between neighbouring
landmarks. The error is the distance along the target outline from a mapped key point to the true
one, as a percentage of the perimeter, averaged over all key points and ordered pairs of specimens.
"""

from dataclasses import dataclass

import numpy as np

from benchmarks.trials import Trial, count_windings
from engine.core.typing import FloatArray
from engine.geometry.procrustes import align_shapes

#: Points on each outline from which the Procrustes variance is computed.
VARIANCE_SAMPLE_COUNT = 256


@dataclass(frozen=True)
class Score:
    """How well landmarks correspond."""

    #: The key-point error with each specimen as the target, in percent of the perimeter.
    specimen_errors: FloatArray
    #: Specimens whose landmarks do not run once round the outline, in the majority's direction.
    disordered_count: int
    #: The largest mean arc length between neighbouring landmarks; 1 is equal spacing.
    max_spacing: float
    #: Total Procrustes variance after resampling evenly, so that clustering cannot lower it.
    variance: float

    @property
    def error(self) -> float:
        """The mean key-point error."""
        return float(self.specimen_errors.mean())

    @property
    def max_error(self) -> float:
        """The key-point error of the worst specimen."""
        return float(self.specimen_errors.max())


def score_landmarks(trial: Trial, points: FloatArray) -> Score:
    """Score landmarks (specimen, landmark, 2) that lie on the trial's outlines."""
    positions = [
        polyline.find_nearest_positions(specimen_points)
        for polyline, specimen_points in zip(trial.polylines, np.asarray(points), strict=True)
    ]
    return score_positions(trial, np.array(positions))


def score_positions(trial: Trial, arc_positions: FloatArray) -> Score:
    """Score landmarks given as arc positions (specimen, landmark) on `trial.polylines`."""
    forward = arc_positions % 1
    backward = forward[:, ::-1]
    is_reversed = np.median(count_windings(backward)) < np.median(count_windings(forward))
    positions = backward if is_reversed else forward
    warps = _make_monotone_warps(positions)
    mean_warp = (warps - warps[:, :1]).mean(axis=0)
    return Score(
        specimen_errors=_compute_specimen_errors(warps, trial.key_positions),
        disordered_count=int((count_windings(positions) > 1).sum()),
        max_spacing=float(np.diff(mean_warp).max() * positions.shape[1]),
        variance=_compute_variance(trial, warps, mean_warp),
    )


def subtract_positions(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the signed shorter arc from `second` to `first` on a closed curve."""
    difference = first - second
    return difference - np.rint(difference)


def score_one_key_baseline(trial: Trial, landmark_count: int) -> Score:
    """Score equal spacing from one true key point: the one that gives the lowest error."""
    offsets = np.arange(landmark_count) / landmark_count
    scores = [score_positions(trial, start[:, None] + offsets) for start in trial.key_positions.T]
    return min(scores, key=lambda score: score.error)


def score_all_keys_baseline(trial: Trial, landmark_count: int) -> Score:
    """Score equal spacing between all the true key points: Hill and Taylor's manual model."""
    starts = trial.key_positions[:, :1]
    key_offsets = np.sort((trial.key_positions - starts) % 1, axis=1)
    key_offsets = np.pad(key_offsets, [(0, 0), (0, 1)], constant_values=1)
    mean_offsets = np.arange(landmark_count) / landmark_count
    offsets = [np.interp(mean_offsets, key_offsets.mean(axis=0), row) for row in key_offsets]
    return score_positions(trial, starts + np.array(offsets))


def _make_monotone_warps(positions: FloatArray) -> FloatArray:
    """Unwrap `positions` into non-decreasing rows, each ending on its first landmark again."""
    closed_positions = np.column_stack([positions, positions[:, 0]])
    return np.maximum.accumulate(np.unwrap(closed_positions, period=1), axis=1)


def _compute_specimen_errors(warps: FloatArray, key_positions: FloatArray) -> FloatArray:
    """Return the mean error, in percent, of the other specimens' key points on each specimen."""
    specimen_count, node_count = warps.shape
    landmark_indices = np.arange(node_count)
    unwrapped_keys = warps[:, :1] + (key_positions - warps[:, :1]) % 1
    # The fractional landmark index of each key point, (source, key).
    key_indices = np.array(
        [
            np.interp(keys, warp, landmark_indices)
            for keys, warp in zip(unwrapped_keys, warps, strict=True)
        ]
    )
    # Each key point mapped to each specimen, (target, source, key).
    mapped_keys = np.array([np.interp(key_indices, landmark_indices, warp) for warp in warps])
    pair_errors = np.abs(subtract_positions(mapped_keys, key_positions[:, None])).mean(axis=2)
    np.fill_diagonal(pair_errors, 0)
    return 100 * pair_errors.sum(axis=1) / (specimen_count - 1)


def _compute_variance(trial: Trial, warps: FloatArray, mean_warp: FloatArray) -> float:
    """Return the Procrustes variance of corresponding points that are evenly spaced on average."""
    mean_positions = np.arange(VARIANCE_SAMPLE_COUNT) / VARIANCE_SAMPLE_COUNT
    points = [
        polyline.interpolate_points(np.interp(mean_positions, mean_warp, warp))
        for polyline, warp in zip(trial.polylines, warps, strict=True)
    ]
    aligned, _ = align_shapes(np.array(points))
    return float(aligned.var(axis=0, ddof=1).sum())
