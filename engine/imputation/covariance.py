"""The covariance of shapes as a weighted sum of terms, for when specimens are too few to fix it.

The rows and columns of every matrix are coordinates, in the order of `flatten_points`.
"""

from typing import NamedTuple, Self

import numpy as np

from engine.core import FloatArray, IntArray
from engine.geometry import compute_norms, compute_rms_radius
from engine.imputation.pose_basis import compute_pose_basis

#: The terms in order, each with its initial weight.
INITIAL_WEIGHTS = {
    "sample": 1.0,
    "smooth": 0.01,
    "noise": 0.002,
    "detail": 0.1,
    "parts": 0.05,
    "local": 0.5,
}
#: The smallest weight of a term, which keeps the sum invertible.
MIN_TERM_WEIGHT = 1e-7
#: Length scale of the smooth term, in root mean square radii of the mean shape.
SMOOTH_LENGTH_SCALE = 0.6
#: Length scale of the detail term, in the same unit.
DETAIL_LENGTH_SCALE = 0.3
#: The factor on the smooth term between landmarks of different parts.
CROSS_PART_CORRELATION = 0.5
#: The number of leading modes that the detail term excludes.
LEADING_MODE_COUNT = 12
#: The smallest variance that the detail term keeps in each, in mean variances. With fewer
#: specimens than leading modes, the term would otherwise be rounding error, and so its weight.
MIN_MODE_NOISE = 1e-3
#: The number of landmarks from which the local term predicts each one.
NEIGHBOUR_COUNT = 8
#: The variance of position, size and rotation, in total variances of shape.
POSE_VARIANCE = 1.0


class SpatialKernels(NamedTuple):
    """What the terms take from the positions of the landmarks on the mean shape."""

    smooth: FloatArray  # (landmark, landmark)
    taper: FloatArray  # (coordinate, coordinate)
    #: 1 within a part and 0 between parts, (coordinate, coordinate). None for a single part.
    part_mask: FloatArray | None
    #: The nearest landmarks of lower index, (landmark, neighbour).
    neighbours: IntArray

    @classmethod
    def from_mean_shape(cls, mean_shape: FloatArray, parts: np.ndarray) -> Self:
        """Evaluate the kernels on `mean_shape`, whose landmarks belong to `parts`."""
        landmark_count, dimension_count = mean_shape.shape
        radius = compute_rms_radius(mean_shape) or 1.0
        distances = compute_norms(mean_shape[:, None] - mean_shape) / radius
        is_same_part = parts[:, None] == parts
        smooth = _evaluate_matern(distances / SMOOTH_LENGTH_SCALE)
        smooth *= np.where(is_same_part, 1.0, CROSS_PART_CORRELATION)
        block = np.ones((dimension_count, dimension_count))
        taper = np.kron(_evaluate_matern(distances / DETAIL_LENGTH_SCALE), block)
        part_mask = None if is_same_part.all() else np.kron(is_same_part, block)
        # Rounding breaks ties the same way in every frame.
        has_lower_index = np.tri(landmark_count, k=-1, dtype=bool)
        candidate_distances = np.where(has_lower_index, distances.round(9), np.inf)
        neighbours = np.argsort(candidate_distances, axis=1, kind="stable")[:, :NEIGHBOUR_COUNT]
        return cls(smooth, taper, part_mask, neighbours)


