"""Imputing, aligning and scoring new shapes as a model did its training shapes."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from engine.core import BoolArray, FloatArray, limit_blas_threads, track_progress
from engine.geometry import (
    SimilarityTransform,
    centre_points,
    compute_mean_shape,
    compute_norms,
    compute_rms_radius,
    estimate_pose,
    find_missing_points,
    mask_points,
    select_points,
)
from engine.imputation import ShapeImputer
from engine.models.denoising import denoise_shapes
from engine.models.linear import LinearShapeModel
from engine.models.spdm import ROGERS_GRAHAM

#: Distance, as a fraction of a shape's radius, within which it is one of the training shapes.
SAME_SHAPE_TOLERANCE = 1e-6


class ShapeFit(NamedTuple):
    """New shapes, complete and in a model's frame, with their scores and poses."""

    scores: FloatArray  # (shape, mode)
    aligned: FloatArray  # (shape, landmark, space)
    pose: SimilarityTransform


def fit_new_shapes(
    model: xr.Dataset, points: FloatArray, present: BoolArray, *, denoise: bool = False
) -> ShapeFit:
    """Fit `model` to `points` (shape, landmark, space), which are NaN where not observed.

    The fit is by least squares. With `denoise`, a structured model of the default method takes the
    scores and the pose from `denoise_shapes`.
    """
    completed = _impute_new_shapes(model, points)
    if model.attrs.get("structure_method") == ROGERS_GRAHAM:
        # That method aligns on the observed points alone.
        pose_points = points
        reference = compute_mean_shape(_get_observed_training_shapes(model))
    else:
        pose_points = completed
        reference = model.variables["mean_shape"].values
    scale = bool(model.attrs["scaled"])
    reference = centre_points(reference)
    if scale:
        reference /= np.linalg.norm(reference)
    pose = estimate_pose(pose_points, reference, scale)
    aligned = pose.apply_inverse(completed)
    if denoise and model.attrs.get("structure_method") == "auto":
        missing = find_missing_points(points)
        denoised = pose.apply(denoise_shapes(model, aligned, missing, present))
        denoised = _impute_new_shapes(model, mask_points(denoised, missing))
        pose = estimate_pose(denoised, reference, scale)
        aligned = pose.apply_inverse(denoised)
    scores = LinearShapeModel.from_dataset(model).project_shapes(aligned, present=present)
    return ShapeFit(scores, pose.apply_inverse(completed), pose)


def _get_observed_training_shapes(model: xr.Dataset) -> FloatArray:
    """Return the aligned shapes with NaN where imputed, except on a landmark that always is."""
    imputed = model.variables["imputed"].values
    return mask_points(model.variables["aligned"].values, imputed & ~imputed.all(axis=0))


def _impute_new_shapes(model: xr.Dataset, points: FloatArray) -> FloatArray:
    missing = find_missing_points(points)
    if not missing.any():
        return points
    completed = _restore_training_shapes(model, points)
    is_new = find_missing_points(completed).any(axis=1)
    if is_new.any():
        training_shapes = _get_observed_training_shapes(model)
        with track_progress("Imputing"), limit_blas_threads():
            imputer = ShapeImputer(training_shapes, model["landmark_part"].values, missing[is_new])
            completed[is_new] = imputer.impute_points(points[is_new])
    return select_points(missing, completed, points)


def _restore_training_shapes(model: xr.Dataset, points: FloatArray) -> FloatArray:
    """Give each of `points` that is a training shape, in any pose, the values it had in training.

    Imputing it again would count its own data twice, and change its scores.
    """
    training_shapes = model.variables["aligned"].values
    imputed = model.variables["imputed"].values
    signatures = _compute_signatures(mask_points(training_shapes, imputed))
    order = np.argsort(signatures)
    midpoints = (signatures[order][1:] + signatures[order][:-1]) / 2
    nearest_rows = order[np.searchsorted(midpoints, _compute_signatures(points))]
    candidates = training_shapes[nearest_rows]
    candidates = estimate_pose(points, candidates).apply(candidates)
    max_distances = np.nanmax(compute_norms(candidates - points), axis=1)
    is_same = max_distances <= SAME_SHAPE_TOLERANCE * compute_rms_radius(candidates)
    is_same &= (imputed[nearest_rows] == find_missing_points(points)).all(axis=1)
    return np.where(is_same[:, None, None], candidates, points)


def _compute_signatures(shapes: FloatArray) -> FloatArray:
    """Return one number for each shape that does not depend on its pose."""
    radii = np.nan_to_num(compute_norms(centre_points(shapes)))
    return radii @ np.cos(np.arange(shapes.shape[1])) / radii.sum(axis=1)
