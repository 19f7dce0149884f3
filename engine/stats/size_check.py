"""Rejecting centroid size as a variable when the input had already been scaled.

Scaled data keeps a trace of size variation that is a function of shape, and a regression of shape
on it would report a false allometry.
"""

import numpy as np
import xarray as xr

from engine.core import FloatArray, InputError, warn_input
from engine.data import get_pose
from engine.geometry import (
    SimilarityTransform,
    centre_points,
    compute_max_inner_product,
    compute_rms_radius,
    flatten_points,
)

#: Standard deviation of log size that rounding explains.
ROUNDING_STD = 5e-4
#: The same for a superimposition.
SUPERIMPOSITION_STD = 5e-3
#: Input is superimposed if its rotations vary by under this fraction of a coordinate's deviation.
MAX_ROTATION_FRACTION = 0.2
#: Size is of the order of shape if log size varies by under this multiple of the rotations.
MAX_SIZE_TO_ROTATION_RATIO = 3.0
#: A landmark is a baseline point if it moves by under this fraction of the median landmark.
MAX_BASELINE_MOVEMENT = 1e-6
#: Specimens on which baseline points are looked for.
BASELINE_SAMPLE_COUNT = 64

_HINT = (
    "Pass the original sizes as values, such as {'log_centroid_size': np.log(sizes)}, or use the "
    "coordinates as they were digitised."
)


def check_size_varies(data: xr.Dataset, name: str) -> None:
    """Raise `InputError` if the variable `name` would be the size of scaled input."""
    shapes = data.variables["aligned"].values
    size = data.variables["size"].values
    pose = get_pose(data)
    rows = flatten_points(shapes)
    norms = np.sqrt(np.vecdot(rows, rows))
    mean_shape = shapes.mean(axis=0)
    inner_products = compute_max_inner_product(mean_shape.T @ shapes)
    cosines = inner_products / (norms * np.linalg.norm(mean_shape))
    squared_distances = np.maximum(1 - cosines**2, 0)
    shape_std = np.sqrt(squared_distances.mean())
    rotation_std = _compute_rotation_std(pose.rotation)
    coordinate_std = shape_std / np.sqrt(mean_shape.size)
    is_superimposed = rotation_std < MAX_ROTATION_FRACTION * coordinate_std
    tolerance = SUPERIMPOSITION_STD if is_superimposed else ROUNDING_STD
    # Where parts are absent, either the existing points or the whole shape may have been scaled.
    log_sizes = np.log([size, pose.scale * norms])
    if min(_compute_residual_std(values, squared_distances) for values in log_sizes) < tolerance:
        raise InputError(
            f"'{name}' cannot be used: the centroid sizes lie between {size.min():.5g} and "
            f"{size.max():.5g}, so the landmarks were already scaled to one size. {_HINT}"
        )
    if _has_fixed_baseline(shapes, pose):
        raise InputError(
            f"'{name}' cannot be used: two landmarks have the same coordinates on every specimen, "
            f"so the landmarks were already scaled to a baseline. {_HINT}"
        )
    radius = size.mean() / np.sqrt(len(mean_shape))
    position_std = float(compute_rms_radius(pose.translation)) / radius
    if (
        max(rotation_std, position_std) < shape_std
        and log_sizes.std(axis=1).min() < MAX_SIZE_TO_ROTATION_RATIO * rotation_std
    ):
        warn_input(
            "Position, rotation and size vary no more than shape does, as in a selection from "
            f"aligned landmarks. If so, '{name}' measures shape and not size. {_HINT}"
        )


def _compute_rotation_std(rotations: FloatArray) -> float:
    """Return the standard deviation of each rotation angle, in radians, where that is small."""
    dimension_count = rotations.shape[-1]
    off_diagonal_count = dimension_count * (dimension_count - 1)
    return float(np.sqrt(rotations.var(axis=0).sum() / off_diagonal_count))


def _compute_residual_std(log_size: FloatArray, squared_distances: FloatArray) -> float:
    """Remove the size change of a tangent projection or a full Procrustes fit, ±d² / 2."""
    return min(float((log_size - slope * squared_distances).std()) for slope in (-0.5, 0, 0.5))


def _has_fixed_baseline(shapes: FloatArray, pose: SimilarityTransform) -> bool:
    """Return whether two distinct landmarks are constant in the input (Bookstein coordinates)."""
    sample_pose = SimilarityTransform(*(values[:BASELINE_SAMPLE_COUNT] for values in pose))
    points = sample_pose.apply(centre_points(shapes[:BASELINE_SAMPLE_COUNT]))
    movement = np.sqrt(points.var(axis=0).sum(axis=-1))
    fixed_points = points[0, movement < MAX_BASELINE_MOVEMENT * np.median(movement)]
    return len(fixed_points) == 2 and not np.allclose(fixed_points[0], fixed_points[1])
