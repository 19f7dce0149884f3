"""Finding the mirror images among corresponding landmarks, in any number of dimensions.

Arrays are (specimen, landmark, space), with NaN for a missing point. The orthogonal matrix that
best aligns two shapes is a reflection when their cross-covariance has a negative determinant. A
nearly flat shape that bends both ways changes that sign without changing side, so nothing is
reflected unless the population is chiral: its determinants are well separated from zero.
"""

from typing import NamedTuple

import numpy as np
import scipy

from engine.core import BoolArray, FloatArray, IntArray

MAX_REFERENCE_COUNT = 24
#: Specimens compared with the references at once, which bounds the memory.
CHUNK_SIZE = 512
#: Determinants below this, for shapes of centroid size 1, are rounding error.
MIN_DETERMINANT = 1e-12
#: Shapes are far from flat above this fraction of an isotropic shape's determinant (in 2D, an
#: aspect ratio of 1 to 4), provided that they also reach this correlation.
MIN_RELATIVE_DETERMINANT = 0.22
MIN_CORRELATION = 0.7
#: Flatter shapes are chiral if the lowest decile of their determinants exceeds this fraction of
#: the upper quartile, at this significance level against a distribution that is uniform from 0.
MIN_QUANTILE_RATIO = 0.3
SIGNIFICANCE_LEVEL = 0.01
#: Very few specimens cannot reach that level, and are tested at this over their count squared.
SMALL_SAMPLE_LEVEL = 1.2
#: A specimen's side is clear from these fractions of the references' median values.
CLEAR_CORRELATION_FRACTION = 0.5
CLEAR_DETERMINANT_FRACTION = 0.05
#: A specimen with fewer landmarks than this, or than half of them, is tested on that subset.
MIN_REPRESENTATIVE_COUNT = 8
#: Its side is clear from this log likelihood ratio, under the references' normal distribution.
MIN_LOG_LIKELIHOOD_RATIO = 8.0


class Chirality(NamedTuple):
    """Measures of agreement in side, which are negative for a mirror image and NaN if undefined.

    `determinant` is that of the cross-covariance at centroid size 1. `correlation` is the signed
    product of the canonical correlations, which is ±1 for shapes related by an affine map.
    `baseline` is the determinant of the reference with itself, on the same landmarks.
    """

    determinant: FloatArray
    correlation: FloatArray
    baseline: FloatArray


def find_reflected(points: FloatArray) -> BoolArray:
    """Mark the minority of `points` that are clearly mirror images of the others."""
    none_reflected = np.zeros(len(points), dtype=bool)
    most_complete = (~np.isnan(points[..., 0])).sum(axis=1).argmax()
    if _match_side(points, points[most_complete]):
        return none_reflected
    references = points[_select_references(points)]
    determinants = np.nan_to_num(_compare_pairs(references, references).determinant)
    leading_vector = np.linalg.eigh(determinants).eigenvectors[:, -1]
    # References that share too few landmarks with the leading ones have entry 0, and are kept.
    signs = np.sign(leading_vector) * (np.abs(leading_vector) > MIN_DETERMINANT)
    references[signs * (np.sign(signs.sum()) or 1) < 0, :, 0] *= -1
    sides, is_clear = _classify_sides(points, references)
    if not {-1, 1} <= set(sides[is_clear].tolist()):
        return none_reflected
    # Once both sides certainly occur, an unclear specimen takes the side that fits it better.
    # The signed volume settles a tie independently of the order of the specimens.
    majority_side = np.sign(sides.sum()) or np.sign(_sum_signed_volumes(references)) or 1
    return sides == -majority_side


def find_reflected_against(points: FloatArray, training_points: FloatArray) -> BoolArray:
    """Mark the `points` that are clearly mirror images of `training_points`.

    None is marked if `training_points` have both sides themselves.
    """
    none_reflected = np.zeros(len(points), dtype=bool)
    most_complete = (~np.isnan(training_points[..., 0])).sum(axis=1).argmax()
    if _match_side(points, training_points[most_complete]):
        return none_reflected
    references = training_points[_select_references(training_points)]

    def find_opposite(shapes: FloatArray) -> BoolArray:
        sides, is_clear = _classify_sides(shapes, references)
        return is_clear & (sides < 0)

    reflected = find_opposite(points)
    return none_reflected if reflected.any() and find_opposite(training_points).any() else reflected


