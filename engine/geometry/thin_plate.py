"""The thin-plate spline: the interpolating warp that bends least (Bookstein, 1989)."""

import numpy as np
import scipy

from engine.core import FloatArray
from engine.geometry.procrustes import estimate_pose

#: Regularisation for knots of unit standard deviation. It lets knots coincide or be collinear.
REGULARISATION = 1e-10


def compute_spline_weights(knots: FloatArray, points: FloatArray) -> FloatArray:
    """Return W (point, knot), such that W @ values is the spline through `values` at `points`."""
    knot_count, dimension_count = knots.shape
    centroid = knots.mean(axis=0)
    std = np.sqrt(knots.var(axis=0).sum()) or 1.0
    knots = (knots - centroid) / std
    points = (points - centroid) / std
    size = knot_count + 1 + dimension_count
    system = np.zeros((size, size))
    system[:knot_count] = _evaluate_basis(knots, knots)
    system[knot_count:, :knot_count] = system[:knot_count, knot_count:].T
    diagonal_signs = np.repeat([1, 0, -1], [knot_count, 1, dimension_count])
    system[np.diag_indices(size)] += REGULARISATION * diagonal_signs
    return np.linalg.solve(system, _evaluate_basis(points, knots).T)[:knot_count].T


def warp_points(source: FloatArray, target: FloatArray, points: FloatArray) -> FloatArray:
    """Map `points` by the spline that takes `source` (knot, space) to each `target`.

    `target` is (..., knot, space). Where the knots leave the warp undetermined, as two knots
    do, it is the least-squares similarity.
    """
    centroid = source.mean(axis=0)
    source = source - centroid
    points = points - centroid
    pose = estimate_pose(target, source, scale=False)
    rotated_source = source @ pose.rotation.mT
    centred_target = target - pose.translation[..., None, :]
    scale = (rotated_source * centred_target).sum(axis=(-2, -1)) / ((source**2).sum() or 1.0)
    pose = pose._replace(scale=scale)
    residuals = target - pose.apply(source)
    return pose.apply(points) + compute_spline_weights(source, points) @ residuals


def evaluate_kernel(points: FloatArray, knots: FloatArray) -> FloatArray:
    """Return the radial kernel (point, knot): r² log r² in the plane, and −r in space."""
    squared_distances = scipy.spatial.distance.cdist(points, knots, "sqeuclidean")
    if knots.shape[1] == 2:
        return scipy.special.xlogy(squared_distances, squared_distances)
    return -np.sqrt(squared_distances)


def _evaluate_basis(points: FloatArray, knots: FloatArray) -> FloatArray:
    return np.column_stack([evaluate_kernel(points, knots), np.ones(len(points)), points])
