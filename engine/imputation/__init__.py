"""Estimating the points that were not observed."""

from engine.imputation.aligned_shapes import impute_aligned_shapes
from engine.imputation.api import IMPUTATION_METHODS, ImputationMethod, impute
from engine.imputation.default_method import ShapeImputer, impute_shapes
from engine.imputation.observed_points import get_observed_points, get_training_points
from engine.imputation.pose_basis import compute_pose_basis
from engine.imputation.regularised_em import fit_gaussian_model
from engine.imputation.result import assign_covariance, compute_traces, transform_covariance

__all__ = [
    "IMPUTATION_METHODS",
    "ImputationMethod",
    "ShapeImputer",
    "assign_covariance",
    "compute_pose_basis",
    "compute_traces",
    "fit_gaussian_model",
    "get_observed_points",
    "get_training_points",
    "impute",
    "impute_aligned_shapes",
    "impute_shapes",
    "transform_covariance",
]
