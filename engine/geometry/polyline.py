"""Arc positions on a planar curve: fractions of its length, from its first point."""

import numpy as np

from engine.core import BoolArray, FloatArray
from engine.geometry.planar import to_complex, view_as_real

#: Fraction of the length by which rounding may carry an arc position past the end of a curve.
END_TOLERANCE = 1e-9


class Polyline:
    """A planar curve through `points` (point, 2).

    A closed curve gets a segment from its last point back to its first. On a `partial` one that
    segment stands for the arc that was not observed, as do positions beyond an open one's ends.
    """

    def __init__(self, points: FloatArray, closed: bool, partial: bool = False) -> None:
        self.closed = closed
        self.partial = partial
        # One complex interpolation is faster than two real ones.
        vertices = to_complex(points)
        self._vertices = np.concatenate([vertices, vertices[:1]]) if closed else vertices
        #: The arc position of each of `vertices`.
        self.arc_positions = np.zeros(len(self._vertices))
        np.cumsum(np.abs(self._vertices[1:] - self._vertices[:-1]), out=self.arc_positions[1:])
        self.length = self.arc_positions[-1]
        self.arc_positions /= self.length
        #: The arc position at which the observed arc ends.
        self.end_position = self.arc_positions[-2] if closed and partial else 1.0

    @property
    def vertices(self) -> FloatArray:
        """The points, with the first repeated at the end of a closed curve."""
        return view_as_real(self._vertices)

    def interpolate_points(self, arc_positions: FloatArray) -> FloatArray:
        """Return the points (..., 2) at `arc_positions`."""
        wrapped = self.wrap_positions(arc_positions)
        return view_as_real(np.interp(wrapped, self.arc_positions, self._vertices))

    def wrap_positions(self, arc_positions: FloatArray) -> FloatArray:
        """Bring `arc_positions` on a closed curve into [0, 1)."""
        return arc_positions - np.floor(arc_positions) if self.closed else arc_positions

    def is_observed(self, arc_positions: FloatArray) -> BoolArray:
        """Return which `arc_positions` lie on the observed arc."""
        wrapped = self.wrap_positions(arc_positions)
        return (wrapped >= -END_TOLERANCE) & (wrapped <= self.end_position + END_TOLERANCE)

    def find_nearest_positions(self, targets: FloatArray) -> FloatArray:
        """Return the position on the observed arc that is nearest to each of `targets` (n, 2)."""
        vertices = self._vertices[:-1] if self.closed and self.partial else self._vertices
        segments = np.diff(vertices) / self.length
        offsets = (to_complex(targets)[:, None] - vertices[:-1]) / self.length
        squared_lengths = np.maximum(np.abs(segments) ** 2, np.finfo(float).tiny)
        fractions = np.clip((offsets * segments.conj()).real / squared_lengths, 0, 1)
        index = np.abs(offsets - fractions * segments).argmin(axis=1)
        fraction = fractions[np.arange(len(index)), index]
        return self.arc_positions[index] + fraction * np.diff(self.arc_positions)[index]

    def compute_centroid(self) -> FloatArray:
        """Return the centroid of the curve, weighted by arc length."""
        offsets = self._vertices - self._vertices[0]
        mean_offset = np.diff(self.arc_positions) @ (offsets[1:] + offsets[:-1]) / 2
        return view_as_real(self._vertices[0] + mean_offset)


def unwrap_positions(
    arc_positions: FloatArray, tolerance: float = 1e-12, direction: int | None = None
) -> FloatArray:
    """Add whole periods to `arc_positions` (..., point) on a closed curve, to make them monotone.

    They increase if `direction` is 1 and decrease if it is -1; by default, each row does as most
    of its steps do. A step against that direction of at most `tolerance` is kept.
    """
    steps = np.diff(arc_positions, append=arc_positions[..., :1])
    majority = np.where(np.sign(steps).sum(axis=-1, keepdims=True) < 0, -1, 1)
    sign = majority if direction is None else direction
    periods = -sign * np.floor(np.nan_to_num(sign * steps[..., :-1]) + tolerance)
    return arc_positions + np.insert(periods.cumsum(axis=-1), 0, 0, axis=-1)
