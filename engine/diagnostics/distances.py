"""The distance of each specimen within a model, and from it."""

from __future__ import annotations

from typing import cast

import numpy as np
import xarray as xr

from engine.core import FloatArray, track_progress, update_progress
from engine.data import (
    Data,
    MirrorOption,
    check_mirror_applies,
    get_dataset,
    get_flags,
    get_mirror_option,
    get_specimen_coords,
)
from engine.diagnostics.p_values import compute_p_values
from engine.geometry import compute_centroid_size, compute_rms_norm, compute_squared_norms
from engine.imputation import get_observed_points
from engine.linalg import compute_leave_one_out_pca
from engine.models import (
    DataLike,
    LinearShapeModel,
    as_model,
    compute_full_decomposition,
    fit_new_shapes,
    prepare_landmarks,
    rename_reserved_covariates,
)

_PROGRESS_STAGE = "Leaving out each specimen"


def model_distances(
    model: DataLike, landmarks: DataLike | None = None, *, mirror: MirrorOption = None
) -> xr.Dataset:
    """Measure each specimen's distance within a model, and from it.

    Parameters
    ----------
    model : xarray.Dataset or xarray.DataTree
        A model, a study, or landmarks to which the default model is fitted.
    landmarks : xarray.Dataset or xarray.DataTree, optional
        New specimens. By default each training specimen is measured against the mean and modes of
        the others, so that a mode of its own cannot explain it.
    mirror : "auto", False or list of ids, optional
        The specimens of `landmarks` to reflect, as in `project`.

    Returns
    -------
    xarray.Dataset
        - ``within_model`` (specimen), the Mahalanobis length of the scores.
        - ``from_model`` (specimen), the root mean square distance of the observed points from the
          least-squares fit, as a fraction of the shape's radius.
        - ``p_value`` (specimen), the probability that an ordinary specimen which the model has not
          seen is at least as far from the training shapes. It ignores the sliding of landmarks
          along curves, and does not depend on how many modes the model keeps.
        - ``mirrored`` (specimen), which marks the reflected specimens.

    Raises
    ------
    InputError
        If `landmarks` are not the model's, or `mirror` is given without them.

    See Also
    --------
    suspects : A ranking from these distances and other criteria.

    Examples
    --------
    >>> model = engine.fit_pdm(engine.datasets.kites(12).isel(landmark=slice(4)))
    >>> mean_shape = engine.reconstruct(model, {})
    >>> round(engine.model_distances(model, mean_shape)["from_model"].item(), 1)
    0.0
    """
    check_mirror_applies(cast("Data | None", landmarks), mirror)
    mirror = get_mirror_option(cast(Data, model), mirror)
    model = as_model(model)
    if landmarks is None:
        specimens = model
        mahalanobis_distances, relative_residuals = _compute_leave_one_out_distances(model)
        p_values = compute_p_values(model)
    else:
        specimens = rename_reserved_covariates(get_dataset(landmarks, "landmarks"))
        specimens = prepare_landmarks(model, specimens, mirror)
        mahalanobis_distances, relative_residuals, p_values = _measure_new_shapes(model, specimens)
    point_counts = specimens["present"].values.sum(axis=1)
    return xr.Dataset(
        {
            "within_model": ("specimen", mahalanobis_distances),
            "from_model": ("specimen", relative_residuals * np.sqrt(point_counts)),
            "p_value": ("specimen", p_values),
            "mirrored": ("specimen", get_flags(specimens, "mirrored")),
        },
        coords=get_specimen_coords(specimens),
    )


def _measure_new_shapes(
    model: xr.Dataset, landmarks: xr.Dataset
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each specimen's Mahalanobis distance, residual over centroid size, and p-value."""
    points = get_observed_points(landmarks)
    present = landmarks["present"].values.astype(bool)
    fit = fit_new_shapes(model, points, present)
    mode_std = np.sqrt(model["variance"].values)
    standard_scores = fit.scores / np.where(mode_std > 0, mode_std, 1)
    fitted = LinearShapeModel.from_dataset(model).reconstruct_shapes(fit.scores)
    residuals = compute_rms_norm(fitted - fit.pose.apply_inverse(points))
    return (
        np.linalg.norm(standard_scores, axis=1),
        residuals / compute_centroid_size(fit.aligned, present),
        compute_p_values(model, fit.aligned),
    )


def _compute_leave_one_out_distances(model: xr.Dataset) -> tuple[FloatArray, FloatArray]:
    """Return each specimen's Mahalanobis distance, and its residual over its centroid size."""
    components = compute_full_decomposition(model)
    held_out = compute_leave_one_out_pca(components, model.sizes["mode"])
    residual_scores = np.empty_like(held_out.offsets)  # (specimen, component)
    with track_progress(_PROGRESS_STAGE):
        for row, offset in enumerate(held_out.offsets):
            residual_scores[row] = offset - held_out.scores[row] @ held_out.compute_modes(row)
            update_progress(_PROGRESS_STAGE, row / len(residual_scores))
    aligned = model["aligned"].values
    residuals = (residual_scores @ components.modes[:, : aligned[0].size]).reshape(aligned.shape)
    mean_squares = compute_squared_norms(residuals).mean(axis=1, where=~model["imputed"].values)
    sizes = compute_centroid_size(aligned, model["present"].values)
    return np.linalg.norm(held_out.standardise_scores(), axis=1), np.sqrt(mean_squares) / sizes
