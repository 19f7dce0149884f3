"""Predicting the missing arc of a closed curve, by fitting a Gaussian shape model to the rest.

Neither the landmarks at which a fragment starts and ends, nor those between, are known. So they
are estimated together with the shape, from several initial arcs, and the best fits are averaged.
"""

from typing import NamedTuple

import numpy as np
import scipy

from engine.core import ComplexArray, FloatArray
from engine.correspondence.partial_curves import CandidateArc, PartialCurveCompleter
from engine.correspondence.warps import make_identity_warp
from engine.geometry import (
    Polyline,
    align_shapes,
    estimate_planar_pose,
    flatten_points,
    to_complex,
    to_real,
)
from engine.imputation import fit_gaussian_model

#: Corresponding points on each training curve.
MODEL_POINT_COUNT = 128
#: Evenly spaced points at which a fragment is compared with the model.
FRAGMENT_SAMPLE_COUNT = 32
#: Initial arcs from which a fit is run.
CANDIDATE_COUNT = 8
#: Standard deviation of a fragment about the fit in each iteration, in radii of the mean shape.
NOISE_SCHEDULE = 0.015 * np.array([8, 4, 2, 1, 1, 1, 1, 1])
#: Standard deviation of the sliding of a sample in one iteration, as a fraction of the curve,
SLIDING_STD = 0.02
#: the fraction of the fragment over which that sliding is correlated,
SLIDING_LENGTH_SCALE = 0.05
#: and the standard deviation of the further sliding of each end.
END_SLIDING_STD = 0.03
#: The shortest arc of the model that a fragment may cover, as a fraction of the curve.
MIN_ARC_FRACTION = 1 / 16
#: The cost of an arc falls by this times the logarithm of its length. A short arc fits almost any
#: fragment, and extrapolating from a wrong one gives the largest errors.
ARC_LENGTH_WEIGHT = 10.0
#: Points on a predicted arc.
MISSING_POINT_COUNT = 64
#: The difference in cost that lowers a fit's weight by a factor of e. The model is approximate, so
#: its likelihood overstates the evidence.
COST_SCALE = 8.0
#: Fits are averaged with the best one if they are within this many radii of the fragment from it.
MAX_AVERAGED_DISTANCE = 0.5


class FragmentFit(NamedTuple):
    """The missing arc, from a fragment's last point to its first, and the cost of that fit."""

    missing_arc: ComplexArray
    cost: float


