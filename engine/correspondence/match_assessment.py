"""Assessing many matches: a rigid screen, an elastic comparison, and a cache of the results.

The elastic comparison is too slow to repeat on every specimen after each edit. So its references
are a sample that an edit rarely changes, and only a shape that has changed is compared again.
"""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from engine.core import ComplexArray, FloatArray, IntArray, ceil_divide
from engine.correspondence.alternative_matches import MIN_ALTERNATIVE_SHIFT, MatchComparer
from engine.correspondence.sampled_curves import normalise_rows
from engine.correspondence.warps import (
    interpolate_curves,
    invert_warps,
    make_identity_warp,
    make_warps_from_steps,
)
from engine.geometry import normalise_complex, to_complex

#: Shapes from which the template is estimated, at most.
MAX_REFERENCE_COUNT = 64
#: Tangents on each curve in the rigid screen.
SCREEN_SAMPLE_COUNT = 64
#: Another start is compared elastically if the rigid misfit is this fraction of its own, or more.
MIN_SCREENED_START_RATIO = 0.4
#: The mirror image is compared elastically if the rigid misfit is this multiple of its own.
MIN_SCREENED_REFLECTION_RATIO = 1.2
#: It is also compared if the elastic cost is this fraction of that from another start, or more.
MIN_POOR_MATCH_RATIO = 0.7
#: Sets of references whose results are cached.
CACHE_SIZE = 2


class MatchAssessment(NamedTuple):
    """The cost of each current match over that of an alternative, or 0 if none competes."""

    start_ratio: FloatArray  # for another start
    shift: FloatArray  # of that alternative, as a fraction of the curve
    reflection_ratio: FloatArray  # for the mirror image


class MatchAssessor:
    """Assesses closed curves (shape, landmark, 2) against `references`, and caches each result."""

    def __init__(self, references: FloatArray) -> None:
        self._references = references
        self._index_by_key = {key: index for index, key in enumerate(_hash_shapes(references))}
        self._result_by_key: dict[int, list[float]] = {}

    def assess_matches(self, points: FloatArray) -> MatchAssessment:
        """Compare the current match of each shape with its alternatives."""
        keys = _hash_shapes(points)
        new_rows = [row for row, key in enumerate(keys) if key not in self._result_by_key]
        if new_rows:
            results = np.column_stack(self._compute_assessment(points[new_rows])).tolist()
            self._result_by_key.update(zip([keys[row] for row in new_rows], results, strict=True))
        table = np.array([self._result_by_key[key] for key in keys])
        return MatchAssessment(*table.reshape(len(keys), len(MatchAssessment._fields)).T)

    def find_alternative_positions(
        self, shape: FloatArray, dense_shape: FloatArray
    ) -> FloatArray | None:
        """Return the fractional index to which the alternative moves each point of `dense_shape`.

        `dense_shape` is `shape` with further points of its outline between the landmarks. Returns
        None if there is no alternative.
        """
        indices = self._find_reference_indices(shape[None])
        matches = self._comparer.find_alternatives(dense_shape[None], indices)
        return matches.landmark_positions[0] if matches.cost_ratio[0] > 0 else None

    @cached_property
    def _comparer(self) -> MatchComparer:
        return MatchComparer(self._references)

    def _find_reference_indices(self, points: FloatArray) -> IntArray:
        return np.array([self._index_by_key.get(key, -1) for key in _hash_shapes(points)])

    def _compute_assessment(self, points: FloatArray) -> MatchAssessment:
        result = MatchAssessment(*np.zeros((len(MatchAssessment._fields), len(points))))
        indices = self._find_reference_indices(points)
        start_ratios, reflection_ratios = _compute_rigid_ratios(points, self._references)
        rows = np.flatnonzero(start_ratios >= MIN_SCREENED_START_RATIO)
        if len(rows):
            matches = self._comparer.find_alternatives(points[rows], indices[rows])
            result.start_ratio[rows] = matches.cost_ratio
            result.shift[rows] = matches.shift
        is_poor_match = result.start_ratio >= MIN_POOR_MATCH_RATIO
        rows = np.flatnonzero((reflection_ratios >= MIN_SCREENED_REFLECTION_RATIO) | is_poor_match)
        if len(rows):
            ratios = self._comparer.compare_reflections(points[rows], indices[rows])
            result.reflection_ratio[rows] = ratios
        return result


def get_match_assessor(population: FloatArray) -> MatchAssessor:
    """Return the assessor for `population` (shape, landmark, 2), from the cache if possible."""
    # The sort key is pseudo-random, and does not depend on pose, specimen order or other shapes.
    quarters = to_complex(population[:, :: ceil_divide(population.shape[1], 4)])
    chords = normalise_rows(np.diff(quarters))
    order = np.argsort(1e3 * np.abs(chords[:, 0]) % 1, kind="stable")
    references = population[order[:MAX_REFERENCE_COUNT]].astype(np.float64)
    return _create_assessor(references.tobytes(), references.shape)


@lru_cache(maxsize=CACHE_SIZE)
def _create_assessor(buffer: bytes, array_shape: tuple[int, ...]) -> MatchAssessor:
    return MatchAssessor(np.frombuffer(buffer).reshape(array_shape).copy())


def _hash_shapes(points: FloatArray) -> list[int]:
    return [hash(shape.tobytes()) for shape in points]


def _compute_rigid_ratios(
    points: FloatArray, references: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the misfit near the current start over that from another, and over the mirror's.

    All three are of evenly spaced tangents, since the landmarks' spacing favours the current match.
    """
    reference_tangents = _compute_tangents(references)
    mean = reference_tangents[0]
    for _ in range(2):
        rotations = normalise_complex(reference_tangents @ mean.conj())
        mean = normalise_rows(rotations.conj() @ reference_tangents)
    mean_spectrum = np.fft.fft(mean).conj()
    spectra = np.fft.fft(_compute_tangents(points))

    def compute_misfits(shape_spectra: ComplexArray) -> FloatArray:
        correlations = np.abs(np.fft.ifft(shape_spectra * mean_spectrum))
        return np.maximum(1 - correlations**2, 1e-12)

    misfits = compute_misfits(spectra)  # (shape, shift)
    is_distant = np.abs(np.fft.fftfreq(len(mean))) >= MIN_ALTERNATIVE_SHIFT
    current = misfits[:, ~is_distant].min(axis=1)
    # Conjugating a spectrum reflects the curve and reverses its direction.
    reflected = compute_misfits(spectra.conj()).min(axis=1)
    return current / misfits[:, is_distant].min(axis=1), current / reflected


def _compute_tangents(points: FloatArray) -> ComplexArray:
    """Return evenly spaced tangents as unit vectors, from the start that fits the landmarks."""
    rings = to_complex(np.concatenate([points, points[:, :1]], axis=1))
    arc_positions = make_warps_from_steps(np.abs(np.diff(rings)))
    starts = arc_positions.mean(axis=1, keepdims=True) - 0.5
    samples = (starts + make_identity_warp(SCREEN_SAMPLE_COUNT + 1)) % 1
    resampled = interpolate_curves(rings, invert_warps(arc_positions, samples))
    return normalise_rows(normalise_complex(np.diff(resampled)))
