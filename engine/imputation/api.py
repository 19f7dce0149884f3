"""Imputation of labelled landmarks, and of plain tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, get_args, overload

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from engine.core import (
    FloatArray,
    InputError,
    as_float_array,
    check_choice,
    format_names,
    limit_blas_threads,
    track_progress,
)
from engine.data import (
    Data,
    MirrorOption,
    get_dataset,
    holds_shapes,
    resolve_reflection,
    undo_reflection,
)
from engine.geometry import align_shapes, find_missing_points, select_points
from engine.imputation.aligned_shapes import impute_aligned_shapes
from engine.imputation.classical import DEFAULT_STOP_FRACTION, StopRule, impute_matrix
from engine.imputation.default_method import impute_shapes
from engine.imputation.observed_points import get_training_points
from engine.imputation.result import ImputationResult, assign_covariance

ImputationMethod = Literal["auto", "mean", "dear", "em", "iterated-pca", "tps"]

IMPUTATION_METHODS: tuple[str, ...] = get_args(ImputationMethod)
METHODS_WITH_COVARIANCE = ("auto", "em")


@overload
def impute(
    landmarks: Data,
    method: ImputationMethod = ...,
    *,
    stop: StopRule = ...,
    absent: bool = ...,
    mirror: MirrorOption = ...,
) -> xr.Dataset: ...
@overload
def impute(
    landmarks: xr.DataArray,
    method: ImputationMethod = ...,
    *,
    stop: StopRule = ...,
    absent: bool = ...,
    mirror: MirrorOption = ...,
) -> Any: ...  # A table gives a DataArray, and shapes give a Dataset.
@overload
def impute(
    landmarks: np.ndarray | Sequence[ArrayLike],
    method: ImputationMethod = ...,
    *,
    stop: StopRule = ...,
) -> FloatArray: ...
@overload
def impute(
    landmarks: pd.DataFrame, method: ImputationMethod = ..., *, stop: StopRule = ...
) -> pd.DataFrame: ...
def impute(
    landmarks: Data | xr.DataArray | np.ndarray | Sequence[ArrayLike] | pd.DataFrame,
    method: ImputationMethod = "auto",
    *,
    stop: StopRule = DEFAULT_STOP_FRACTION,
    absent: bool = False,
    mirror: MirrorOption = "auto",
) -> xr.Dataset | xr.DataArray | FloatArray | pd.DataFrame:
    """Estimate each unobserved point, in the specimen's own coordinates.

    Parameters
    ----------
    landmarks : xarray.Dataset, xarray.DataTree or table
        Landmarks with NaN for the missing points, or a study. A plain table (a 2D array,
        DataArray or DataFrame with a row for each example) is imputed without alignment.
    method : {"auto", "mean", "dear", "em", "iterated-pca", "tps"}, default "auto"
        "auto" is a Gaussian model with learned regularisation, or "em" for a table. "tps" warps
        the mean shape by a thin-plate spline, and needs landmarks. The others are those of [1]_.
    stop : float or "published", default 0.99
        Iterated PCA adds modes until they explain this fraction of the variance. "published" is
        the fraction of complete examples, as in [1]_.
    absent : bool, default False
        Whether to estimate where absent points would lie if they existed. If not, they stay NaN.
    mirror : "auto", False or list of ids, default "auto"
        The specimens to reflect, as in `fit_pdm`.

    Returns
    -------
    xarray.Dataset or table
        For a table, a complete one of the same type. Otherwise `landmarks`, with:

        - ``points`` (specimen, landmark, space), whose observed values are unchanged.
        - ``imputed`` (specimen, landmark), which marks the estimated points.
        - ``covariance`` (specimen, landmark, space, space_2) of each point's error, from "auto"
          and "em". In 2D, the 90% region is the offsets d with dᵀ covariance⁻¹ d < 4.605.
        - ``uncertainty`` (specimen, landmark), the root of the trace of ``covariance``.

    Raises
    ------
    InputError
        If an option is invalid, a landmark is never observed, or a specimen cannot be aligned.

    Warns
    -----
    InputWarning
        If specimens are reflected, or if EM or iterated PCA does not converge.

    See Also
    --------
    complete : Impute new shapes from a model's training shapes.
    imputation_experiment : Compare the methods on complete data.

    References
    ----------
    .. [1] M. Rogers and J. Graham, "Structured Point Distribution Models: Modelling
       Intermittently Present Features", BMVC, 2001.

    Examples
    --------
    >>> kites = engine.datasets.kites(12).isel(landmark=slice(4))
    >>> kites["points"][0, 1] = np.nan
    >>> int(engine.impute(kites)["imputed"].sum())
    1
    >>> engine.impute([[1, 2], [3, 6], [5, np.nan]], "mean")[2].tolist()
    [5.0, 4.0]
    """
    check_choice("method", method, IMPUTATION_METHODS)
    if stop != "published" and not (isinstance(stop, int | float | np.number) and 0 < stop <= 1):
        raise InputError(f'stop must be in (0, 1] or "published"; got {stop!r}.')
    data: Any = landmarks
    with track_progress("Imputing"), limit_blas_threads():
        is_array = isinstance(data, np.ndarray | list | tuple | pd.DataFrame | xr.DataArray)
        if is_array and not holds_shapes(data):
            return _impute_table(data, method, stop)
        dataset = resolve_reflection(get_dataset(data, "landmarks"), mirror)
        return _impute_landmarks(dataset, method, stop, absent)


def _impute_landmarks(
    landmarks: xr.Dataset, method: str, stop: StopRule, absent: bool
) -> xr.Dataset:
    points = get_training_points(landmarks)
    present = landmarks.variables["present"].values.astype(bool)
    is_imputed = find_missing_points(points) & (present | absent)
    if not is_imputed.any():
        result = ImputationResult(points, np.zeros((*points.shape, points.shape[-1])))
    elif method == "auto":
        result = impute_shapes(points, landmarks["landmark_part"].values, with_covariance=True)
    else:
        aligned, pose = align_shapes(points)
        result = impute_aligned_shapes(aligned, method, stop).apply_pose(pose)
    estimates = undo_reflection(result.points, landmarks)
    completed_points = select_points(is_imputed, estimates, landmarks.variables["points"].values)
    was_imputed = np.zeros_like(present)
    if "imputed" in landmarks:
        was_imputed = landmarks.variables["imputed"].values.astype(bool)
    completed = landmarks.assign(
        points=(("specimen", "landmark", "space"), completed_points),
        imputed=(("specimen", "landmark"), is_imputed | was_imputed),
    )
    if not is_imputed.any() and "imputed" in landmarks:
        return completed
    completed = completed.drop_vars(["covariance", "uncertainty", "space_2"], errors="ignore")
    if method not in METHODS_WITH_COVARIANCE or result.covariance is None:
        return completed
    # Observed points have no error. That of points imputed by an earlier call is unknown.
    is_unknown = ~is_imputed & (was_imputed | ~present)
    return assign_covariance(completed, result.covariance, is_unknown)


def _impute_table(table: Any, method: str, stop: StopRule) -> Any:
    """Impute an array, DataArray or DataFrame, and return the same type."""
    is_data_frame = isinstance(table, pd.DataFrame)
    values = table.astype(object).mask(table.isna(), np.nan) if is_data_frame else table
    data_matrix = as_float_array(values, "The table")
    if data_matrix.ndim != 2 or data_matrix.size == 0:
        raise InputError(
            f"A table must have rows and columns; got array shape {data_matrix.shape}. "
            "For shapes, pass engine.as_landmarks(points)."
        )
    if method == "tps":
        raise InputError('method="tps" needs landmarks. For a table, try "em" or "iterated-pca".')
    row_labels, column_labels = table.axes if is_data_frame else map(np.arange, data_matrix.shape)
    infinite_rows = row_labels[np.isinf(data_matrix).any(axis=1)]
    if len(infinite_rows):
        raise InputError(
            f"Row {format_names(infinite_rows)} of the table has an infinite value. "
            "Give NaN for a missing value."
        )
    empty_columns = column_labels[np.isnan(data_matrix).all(axis=0)]
    if len(empty_columns):
        raise InputError(
            f"Column {format_names(empty_columns)} of the table has no observed value. Remove it."
        )
    completed = impute_matrix(data_matrix, "em" if method == "auto" else method, stop)
    if is_data_frame:
        return pd.DataFrame(completed, index=row_labels, columns=column_labels)
    return table.copy(data=completed) if isinstance(table, xr.DataArray) else completed
