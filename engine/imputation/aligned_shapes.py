"""The classical methods and the thin-plate spline, applied to shapes in a common frame."""

import numpy as np
import scipy

from engine.core import FloatArray
from engine.geometry import (
    compute_mean_shape,
    find_missing_points,
    flatten_points,
    mask_points,
    unflatten_points,
    warp_points,
)
from engine.imputation.classical import StopRule, impute_by_em, impute_matrix
from engine.imputation.pose_basis import compute_pose_basis
from engine.imputation.result import ImputationResult
from engine.linalg import find_missing_patterns

#: The fraction of the observed points that is held out to calibrate the covariance of EM.
CALIBRATION_FRACTION = 0.1
#: The fraction of those points that their confidence regions must contain.
CONFIDENCE_LEVEL = 0.9


def impute_aligned_shapes(aligned: FloatArray, method: str, stop: StopRule) -> ImputationResult:
    """Impute `aligned` (shape, point, space) by any `method` of `impute` but "auto"."""
    if method == "em":
        return _impute_by_calibrated_em(aligned)
    if method == "tps":
        return ImputationResult(_impute_by_spline(aligned))
    completed = impute_matrix(flatten_points(aligned), method, stop)
    return ImputationResult(unflatten_points(completed, aligned.shape[-1]))


def _impute_by_spline(aligned: FloatArray) -> FloatArray:
    """Warp the mean shape onto the observed points of each shape."""
    mean_shape = compute_mean_shape(aligned)
    completed = aligned.copy()
    for rows, missing_indices in find_missing_patterns(find_missing_points(aligned)):
        knots = np.delete(mean_shape, missing_indices, axis=0)
        targets = np.delete(aligned[rows], missing_indices, axis=1)
        warped = warp_points(knots, targets, mean_shape[missing_indices])
        completed[rows[:, None], missing_indices] = warped
    return completed


def _impute_by_calibrated_em(aligned: FloatArray) -> ImputationResult:
    """Run EM, and inflate its covariance until it reaches `CONFIDENCE_LEVEL` on held-out points.

    The most likely Gaussian overfits few specimens, and so underestimates its own error.
    """
    dimension_count = aligned.shape[-1]
    pose_basis = compute_pose_basis(compute_mean_shape(aligned))

    def run_em(shapes: FloatArray) -> tuple[FloatArray, FloatArray]:
        moments = impute_by_em(flatten_points(shapes), pose_basis, dimension_count)
        return unflatten_points(moments.mean, dimension_count), moments.covariance_blocks

    points, covariance = run_em(aligned)
    observed = ~find_missing_points(aligned)
    held_out = observed.copy()
    held_out[observed] = np.random.default_rng(0).random(observed.sum()) < CALIBRATION_FRACTION
    held_out &= (observed & ~held_out).any(axis=0)
    if not held_out.any():
        return ImputationResult(points, covariance)
    trial_points, trial_covariance = run_em(mask_points(aligned, held_out))
    errors = (trial_points - aligned)[held_out]
    weighted_errors = np.linalg.solve(trial_covariance[held_out], errors[..., None])[..., 0]
    actual_quantile = np.quantile(np.vecdot(errors, weighted_errors), CONFIDENCE_LEVEL)
    expected_quantile = scipy.special.chdtri(dimension_count, 1 - CONFIDENCE_LEVEL)
    return ImputationResult(points, max(1.0, actual_quantile / expected_quantile) * covariance)