class FragmentFitter:
    """Holds a model of closed `curves` (curve, point, space), whose points correspond."""

    def __init__(self, curves: FloatArray) -> None:
        aligned, _ = align_shapes(curves)
        _, model = fit_gaussian_model(aligned, np.zeros(curves.shape[1]))
        self._mean_curve = to_complex(model.mean_shape)
        self._covariance = model.covariance
        self._completer = PartialCurveCompleter(to_complex(aligned), closed=True)
        fractions = make_identity_warp(FRAGMENT_SAMPLE_COUNT)
        distances = np.abs(fractions[:, None] - fractions) / SLIDING_LENGTH_SCALE
        end_weights = np.column_stack([1 - fractions, fractions])
        self._sliding_covariance = curves.shape[1] ** 2 * (
            SLIDING_STD**2 * (1 + distances) * np.exp(-distances)
            + END_SLIDING_STD**2 * end_weights @ end_weights.T
        )

    def predict_missing_arc(self, fragment: FloatArray) -> FloatArray:
        """Return the points (point, space) that lead from the end of `fragment` to its start."""
        polyline = Polyline(fragment, closed=False)
        samples = to_complex(polyline.interpolate_points(make_identity_warp(FRAGMENT_SAMPLE_COUNT)))
        candidates = self._completer.find_candidate_arcs(polyline, CANDIDATE_COUNT)
        fits = [self._fit_candidate(samples, candidate) for candidate in candidates]
        return to_real(_average_fits(fits, samples.std()))

    def _fit_candidate(self, fragment_samples: ComplexArray, arc: CandidateArc) -> FragmentFit:
        """Run Gauss-Newton on the curve, and on the fractional point index of each sample."""
        direction = -1 if arc.is_reversed else 1
        fragment_samples = fragment_samples[::direction]
        curve = arc.curve
        point_count = len(curve)
        indices = _space_evenly(curve, arc.start_index, arc.stop_index)
        pose = estimate_planar_pose(_interpolate_curve(curve, indices), fragment_samples)
        samples = pose.apply(fragment_samples)
        for noise_std in NOISE_SCHEDULE * self._mean_curve.std():
            pose = estimate_planar_pose(self._mean_curve, curve)
            samples = pose.apply(samples)
            curve, indices, cost = self._update_fit(pose.apply(curve), indices, samples, noise_std)
        start, stop = _get_arc_ends(indices, point_count)
        missing_indices = np.linspace(stop, start + point_count, MISSING_POINT_COUNT + 2)[1:-1]
        pose = estimate_planar_pose(fragment_samples, samples)
        missing_arc = pose.apply(_interpolate_curve(curve, missing_indices))[::direction]
        return FragmentFit(missing_arc, cost - ARC_LENGTH_WEIGHT * np.log(stop - start))

    def _update_fit(
        self, curve: ComplexArray, indices: FloatArray, samples: ComplexArray, noise_std: float
    ) -> tuple[ComplexArray, FloatArray, float]:
        """Return the posterior mean curve and indices, and the negative log marginal likelihood.

        The `samples` are linearised about their `indices` on `curve`, in the frame of the mean.
        """
        point_count = len(curve)
        even_indices = _space_evenly(curve, *_get_arc_ends(indices, point_count))
        tangents = _interpolate_curve(curve, indices + 0.5) - _interpolate_curve(
            curve, indices - 0.5
        )
        weights = _make_interpolation_matrix(indices, point_count)
        coordinate_count = 2 * len(samples)
        cross_covariance = weights @ self._covariance.reshape(point_count, -1)
        cross_covariance = cross_covariance.reshape(coordinate_count, -1)
        covariance = weights @ cross_covariance.T.reshape(point_count, -1)
        covariance = covariance.reshape(coordinate_count, -1)
        flat_tangents = flatten_points(to_real(tangents))
        sliding_covariance = self._sliding_covariance.repeat(2, axis=0).repeat(2, axis=1)
        covariance += np.outer(flat_tangents, flat_tangents) * sliding_covariance
        covariance += noise_std**2 * np.eye(coordinate_count)
        offsets = samples - weights @ self._mean_curve + tangents * (indices - even_indices)
        residuals = flatten_points(to_real(offsets))
        factor = scipy.linalg.cho_factor(covariance, check_finite=False)
        solution = scipy.linalg.cho_solve(factor, residuals, check_finite=False)
        sliding = self._sliding_covariance @ (flat_tangents * solution).reshape(-1, 2).sum(axis=1)
        # Dividing by the samples' radius makes fits of different scales comparable.
        cost = residuals @ solution / 2 + np.log(factor[0].diagonal() / samples.std()).sum()
        displacements = to_complex((solution @ cross_covariance).reshape(-1, 2))
        return self._mean_curve + displacements, even_indices + sliding, cost


def _average_fits(fits: list[FragmentFit], radius: float) -> ComplexArray:
    """Return the weighted mean of the missing arcs that lie near the one of least cost."""
    arcs = np.array([fit.missing_arc for fit in fits])
    costs = np.array([fit.cost for fit in fits])
    distances = np.abs(arcs - arcs[costs.argmin()]).mean(axis=1)
    weights = np.exp((costs.min() - costs) / COST_SCALE)
    weights[distances > MAX_AVERAGED_DISTANCE * radius] = 0
    return weights @ arcs / weights.sum()


def _get_arc_ends(indices: FloatArray, point_count: int) -> tuple[float, float]:
    """Return the first of `indices` and the last, limited to a valid arc length."""
    start = indices[0]
    length = np.clip(indices[-1] - indices[0], MIN_ARC_FRACTION * point_count, point_count)
    return start, start + length


def _space_evenly(curve: ComplexArray, start: float, stop: float) -> FloatArray:
    """Return the fractional indices from `start` to `stop` that are evenly spaced on `curve`."""
    indices = np.arange(np.floor(start), np.ceil(stop) + 1)
    lengths = np.r_[0, np.abs(np.diff(curve[indices.astype(int) % len(curve)])).cumsum()]
    start_length, stop_length = np.interp([start, stop], indices, lengths)
    even_lengths = np.linspace(start_length, stop_length, FRAGMENT_SAMPLE_COUNT)
    return np.interp(even_lengths, lengths, indices)


def _interpolate_curve(curve: ComplexArray, indices: FloatArray) -> ComplexArray:
    return _make_interpolation_matrix(indices, len(curve)) @ curve


def _make_interpolation_matrix(indices: FloatArray, point_count: int) -> FloatArray:
    """Return the weights (index, point) that interpolate a closed curve at fractional `indices`."""
    lower_indices = np.floor(indices).astype(int)
    fractions = indices - lower_indices
    rows = np.arange(len(indices))
    weights = np.zeros((len(indices), point_count))
    weights[rows, lower_indices % point_count] = 1 - fractions
    weights[rows, (lower_indices + 1) % point_count] = fractions
    return weights
