"""The input of correspondence: polylines and fixed landmarks, as real arrays."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from engine.core import BoolArray, FloatArray, IntArray
from engine.geometry import Polyline, find_missing_points, to_complex, view_as_real

#: For each (specimen, part), the (start, length) of its unobserved arcs, as arc positions.
UnobservedArcs = dict[tuple[int, int], list[tuple[float, float]]]


@dataclass(frozen=True)
class CurveSet:
    """The curves and fixed landmarks of some specimens, in their own coordinates."""

    points: FloatArray  # (point, space): all curves, concatenated
    first_point: IntArray  # (specimen, part)
    point_count: IntArray  # (specimen, part)
    partial: BoolArray  # (specimen, part)
    closed: BoolArray  # (part,)
    fixed_landmarks: FloatArray  # (specimen, fixed landmark, space); NaN where missing
    unobserved_arcs: UnobservedArcs

    @classmethod
    def from_landmarks(cls, points: FloatArray) -> Self:
        """Return a set with no curves, and `points` as its fixed landmarks."""
        no_curves = np.zeros((len(points), 0), dtype=np.int64)
        closed = np.zeros(0, dtype=bool)
        return cls(points[0, :0], no_curves, no_curves, no_curves > 0, closed, points, {})

    def __len__(self) -> int:
        return len(self.first_point)

    @property
    def has_curve(self) -> BoolArray:
        """Which (specimen, part) have points."""
        return self.point_count > 0

    @property
    def has_fixed_landmark(self) -> BoolArray:
        """Which (specimen, fixed landmark) are observed."""
        return ~find_missing_points(self.fixed_landmarks)

    def select_specimens(self, indices: IntArray) -> Self:
        """Return the specimens at `indices`, in that order."""
        new_index = {int(old): new for new, old in enumerate(indices)}
        return replace(
            self,
            first_point=self.first_point[indices],
            point_count=self.point_count[indices],
            partial=self.partial[indices],
            fixed_landmarks=self.fixed_landmarks[indices],
            unobserved_arcs={
                (new_index[specimen], part): arcs
                for (specimen, part), arcs in self.unobserved_arcs.items()
                if specimen in new_index
            },
        )

    def get_polyline(self, specimen: int, part: int) -> Polyline:
        """Return the curve at these indices."""
        start = self.first_point[specimen, part]
        points = self.points[start : start + self.point_count[specimen, part]]
        return Polyline(points, bool(self.closed[part]), bool(self.partial[specimen, part]))

    def is_observed(
        self, specimen: int, part: int, polyline: Polyline, positions: FloatArray
    ) -> BoolArray:
        """Return which `positions` on that curve's `polyline` lie on no unobserved arc."""
        observed = polyline.is_observed(positions)
        for start, length in self.unobserved_arcs.get((specimen, part), ()):
            offsets = polyline.wrap_positions(positions - start)
            observed &= (offsets < 0) | (offsets > length)
        return observed

    def interpolate_points(self, part: int, positions: FloatArray) -> FloatArray:
        """Return (specimen, point, 2) at `positions` on one part, with NaN where unobserved."""
        # A boolean mask indexes complex values faster than rows of two reals.
        points = np.full(positions.shape, complex(np.nan, np.nan))
        for specimen in np.flatnonzero(self.point_count[:, part]).tolist():
            polyline = self.get_polyline(specimen, part)
            observed = self.is_observed(specimen, part, polyline, positions[specimen])
            observed_points = polyline.interpolate_points(positions[specimen][observed])
            points[specimen][observed] = to_complex(observed_points)
        return view_as_real(points)
