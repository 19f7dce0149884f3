"""Hill and Taylor's matcher: the least discrepancy in curvature along the boundary."""

import numpy as np

from engine.core import FloatArray
from engine.correspondence.matching.dtw import MatchCandidates, SingleCurve, find_warping_paths
from engine.correspondence.smoothing import smooth_curve

#: Standard deviations of the two Gaussians that smooth the curvature, as fractions of the curve's
#: length. A narrower one would match the staircase of a pixel boundary.
CURVATURE_SCALES = (1 / 64, 1 / 32)
#: Cost of a step along one curve alone, in radians.
WARP_PENALTY = 0.35


def compute_curvature(curve: SingleCurve) -> FloatArray:
    """Return (sample, scale): curvature times the scale, which is an angle in radians."""
    edges = np.diff(curve.points)
    edges = np.pad(edges, 1, mode="wrap" if curve.closed else "edge")
    rotations = edges[1:] * edges[:-1].conj() / np.abs(edges).max() ** 2
    # At a cusp the angle is ±π, and neither rounding error nor a negative zero may pick the sign.
    turning_angles = np.arctan2(rotations.imag.round(9) + 0.0, rotations.real.round(9) + 0.0)
    sigmas = np.array(CURVATURE_SCALES) * (len(turning_angles) - 1)
    columns = [sigma * smooth_curve(turning_angles, sigma, curve.closed) for sigma in sigmas]
    return np.stack(columns, axis=1)


def match_by_curvature(first: SingleCurve, second: SingleCurve) -> MatchCandidates:
    """Match two curves by DTW on the Euclidean distance between their two curvatures."""
    first_curvature = compute_curvature(first) @ [1, 1j]
    second_curvature = compute_curvature(second) @ [1, 1j]
    cost_matrix = np.abs(first_curvature[:, None] - second_curvature)
    return find_warping_paths(cost_matrix, first, second, WARP_PENALTY)
