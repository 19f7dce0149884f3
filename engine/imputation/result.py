"""Imputed shapes, and the error covariance of their points."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from engine.core import BoolArray, FloatArray
from engine.data import get_flags, make_space_labels
from engine.geometry import SimilarityTransform


class ImputationResult(NamedTuple):
    """Complete shapes and, if the method estimates it, the covariance of each point's error."""

    points: FloatArray  # (shape, point, space)
    covariance: FloatArray | None = None  # (shape, point, space, space)

    def apply_pose(self, pose: SimilarityTransform) -> "ImputationResult":
        """Map the shapes and their errors from the common frame to each specimen's."""
        points = pose.apply(self.points)
        if self.covariance is None:
            return ImputationResult(points)
        return ImputationResult(points, transform_covariance(self.covariance, pose.matrix))


def transform_covariance(covariance: FloatArray, matrices: FloatArray) -> FloatArray:
    """Return M C Mᵀ for the `covariance` C of each point, with one of `matrices` M per shape."""
    # One product per shape, with the Kronecker square of M, is much faster than two per point.
    entry_count = matrices.shape[-1] ** 2
    kronecker = np.einsum("sij,skl->sjlik", matrices, matrices)
    entries = covariance.reshape(*covariance.shape[:2], entry_count)
    return (entries @ kronecker.reshape(-1, entry_count, entry_count)).reshape(covariance.shape)


def compute_traces(covariance: FloatArray) -> FloatArray:
    """Return the trace of each `covariance` (..., space, space): the expected squared error."""
    dimension_count = covariance.shape[-1]
    traces = covariance.reshape(-1, dimension_count**2) @ np.eye(dimension_count).ravel()
    return traces.reshape(covariance.shape[:-2])


def assign_covariance(
    landmarks: xr.Dataset, covariance: FloatArray, is_unknown: BoolArray
) -> xr.Dataset:
    """Return `landmarks` with `covariance` and `uncertainty`, which are NaN where `is_unknown`.

    `covariance` describes the points after `apply_reflection`, and is modified in place.
    """
    mirrored = get_flags(landmarks, "mirrored")
    covariance[mirrored, :, 0, 1:] *= -1
    covariance[mirrored, :, 1:, 0] *= -1
    covariance[is_unknown] = np.nan
    return landmarks.assign(
        uncertainty=(("specimen", "landmark"), np.sqrt(compute_traces(covariance))),
        covariance=(("specimen", "landmark", "space", "space_2"), covariance),
    ).assign_coords(space_2=make_space_labels(covariance.shape[-1]))
