"""The default imputation: regularised EM on control landmarks, extended to the others."""

import numpy as np

from engine.core import BoolArray, FloatArray, IntArray, ceil_divide
from engine.geometry import align_shapes, compute_mean_shape, estimate_pose, find_missing_points
from engine.imputation.regularised_em import (
    GaussianShapeModel,
    fit_gaussian_model,
    predict_missing_points,
)
from engine.imputation.result import ImputationResult
from engine.imputation.subsampling import extend_from_controls, select_control_indices

#: More control landmarks than this are imputed as interleaved subsets, each independently.
MAX_CONTROL_COUNT = 512


class ShapeImputer:
    """Imputes new shapes from aligned `training_shapes`, which may have missing points too.

    `missing` (pattern, point) holds the patterns of missing points that the new shapes will have.
    """

    def __init__(self, training_shapes: FloatArray, parts: np.ndarray, missing: BoolArray) -> None:
        self._training_shapes = training_shapes
        self._parts = parts
        all_missing = np.vstack([find_missing_points(training_shapes), missing])
        self._control_indices = select_control_indices(all_missing, parts)
        controls, self._models = _fit_control_models(training_shapes, parts, self._control_indices)
        self._training_controls = controls.points

    def impute_points(self, points: FloatArray) -> FloatArray:
        """Impute each of `points` (shape, point, space) independently, in its own frame."""
        training_count = len(self._training_shapes)
        pose = estimate_pose(points, compute_mean_shape(self._training_shapes))
        aligned = np.vstack([self._training_shapes, pose.apply_inverse(points)])
        controls = aligned.take(self._control_indices, axis=1)
        controls[:training_count] = self._training_controls
        for start, model in enumerate(self._models):
            subset = controls[training_count:, start :: len(self._models)]
            subset[:] = predict_missing_points(model, subset)
        result = extend_from_controls(
            aligned, self._parts, self._control_indices, ImputationResult(controls), training_count
        )
        return pose.apply(result.points[training_count:])


def impute_shapes(
    points: FloatArray, parts: np.ndarray, with_covariance: bool = False
) -> ImputationResult:
    """Impute `points` (shape, point, space) from each other, in each shape's own frame."""
    aligned, pose = align_shapes(points)
    control_indices = select_control_indices(find_missing_points(aligned), parts)
    controls, _ = _fit_control_models(aligned, parts, control_indices)
    if not with_covariance:
        controls = ImputationResult(controls.points)
    result = extend_from_controls(aligned, parts, control_indices, controls, len(aligned))
    return result.apply_pose(pose)


def _fit_control_models(
    aligned: FloatArray, parts: np.ndarray, control_indices: IntArray
) -> tuple[ImputationResult, list[GaussianShapeModel]]:
    """Impute the control landmarks, and return the model of each interleaved subset."""
    points = aligned.take(control_indices, axis=1)
    covariance = np.empty((*points.shape, points.shape[-1]))
    subset_count = ceil_divide(len(control_indices), MAX_CONTROL_COUNT)
    models = []
    for start in range(subset_count):
        subset = slice(start, None, subset_count)
        result, model = fit_gaussian_model(points[:, subset], parts[control_indices[subset]])
        points[:, subset] = result.points
        covariance[:, subset] = result.covariance
        models.append(model)
    return ImputationResult(points, covariance), models
