"""The criterion for parts that cross, in a set where those parts rarely do."""

import numpy as np

from engine.core import BoolArray, FloatArray
from engine.data import Part
from engine.diagnostics.outlier_criteria import OutlierCriterion, RankedShapes
from engine.geometry import compute_centroids, find_crossings, mask_points

#: A crossing counts if it remains when either curve is scaled by this factor about its centroid.
#: Curves that share a border or an end point cross by less than that.
SHRINK_FACTOR = 0.9
#: Two parts rarely cross if they do in at most this fraction of the specimens that have both.
MAX_CROSSING_FREQUENCY = 0.2


def evaluate_crossings(shapes: RankedShapes) -> OutlierCriterion | None:
    """Score the shapes in which observed arcs of two curves cross; None with fewer curves."""
    curves = shapes.topology.curves
    if len(curves) < 2:
        return None
    crossings = _find_deep_crossings(shapes.points, shapes.observed, curves)
    training = slice(shapes.training_count)
    has_curve = np.column_stack(
        [shapes.observed[training, curve.indices].any(axis=1) for curve in curves]
    ).astype(float)
    frequencies = crossings[training].sum(axis=0) / np.maximum(has_curve.T @ has_curve, 1)
    crossings &= frequencies <= MAX_CROSSING_FREQUENCY

    def describe_crossing(row: int) -> str:
        first, second = np.argwhere(crossings[row])[0]
        return f"{curves[first].name} crosses {curves[second].name}"

    return OutlierCriterion(crossings.any(axis=(1, 2)).astype(float), describe_crossing)


def _find_deep_crossings(points: FloatArray, observed: BoolArray, curves: list[Part]) -> BoolArray:
    """Return which (shape, curve, other curve) cross, also after either of the two is shrunk."""
    paths = [curve.path for curve in curves]
    crossings = find_crossings(mask_points(points, ~observed), paths)
    crossings &= ~np.eye(len(curves), dtype=bool)
    for index, curve in enumerate(curves):
        rows = np.flatnonzero(crossings[:, index].any(axis=1))
        shrunk = points[rows]
        curve_points = shrunk[:, curve.indices]
        centroids = compute_centroids(curve_points)[:, None]
        shrunk[:, curve.indices] = centroids + SHRINK_FACTOR * (curve_points - centroids)
        remains = find_crossings(mask_points(shrunk, ~observed[rows]), paths)[:, index]
        crossings[rows, index] &= remains
        crossings[rows, :, index] &= remains
    return crossings
