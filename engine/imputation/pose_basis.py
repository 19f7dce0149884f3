"""The displacements of a shape that only change its position, size or rotation."""

from itertools import combinations

import numpy as np

from engine.core import FloatArray
from engine.geometry import flatten_points

#: Singular value below which a displacement is absent, as is a line's rotation about itself.
MIN_SINGULAR_VALUE = 1e-9


def count_pose_parameters(dimension_count: int) -> int:
    """Return the degrees of freedom of a similarity transform: 4 in 2D and 7 in 3D."""
    return dimension_count * (dimension_count + 1) // 2 + 1


def compute_pose_basis(shape: FloatArray, scale: bool = True) -> FloatArray:
    """Return orthonormal rows that span the flattened displacements of `shape` (point, space).

    They include a change of size only with `scale`.
    """
    point_count, dimension_count = shape.shape
    centred = shape - shape.mean(axis=0)
    scaling = centred / (np.linalg.norm(centred) or 1.0)
    displacements = [scaling] if scale else []
    for first_axis, second_axis in combinations(range(dimension_count), 2):
        rotation = np.zeros_like(scaling)
        rotation[:, first_axis] = -scaling[:, second_axis]
        rotation[:, second_axis] = scaling[:, first_axis]
        displacements.append(rotation)
    for direction in np.eye(dimension_count):
        displacements.append(np.broadcast_to(direction / np.sqrt(point_count), shape.shape))
    rows = flatten_points(np.array(displacements))
    _, singular_values, basis = np.linalg.svd(rows, full_matrices=False)
    return basis[singular_values > MIN_SINGULAR_VALUE]
