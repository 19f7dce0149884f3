"""The data matrix behind a model, and all of its principal components."""

import numpy as np
import xarray as xr

from engine.core import FloatArray
from engine.data import is_structured
from engine.geometry import flatten_points, mask_points, unflatten_points
from engine.linalg import PrincipalComponents, compute_pca


def compute_full_decomposition(model: xr.Dataset) -> PrincipalComponents:
    """Return every mode of `model`, kept or dropped. Their signs may differ from the model's.

    The columns are the aligned coordinates and then, in a structured model, weighted presence.
    """
    data_matrix = flatten_points(model.variables["aligned"].values)
    if is_structured(model):
        presence = float(model["structure_weight"]) * model.variables["present"].values
        data_matrix = np.hstack([data_matrix, presence])
    return compute_pca(data_matrix)


def convert_rows_to_shapes(model: xr.Dataset, rows: FloatArray) -> FloatArray:
    """Return `rows` with the columns of `compute_full_decomposition` as shapes, NaN if absent."""
    coordinates, presence = np.hsplit(rows, [model.variables["mean_shape"].size])
    points = unflatten_points(coordinates, model.sizes["space"])
    if not is_structured(model):
        return points
    threshold = float(model["structure_weight"]) * model.variables["threshold"].values
    return mask_points(points, presence <= threshold)
