"""What curves are matched to: a shape, its features, and the weight of each feature."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from engine.core import ComplexArray, FloatArray
from engine.correspondence.features import compute_features, transform_features
from engine.correspondence.sampled_curves import (
    SampledCurves,
    compute_centre_and_radius,
    make_trapezium_weights,
)
from engine.geometry import PlanarPose, normalise_complex

#: Cost of a squared difference in position, tangent and each turning angle, between two shapes.
PAIR_FEATURE_WEIGHTS = (0.2, 3.0, 0.4, 1.3, 0.4)
#: Variance of the step along the curve, in squared samples, between two shapes.
PAIR_STEP_VARIANCE = 0.6
#: Cost of an unobserved sample, between two shapes.
PAIR_UNOBSERVED_COST = 0.3


@dataclass(frozen=True)
class Template:
    """One template for all shapes, or one for each.

    Positions in `mean` are relative to each part's centre and radius, so that a part is matched
    by its own form, wherever it lies within the specimen.
    """

    curves: SampledCurves
    mean: FloatArray  # (template, part, feature, sample)
    weights: FloatArray  # (template, part, feature, sample): the cost of a squared difference
    step_variance: float  # in squared samples
    unobserved_cost: float

    def __getitem__(self, indices: Any) -> Self:
        if len(self.curves) == 1:
            return self
        return replace(
            self,
            curves=self.curves[indices],
            mean=self.mean[indices],
            weights=self.weights[indices],
        )


def make_pair_template(curves: SampledCurves) -> Template:
    """Make each shape of `curves` a template, with equal weight at every observed sample."""
    centre, radius = compute_part_frames(curves, curves.observed)
    factor = (1 / radius).astype(complex)
    mean = transform_features(compute_features(curves), factor, -centre / radius)
    feature_weights = expand_to_channels(np.array(PAIR_FEATURE_WEIGHTS)[:, None])
    weights = feature_weights * curves.observed[:, :, None]
    return Template(curves, mean, weights, PAIR_STEP_VARIANCE, PAIR_UNOBSERVED_COST)


def expand_to_channels(values: FloatArray) -> FloatArray:
    """Repeat the position and tangent entries of `values` (..., feature, sample) for x and y."""
    return values[..., [0, 0, 1, 1, *range(2, values.shape[-2])], :]


def compute_part_frames(
    curves: SampledCurves, observed: FloatArray
) -> tuple[ComplexArray, FloatArray]:
    """Return the centre and radius of each (shape, part), over the `observed` samples."""
    weights = observed * make_trapezium_weights(curves.sample_count)
    return compute_centre_and_radius(curves.points, weights)


def align_features(
    features: FloatArray, matched: SampledCurves, target: SampledCurves, pose: PlanarPose
) -> FloatArray:
    """Transform `features` as aligning each part of the `matched` curves to `target` would.

    A part has its own centre and size. Its rotation is the whole specimen's, from `pose`.
    """
    shared = matched.observed * target.observed
    centre, radius = compute_part_frames(matched, shared)
    whole_centre, whole_radius = compute_part_frames(target, target.observed)
    if (shared == target.observed).all():
        shared_centre = whole_centre
        shared_radius = whole_radius
    else:
        shared_centre, shared_radius = compute_part_frames(target, shared)
    rotation = normalise_complex(pose.factor).conj()[:, None]
    factor = rotation * shared_radius / (radius * whole_radius)
    shift = (shared_centre - whole_centre) / whole_radius - factor * centre
    return transform_features(features, factor, shift)
