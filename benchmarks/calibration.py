"""Calibration of the covariance that imputation reports."""

import numpy as np
import scipy.stats
import xarray as xr

from engine.core.typing import BoolArray, FloatArray

CONFIDENCE_LEVEL = 0.9


def find_covered_points(imputed: xr.Dataset, true_points: FloatArray) -> BoolArray:
    """Return, for each imputed point, whether its confidence region holds the true point."""
    is_imputed = imputed["imputed"].values
    residuals = (imputed["points"].values - true_points)[is_imputed]
    covariances = imputed["covariance"].values[is_imputed]
    weighted_residuals = np.linalg.solve(covariances, residuals[..., None])[..., 0]
    squared_distances = np.vecdot(residuals, weighted_residuals)
    return squared_distances < scipy.stats.chi2.ppf(CONFIDENCE_LEVEL, residuals.shape[-1])