class CovarianceTerms:
    """The terms for one `sample` covariance, whose coordinates have about `mean_variance`.

    - sample: the covariance of the specimens.
    - smooth: nearby landmarks move together, including in ways that no specimen shows.
    - noise: each landmark moves independently.
    - detail: the sample without its leading modes, and with distant landmarks made independent.
    - parts: the sample with the parts made independent, where there are several.
    - local: the covariance under which each landmark depends only on its neighbours, as it does
      under the terms above. A few specimens determine those small regressions well.
    """

    def __init__(
        self,
        sample: FloatArray,
        mean_shape: FloatArray,
        mean_variance: float,
        kernels: SpatialKernels,
        weights: FloatArray,
    ) -> None:
        dimension_count = mean_shape.shape[-1]
        pose_basis = compute_pose_basis(mean_shape)
        self._pose_term = (POSE_VARIANCE * mean_variance * len(sample) * pose_basis.T) @ pose_basis
        self._terms = np.zeros((len(INITIAL_WEIGHTS), *sample.shape))
        terms = dict(zip(INITIAL_WEIGHTS, self._terms, strict=True))
        terms["sample"][:] = sample
        for axis in range(dimension_count):
            coordinates = slice(axis, None, dimension_count)
            terms["smooth"][coordinates, coordinates] = mean_variance * kernels.smooth
        np.fill_diagonal(terms["noise"], mean_variance)
        detail = _remove_leading_modes(sample, mean_variance, dimension_count)
        np.multiply(detail, kernels.taper, out=terms["detail"])
        if kernels.part_mask is not None:
            np.multiply(sample, kernels.part_mask, out=terms["parts"])
        other_terms = self.compute_sum(np.r_[1.0, weights[1:]])
        terms["local"][:] = approximate_locally(other_terms, kernels.neighbours)

    def compute_sum(self, weights: FloatArray) -> FloatArray:
        """Return the weighted sum of the terms, plus the variance that leaves the pose free."""
        return np.tensordot(weights, self._terms, axes=1) + self._pose_term

    def compute_inner_products(self, matrix: FloatArray) -> FloatArray:
        """Return the trace of each term times the symmetric `matrix`."""
        return np.tensordot(self._terms, matrix, axes=2)


def approximate_locally(covariance: FloatArray, neighbours: IntArray) -> FloatArray:
    """Return Vecchia's approximation, which regresses each landmark on its `neighbours`."""
    landmark_count, neighbour_count = neighbours.shape
    dimension_count = len(covariance) // landmark_count
    indices = np.arange(landmark_count)[:, None]
    coordinates = np.arange(len(covariance)).reshape(landmark_count, dimension_count)
    columns = coordinates[np.hstack([neighbours, indices])].reshape(landmark_count, -1)
    # The first landmarks have fewer than `neighbour_count` landmarks of lower index.
    is_used = np.column_stack([np.arange(neighbour_count) < indices, np.ones(landmark_count, bool)])
    is_used = np.repeat(is_used, dimension_count, axis=1)
    blocks = covariance[columns[:, :, None], columns[:, None]]
    blocks = np.where(is_used[:, :, None] & is_used[:, None], blocks, np.eye(columns.shape[1]))
    inputs = slice(-dimension_count)
    outputs = slice(-dimension_count, None)
    slopes = np.linalg.solve(blocks[:, inputs, inputs], blocks[:, inputs, outputs])
    residual_covariance = blocks[:, outputs, outputs] - blocks[:, outputs, inputs] @ slopes
    noise_factors = np.linalg.cholesky(residual_covariance)
    # Each landmark is its regression plus independent noise, which gives the Cholesky factor.
    factor = np.zeros((landmark_count, dimension_count, len(covariance)))
    for index in range(landmark_count):
        factor[index] = slopes[index].T @ factor[neighbours[index]].reshape(-1, len(covariance))
        start = index * dimension_count
        factor[index, :, start : start + dimension_count] = noise_factors[index]
    square_factor = factor.reshape(covariance.shape)
    return square_factor @ square_factor.T


def _evaluate_matern(distances: FloatArray) -> FloatArray:
    return (1 + distances) * np.exp(-distances)


def _remove_leading_modes(
    sample: FloatArray, mean_variance: float, dimension_count: int
) -> FloatArray:
    """Condition `sample` on noisy measurements of its first modes, leaving a little of each."""
    coordinates = np.arange(len(sample)).reshape(-1, dimension_count)
    # Power steps from every coordinate of a few landmarks find the same subspace in every frame.
    seed_count = LEADING_MODE_COUNT // dimension_count
    seed_landmarks = np.linspace(0, len(coordinates), seed_count, endpoint=False).astype(int)
    seed_coordinates = coordinates[np.unique(seed_landmarks)].ravel()
    modes = np.zeros((len(sample), len(seed_coordinates)))
    modes[seed_coordinates, np.arange(len(seed_coordinates))] = 1.0
    min_variance = MIN_MODE_NOISE * mean_variance
    for _ in range(2):
        modes = np.linalg.qr(sample @ modes + min_variance * modes).Q
    cross_covariance = sample @ modes
    mode_covariance = modes.T @ cross_covariance
    noise_variance = max(np.linalg.eigvalsh(mode_covariance)[0], min_variance)
    measured_covariance = mode_covariance + noise_variance * np.eye(len(mode_covariance))
    return sample - cross_covariance @ np.linalg.solve(measured_covariance, cross_covariance.T)
