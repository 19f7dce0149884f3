"""Arc positions on a curve in three dimensions."""

import numpy as np

from engine.core import FloatArray
from engine.geometry.point_sets import compute_norms


class SpacePolyline:
    """A curve through `points` (point, space), which interpolates as the planar `Polyline` does."""

    def __init__(self, points: FloatArray, closed: bool) -> None:
        self.closed = closed
        self.vertices = np.vstack([points, points[:1]]) if closed else points
        arc_lengths = np.r_[0, compute_norms(np.diff(self.vertices, axis=0)).cumsum()]
        #: The arc position of each of `vertices`.
        self.arc_positions = arc_lengths / arc_lengths[-1]

    def interpolate_points(self, arc_positions: FloatArray) -> FloatArray:
        """Return the points (..., space) at `arc_positions`."""
        wrapped = arc_positions % 1 if self.closed else arc_positions
        coordinates = [np.interp(wrapped, self.arc_positions, values) for values in self.vertices.T]
        return np.stack(coordinates, axis=-1)
