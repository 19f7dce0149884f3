"""Estimating how much of a partial curve is missing, from whole curves that match the rest.

A matcher given only the fragment would stretch it to fit. So the missing arc gets a placeholder of
about the right length, which takes its fraction of the samples but is marked as unobserved.
"""

from typing import NamedTuple

import numpy as np

from engine.core import ComplexArray, FloatArray, ceil_divide
from engine.correspondence.sampled_curves import normalise_rows
from engine.correspondence.warps import make_identity_warp
from engine.geometry import Polyline, estimate_planar_pose, to_complex, view_as_real

#: Points at which a fragment is compared with an arc.
ARC_SAMPLE_COUNT = 32
#: Whole curves whose arcs are searched.
MAX_REFERENCE_COUNT = 16
#: Evenly spaced positions at which an arc may start or end.
GRID_STEP_COUNT = 64
#: The shortest arc, in steps of that grid.
MIN_ARC_STEP_COUNT = 12
#: Factor on the misfit of a mirror image, which therefore has to fit clearly better.
MIRROR_PENALTY = 3.0
#: Candidate arcs differ at one end or both by more than this fraction of the curve's points.
MIN_CANDIDATE_SEPARATION = 1 / 16


class CandidateArc(NamedTuple):
    """An arc of a closed `curve` between fractional point indices, which resembles a fragment."""

    curve: ComplexArray
    start_index: float
    stop_index: float
    is_reversed: bool


class PartialCurveCompleter:
    """Holds every arc of some `whole_curves` (curve, sample). Closed ones run anticlockwise."""

    def __init__(self, whole_curves: ComplexArray, closed: bool) -> None:
        self.closed = closed
        mean_radii = np.abs(whole_curves - whole_curves.mean(axis=1, keepdims=True)).mean(axis=1)
        order = np.argsort(np.abs(np.diff(whole_curves)).sum(axis=1) / mean_radii)
        selected = whole_curves[order[:: ceil_divide(len(order), MAX_REFERENCE_COUNT)]]
        self.references = [Polyline(points, closed) for points in view_as_real(selected)]

        grid = np.mgrid[:GRID_STEP_COUNT, MIN_ARC_STEP_COUNT : GRID_STEP_COUNT + 1]
        starts, lengths = grid.reshape(2, -1) / GRID_STEP_COUNT
        is_valid = lengths < 1 if closed else starts + lengths <= 1
        self.arc_ends = np.column_stack([starts, starts + lengths])[is_valid]  # (arc, 2)
        positions = np.linspace(self.arc_ends[:, 0], self.arc_ends[:, 1], ARC_SAMPLE_COUNT, axis=1)
        self.arc_descriptors = np.vstack(
            [_describe_arcs(_interpolate_complex(curve, positions)) for curve in self.references]
        )

    def complete_curve(
        self, fragment: Polyline, sample_count: int
    ) -> tuple[ComplexArray, FloatArray]:
        """Return a whole curve through `fragment`, and each sample's position on `fragment`."""
        end_position = fragment.end_position
        variants = _make_variants(fragment)
        variant, reference, start, stop = self._find_best_arc(variants)
        is_reversed = variant in (1, 2)
        is_mirrored = variant >= 2
        reference_positions = make_identity_warp(sample_count) + (start if self.closed else 0)

        # Align the reference to the fragment, and deform it to meet both of the fragment's ends.
        arc = _interpolate_complex(reference, np.linspace(start, stop, ARC_SAMPLE_COUNT))
        pose = estimate_planar_pose(variants[variant], arc)
        start_offset, stop_offset = (variants[variant] - pose.apply(arc))[[0, -1]]
        knots = [start, stop, start + 1]
        offsets = [start_offset, stop_offset, start_offset if self.closed else stop_offset]
        placeholder = pose.apply(_interpolate_complex(reference, reference_positions))
        placeholder += np.interp(reference_positions, knots, offsets)

        if self.closed:
            positions = np.interp(reference_positions, knots, [0, end_position, 1])
        else:
            positions = (reference_positions - start) / (stop - start)
        if is_reversed:
            positions = end_position - positions
        completed = np.where(
            fragment.is_observed(positions),
            _interpolate_complex(fragment, positions),
            placeholder.conj() if is_mirrored else placeholder,
        )
        # The mirror image of an anticlockwise reference runs clockwise.
        return (completed[::-1], positions[::-1]) if is_mirrored else (completed, positions)

    def find_candidate_arcs(self, fragment: Polyline, count: int) -> list[CandidateArc]:
        """Return the `count` distinct arcs that best fit `fragment`, without reflecting it.

        The whole curves must be closed, and their points must correspond by index.
        """
        misfit = self._compute_misfit(_make_variants(fragment)[:2])
        curves = [to_complex(reference.vertices[:-1]) for reference in self.references]
        point_count = len(curves[0])
        periods, positions = np.divmod(self.arc_ends, 1)
        end_fractions = periods + [
            np.interp(positions, reference.arc_positions, make_identity_warp(point_count + 1))
            for reference in self.references
        ]  # (reference, arc, 2)
        candidates = []
        for _ in range(count):
            variant, reference_index, arc_index = np.unravel_index(misfit.argmin(), misfit.shape)
            best_ends = end_fractions[reference_index, arc_index]
            start, stop = point_count * best_ends
            candidates.append(CandidateArc(curves[reference_index], start, stop, bool(variant)))
            offsets = end_fractions - best_ends
            is_near = np.abs(offsets - offsets.round()) <= MIN_CANDIDATE_SEPARATION
            misfit[variant, is_near[..., 0] & is_near[..., 1]] = np.inf
        return candidates

    def _compute_misfit(self, variants: ComplexArray) -> FloatArray:
        """Return the misfit (variant, reference, arc) of each of `variants` to every arc."""
        misfit = 1 - np.abs(_describe_arcs(variants).conj() @ self.arc_descriptors.T) ** 2 + 1e-9
        return misfit.reshape(len(variants), len(self.references), -1)

    def _find_best_arc(self, variants: ComplexArray) -> tuple[int, Polyline, float, float]:
        """Return the index of the variant that fits best, its reference, and the arc's ends.

        The first two `variants` are the fragment in both directions, and the others its mirror
        images.
        """
        misfit = self._compute_misfit(variants)
        misfit[2:] *= MIRROR_PENALTY
        variant, reference_index, arc_index = np.unravel_index(misfit.argmin(), misfit.shape)
        start, stop = self.arc_ends[arc_index]
        return int(variant), self.references[reference_index], start, stop


def _make_variants(fragment: Polyline) -> ComplexArray:
    """Sample `fragment` forwards and backwards, then its mirror image backwards and forwards."""
    positions = fragment.end_position * make_identity_warp(ARC_SAMPLE_COUNT)
    points = _interpolate_complex(fragment, positions)
    return np.array([points, points[::-1], points[::-1].conj(), points.conj()])


def _interpolate_complex(polyline: Polyline, positions: FloatArray) -> ComplexArray:
    return to_complex(polyline.interpolate_points(positions))


def _describe_arcs(arcs: ComplexArray) -> ComplexArray:
    """Concatenate the centred points and the steps of `arcs` (arc, point) into unit vectors."""
    centred = arcs - arcs.mean(axis=1, keepdims=True)
    return np.hstack([normalise_rows(centred), normalise_rows(np.diff(arcs))]) / 2**0.5
