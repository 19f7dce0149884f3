"""The probability that an ordinary specimen is at least as far from a set of shapes."""

import numpy as np
import scipy
import xarray as xr

from engine.core import FloatArray
from engine.data import get_topology
from engine.geometry import compute_norms, flatten_points
from engine.imputation import compute_pose_basis
from engine.linalg import compute_leave_one_out_pca, compute_pca, count_modes

#: Shapes are compared on the modes that explain this fraction of the variance.
VARIANCE_FRACTION = 0.95
#: Training specimens needed for each of those modes.
MIN_SPECIMENS_PER_MODE = 3
#: Distances below this, in standard deviations or in centroid sizes, are rounding error.
MIN_DISTANCE = 1e-6
#: The least standard deviation of the test statistic, for training shapes that are all alike.
MIN_STATISTIC_STD = 0.1


def compute_p_values(model: xr.Dataset, new_shapes: FloatArray | None = None) -> FloatArray:
    """Test `new_shapes` in the frame of `model`, or each training shape against the others.

    The statistic combines the distances along the leading modes and from them. Its null
    distribution is Student's t, fitted to the leave-one-out values of the training shapes.
    """
    components = compute_pca(_compute_normal_offsets(model, model["aligned"].values))
    training_count = len(components.scores)
    mode_count = min(
        count_modes(components.variance, VARIANCE_FRACTION),
        training_count // MIN_SPECIMENS_PER_MODE,
    )
    held_out = compute_leave_one_out_pca(components, mode_count)
    distances = np.column_stack(
        [np.linalg.norm(held_out.standardise_scores(), axis=1), held_out.compute_residual_norms()]
    )
    median_distances = np.maximum(np.median(distances, axis=0), MIN_DISTANCE)
    statistics = _combine_distances(distances / median_distances)
    deviations = statistics - statistics.mean()
    square_sum = deviations @ deviations
    if new_shapes is None:
        offsets = deviations * training_count / (training_count - 1)
        return _compute_t_tail(offsets, square_sum - offsets * deviations, training_count - 1)
    kept = components.truncate_modes(mode_count)
    offsets = _compute_normal_offsets(model, new_shapes) - kept.mean
    scores = offsets @ kept.modes.T
    mode_std = np.maximum(np.sqrt(kept.variance), MIN_DISTANCE)
    distances = np.column_stack(
        [
            np.linalg.norm(scores / mode_std, axis=1),
            np.linalg.norm(offsets - scores @ kept.modes, axis=1),
        ]
    )
    new_statistics = _combine_distances(distances / median_distances)
    return _compute_t_tail(new_statistics - statistics.mean(), square_sum, training_count)


def _compute_normal_offsets(model: xr.Dataset, shapes: FloatArray) -> FloatArray:
    """Return the offsets (shape, coordinate) from the mean, less their components along curves.

    A build optimises those components on the training shapes, so new shapes have larger ones.
    """
    mean_shape = model["mean_shape"].values
    tangents = np.zeros_like(mean_shape)
    for curve in get_topology(model).curves:
        steps = np.diff(mean_shape[curve.path], axis=0)
        tangents[curve.path[1:]] += steps
        tangents[curve.path[:-1]] += steps
        if curve.kind == "open":
            tangents[curve.indices[[0, -1]]] = 0
    tangents /= np.maximum(compute_norms(tangents), np.finfo(float).tiny)[:, None]

    def remove_sliding(offsets: FloatArray) -> FloatArray:
        return flatten_points(offsets - np.vecdot(offsets, tangents)[..., None] * tangents)

    # Sliding also displaces the Procrustes pose, so that is fitted again.
    pose_basis = compute_pose_basis(mean_shape, bool(model.attrs["scaled"]))
    pose_basis = remove_sliding(pose_basis.reshape(-1, *mean_shape.shape))
    offsets = remove_sliding((shapes - mean_shape) / np.linalg.norm(mean_shape))
    return offsets - offsets @ np.linalg.pinv(pose_basis, rtol=MIN_DISTANCE) @ pose_basis


def _combine_distances(relative_distances: FloatArray) -> FloatArray:
    """Return the logarithm of the squared length of each row, which is nearly normal."""
    return 2 * np.log(np.maximum(np.linalg.norm(relative_distances, axis=1), MIN_DISTANCE))


def _compute_t_tail(offsets: FloatArray, square_sum: FloatArray, sample_count: int) -> FloatArray:
    """Return the probability that a new value exceeds a normal sample's mean by `offsets`."""
    variance = np.maximum(square_sum / (sample_count - 1), MIN_STATISTIC_STD**2)
    t_values = offsets / np.sqrt(variance * (1 + 1 / sample_count))
    return scipy.special.stdtr(sample_count - 1, -t_values)
