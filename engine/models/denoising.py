"""The shape constraint of a structured model: the posterior mean of a noisy shape."""

import numpy as np
import xarray as xr

from engine.core import BoolArray, FloatArray
from engine.geometry import (
    compute_rms_norm,
    compute_rms_radius,
    flatten_points,
    mask_points,
    unflatten_points,
)
from engine.imputation import compute_pose_basis
from engine.linalg import find_missing_patterns
from engine.models.linear import LinearShapeModel
from engine.models.score_distribution import ScoreDistribution

#: Residual, as a fraction of the mean shape's radius, below which a shape has no noise.
MIN_RELATIVE_RESIDUAL = 1e-5
#: Fixed-point iterations towards the noise variance of maximum marginal likelihood.
NOISE_ITERATION_COUNT = 10


def denoise_shapes(
    model: xr.Dataset, aligned: FloatArray, missing: BoolArray, present: BoolArray
) -> FloatArray:
    """Move complete `aligned` shapes towards their posterior means, given `present`.

    Each moves by the fraction of its squared residual that exceeds every training shape's, so a
    training shape does not move. The `missing` (shape, landmark) points are not evidence.
    """
    linear_model = LinearShapeModel.from_dataset(model)
    training_residuals = _compute_residuals(
        linear_model, *(model.variables[name].values for name in ("aligned", "imputed", "present"))
    )
    min_residual = MIN_RELATIVE_RESIDUAL * compute_rms_radius(linear_model.mean_shape)
    max_clean_residual = max(training_residuals.max(), min_residual)
    residuals = _compute_residuals(linear_model, aligned, missing, present)
    rows = np.flatnonzero(residuals > max_clean_residual)
    denoised = aligned.copy()
    if len(rows):
        posterior_means = _compute_posterior_means(
            model, aligned[rows], missing[rows], present[rows]
        )
        noise_fractions = 1 - (max_clean_residual / residuals[rows]) ** 2
        denoised[rows] += noise_fractions[:, None, None] * (posterior_means - aligned[rows])
    return denoised


def _compute_residuals(
    model: LinearShapeModel, aligned: FloatArray, missing: BoolArray, present: BoolArray
) -> FloatArray:
    """Return the root mean square distance of the observed points from their projection."""
    fitted = model.reconstruct_shapes(model.project_shapes(aligned, present=present))
    return compute_rms_norm(mask_points(aligned - fitted, missing))


def _compute_posterior_means(
    model: xr.Dataset, aligned: FloatArray, missing: BoolArray, present: BoolArray
) -> FloatArray:
    """Return the expected shapes in the frame of `aligned`, with a flat prior on their pose."""
    dimension_count = aligned.shape[-1]
    linear_model = LinearShapeModel.from_dataset(model)
    distribution = ScoreDistribution.from_scores(model, model.variables["scores"].values)
    factors = distribution.residual_factor @ flatten_points(linear_model.modes)
    means = linear_model.reconstruct_shapes(distribution.predict_scores(present))
    # A constant last column makes the complete shapes a pattern too.
    patterns = find_missing_patterns(np.column_stack([missing, np.ones(len(missing), dtype=bool)]))
    for rows, _ in patterns:
        is_observed = np.repeat(~missing[rows[0]], dimension_count)
        pose_basis = compute_pose_basis(means[rows].mean(axis=0), bool(model.attrs["scaled"]))
        pose_solver = np.linalg.pinv(pose_basis[:, is_observed])
        offsets = flatten_points(aligned[rows] - means[rows])[:, is_observed]
        pose_offsets = offsets @ pose_solver @ pose_basis
        shape_factors = factors - factors[:, is_observed] @ pose_solver @ pose_basis
        coefficients = _solve_ridge_regression(
            shape_factors[:, is_observed],
            offsets - pose_offsets[:, is_observed],
            is_observed.sum() - len(pose_basis),
        )
        means[rows] += unflatten_points(
            pose_offsets + coefficients @ shape_factors, dimension_count
        )
    return means


def _solve_ridge_regression(factors: FloatArray, targets: FloatArray, df: int) -> FloatArray:
    """Return the posterior means of standard normal c, where `targets` = c @ `factors` + noise.

    Each row has `df` degrees of freedom, and a noise variance of its own (MacKay's iteration).
    """
    eigenvalues, eigenvectors = np.linalg.eigh(factors @ factors.T)
    eigenvalues = np.maximum(eigenvalues, 0)
    products = targets @ factors.T @ eigenvectors
    square_sums = np.vecdot(targets, targets)[:, None]
    min_variance = MIN_RELATIVE_RESIDUAL**2 * (eigenvalues[-1] or 1)
    noise_variance = square_sums / max(df, 1) + min_variance
    for _ in range(NOISE_ITERATION_COUNT):
        variance = eigenvalues + noise_variance
        explained = (products**2 * (variance + noise_variance) / variance**2).sum(1, keepdims=True)
        residual_df = np.maximum(df - (eigenvalues / variance).sum(axis=1, keepdims=True), 1)
        noise_variance = np.maximum((square_sums - explained) / residual_df, min_variance)
    return products / (eigenvalues + noise_variance) @ eigenvectors.T