def _match_side(points: FloatArray, reference: FloatArray) -> bool:
    """Return whether a rotation aligns each of `points` to `reference` better than a reflection."""
    points = points[:, ~np.isnan(reference[:, 0])] if np.isnan(reference).any() else points
    reference = reference[~np.isnan(reference[:, 0])]
    reference = reference - reference.mean(axis=0)
    cross_covariance = reference.T @ points
    incomplete = np.isnan(cross_covariance).any(axis=(1, 2))
    cross_covariance[incomplete] = reference.T @ _standardise_shapes(points[incomplete])
    return bool((np.linalg.det(cross_covariance) > 0).all())


def _standardise_shapes(points: FloatArray) -> FloatArray:
    """Centre each shape and scale it to centroid size 1, with 0 for a missing point."""
    observed = ~np.isnan(points)
    points = np.where(observed, points, 0)
    centroid = points.sum(axis=1, keepdims=True) / np.maximum(observed.sum(1, keepdims=True), 1)
    centred = (points - centroid) * observed
    size = np.linalg.norm(centred, axis=(1, 2), keepdims=True)
    return centred / np.where(size > 0, size, 1)


def _select_references(points: FloatArray) -> IntArray:
    """Select evenly among the more complete specimens, independently of their order and pose."""
    observed_count = (~np.isnan(points[..., 0])).sum(axis=1)
    candidate_count = min(len(points), max(len(points) // 2, MAX_REFERENCE_COUNT))
    candidates = np.flatnonzero(observed_count >= np.sort(observed_count)[-candidate_count])
    radii = np.linalg.norm(_standardise_shapes(points[candidates]), axis=2)
    candidates = candidates[np.argsort(radii @ np.cos(np.arange(points.shape[1])))]
    count = min(len(candidates), MAX_REFERENCE_COUNT)
    return candidates[(2 * np.arange(count) + 1) * len(candidates) // (2 * count)]


def _compare_pairs(points: FloatArray, references: FloatArray) -> Chirality:
    """Compare each of `points` with each of `references`, on the landmarks that both have."""
    dimension_count = points.shape[2]
    weights = [(~np.isnan(shapes[..., 0])).astype(float) for shapes in (points, references)]
    first = _standardise_shapes(points)
    second = _standardise_shapes(references)

    def sum_products(left: FloatArray, right: FloatArray) -> FloatArray:
        """Sum over landmarks, giving (specimen, reference, *left's axes, *right's axes)."""
        return np.moveaxis(np.tensordot(left, right, axes=(1, 1)), left.ndim - 1, 1)

    def multiply_outer(left: FloatArray, right: FloatArray) -> FloatArray:
        return left[..., :, None] * right[..., None, :]

    def compute_own_determinant(scatter: FloatArray) -> FloatArray:
        trace = np.maximum(np.linalg.trace(scatter), MIN_DETERMINANT)
        return np.maximum(np.linalg.det(scatter) / trace**dimension_count, MIN_DETERMINANT)

    shared_count = sum_products(*weights)
    divisor = np.maximum(shared_count, 1)[..., None, None]
    first_sum = sum_products(first, weights[1])
    second_sum = sum_products(weights[0], second)
    cross = sum_products(first, second) - multiply_outer(first_sum, second_sum) / divisor
    first_scatter = sum_products(multiply_outer(first, first), weights[1])
    first_scatter -= multiply_outer(first_sum, first_sum) / divisor
    second_scatter = sum_products(weights[0], multiply_outer(second, second))
    second_scatter -= multiply_outer(second_sum, second_sum) / divisor

    squared_sizes = np.linalg.trace(first_scatter) * np.linalg.trace(second_scatter)
    is_defined = (shared_count > dimension_count) & (squared_sizes > MIN_DETERMINANT)
    normaliser = np.where(is_defined, squared_sizes, np.nan) ** (dimension_count / 2)
    determinant = np.linalg.det(cross) / normaliser
    determinant[np.abs(determinant) < MIN_DETERMINANT] = 0
    baseline = compute_own_determinant(second_scatter)
    bound = np.sqrt(compute_own_determinant(first_scatter) * baseline)
    return Chirality(determinant, determinant / bound, baseline)


def _average_pairs(pairs: Chirality, included: BoolArray | bool = True) -> Chirality:
    """Average over the references, giving 0 for a specimen that can be compared with none."""
    included = ~np.isnan(pairs.determinant) & included
    count = np.maximum(included.sum(axis=1), 1)
    determinant = pairs.determinant.sum(axis=1, where=included) / count
    baseline = np.maximum(pairs.baseline.sum(axis=1, where=included) / count, MIN_DETERMINANT)
    # A pair that shares only a nearly flat set of landmarks says little about the side.
    weights = np.where(included, np.abs(pairs.determinant), 0)
    correlation = (weights * pairs.correlation).sum(axis=1, where=included)
    correlation /= np.maximum(weights.sum(axis=1), MIN_DETERMINANT)
    return Chirality(determinant, correlation, baseline)


def _compare_references(references: FloatArray) -> Chirality:
    """Compare each reference with the others. Those with too few landmarks are left out."""
    references = references[(~np.isnan(references[..., 0])).sum(axis=1) > references.shape[2]]
    if not len(references):
        return Chirality(*np.zeros((3, 0)))
    is_other = ~np.eye(len(references), dtype=bool)
    return _average_pairs(_compare_pairs(references, references), is_other)


def _is_chiral(chirality: Chirality, landmark_count: int, dimension_count: int) -> bool:
    """Return whether the references agree in side, with determinants well separated from 0."""
    # Dividing by the baseline removes the effect of which landmarks a specimen has.
    determinants = np.sort(chirality.determinant / chirality.baseline)
    if len(determinants) < 2:
        return False
    lower_rank = 1 + len(determinants) // 10
    upper_rank = int(np.ceil(0.75 * len(determinants)))
    if determinants[lower_rank - 1] <= 0:
        return False
    isotropic_determinant = float(dimension_count) ** -dimension_count
    # Any two simplices are related by an affine map, so their correlation is no evidence.
    if (
        landmark_count > dimension_count + 1
        and np.quantile(chirality.determinant, 0.25)
        > MIN_RELATIVE_DETERMINANT * isotropic_determinant
        and np.median(chirality.correlation) > MIN_CORRELATION
    ):
        return True
    ratio = determinants[lower_rank - 1] / determinants[upper_rank - 1]
    # The ratio of two order statistics of a uniform distribution has a beta distribution.
    p_value = scipy.special.betaincc(lower_rank, upper_rank - lower_rank, ratio)
    level = max(SIGNIFICANCE_LEVEL, SMALL_SAMPLE_LEVEL / len(determinants) ** 2)
    return bool(ratio > MIN_QUANTILE_RATIO and p_value < level)


def _classify_sides(points: FloatArray, references: FloatArray) -> tuple[IntArray, BoolArray]:
    """Return 1 for the side of `references`, −1 for the other or 0, and whether that is clear."""
    specimen_count, landmark_count, dimension_count = points.shape
    reference_chirality = _compare_references(references)
    if not _is_chiral(reference_chirality, landmark_count, dimension_count):
        return np.zeros(specimen_count, dtype=int), np.zeros(specimen_count, dtype=bool)
    chunks = np.split(points, range(CHUNK_SIZE, specimen_count, CHUNK_SIZE))
    determinant, correlation, _ = np.hstack(
        [_average_pairs(_compare_pairs(chunk, references)) for chunk in chunks]
    )
    median_determinant, median_correlation, _ = np.median(reference_chirality, axis=1)
    is_clear = np.abs(correlation) > CLEAR_CORRELATION_FRACTION * median_correlation
    is_clear &= np.abs(determinant) > CLEAR_DETERMINANT_FRACTION * median_determinant

    observed = ~np.isnan(points[..., 0])
    min_count = min(max(MIN_REPRESENTATIVE_COUNT, landmark_count / 2), landmark_count)
    fragments = np.flatnonzero(observed.sum(axis=1) < min_count)
    patterns, pattern_indices = np.unique(observed[fragments], axis=0, return_inverse=True)
    for index, pattern in enumerate(patterns):
        rows = fragments[pattern_indices.ravel() == index]
        is_clear[rows] = np.abs(determinant[rows]) > _compute_threshold(references[:, pattern])
    return np.sign(determinant).astype(int), is_clear


def _compute_threshold(references: FloatArray) -> float:
    """Return the determinant from which the landmarks of `references` show a specimen's side."""
    determinants = _compare_references(references).determinant
    determinants = determinants[determinants != 0]
    if len(determinants) < 2 or determinants.mean() <= determinants.std():
        return np.inf
    # The inflation allows for a variance that is estimated from few references.
    variance = determinants.var(ddof=1) * (1 + 3 / len(determinants))
    threshold = MIN_LOG_LIKELIHOOD_RATIO * variance / (2 * determinants.mean())
    return float(max(threshold, CLEAR_CORRELATION_FRACTION * determinants.mean()))


def _sum_signed_volumes(points: FloatArray) -> float:
    """Sum the signed volumes of the simplices on the centroid and consecutive landmarks."""
    centred = _standardise_shapes(points)
    vertices = [np.roll(centred, -shift, axis=1) for shift in range(points.shape[2])]
    return float(np.linalg.det(np.stack(vertices, axis=-2)).sum())
