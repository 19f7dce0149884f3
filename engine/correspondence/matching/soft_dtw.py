"""Banded soft DTW: improving warps that are approximately right."""

import numpy as np

from engine.core import FloatArray
from engine.correspondence.sampled_curves import SampledCurves
from engine.correspondence.template import Template, align_features
from engine.correspondence.warps import MIN_MATCHING_STEP, enforce_min_step, load_warp_kernels
from engine.geometry import PlanarPose

#: Fraction of a closed curve that is matched twice, on each side of its start.
OVERLAP_FRACTION = 1 / 8
#: Probability of a step of 3 or 4 samples over that of one a sample shorter, per half variance.
LONG_STEP_RATIO = 0.4
#: Weight of an unobserved arc. At 0, any template sample that fits badly would move onto it.
PLACEHOLDER_WEIGHT = 0.5


def warp_to_template(
    template: Template,
    curves: SampledCurves,
    features: FloatArray,
    warps: FloatArray,
    max_displacement: float,
    targets: FloatArray | None = None,
    pose: PlanarPose | None = None,
) -> tuple[FloatArray, FloatArray]:
    """Match `curves`, by their `features`, within `max_displacement` of their initial `warps`.

    `targets` (shape, part, sample) constrains the warps where it is not NaN. Returns the new
    warps, and the cost of each (shape, part), which is 0 unless both sides have that part.
    """
    matched = curves.apply_warps(warps)
    pose = matched.estimate_pose(template.curves) if pose is None else pose
    features = align_features(features, matched, template.curves, pose)
    step_count = curves.sample_count - 1
    is_shared = curves.has_curve & template.curves.has_curve
    warps = warps.copy()
    costs = np.zeros(is_shared.shape)
    for part, closed in enumerate(curves.closed.tolist()):
        indices = np.flatnonzero(is_shared[:, part])
        initial_warps = warps[indices, part]
        part_template = template[indices]
        part_targets = np.full(initial_warps.shape, np.nan)
        if targets is not None:
            part_targets = targets[indices, part]
        if closed:
            part_targets += np.round(initial_warps - part_targets)
        else:
            end_targets = part_targets[:, [0, -1]]
            part_targets[:, [0, -1]] = np.where(np.isnan(end_targets), [0, 1], end_targets)
        part_warps = np.empty(initial_warps.shape)
        part_costs = np.empty(len(indices))
        load_warp_kernels().run_forward_backward(
            np.ascontiguousarray(part_template.mean[:, part]),
            np.ascontiguousarray(part_template.weights[:, part]),
            features[indices, part],
            np.maximum(curves.observed[indices, part], PLACEHOLDER_WEIGHT),
            initial_warps,
            part_targets,
            compute_step_probabilities(template.step_variance),
            template.unobserved_cost,
            round(2 * max_displacement * step_count),
            round(OVERLAP_FRACTION * step_count) if closed else 0,
            part_warps,
            part_costs,
        )
        if not closed:
            part_warps[:, [0, -1]] = part_targets[:, [0, -1]]
        warps[indices, part] = enforce_min_step(part_warps, closed, MIN_MATCHING_STEP)
        costs[indices, part] = part_costs
    return warps, costs


def compute_step_probabilities(step_variance: float) -> FloatArray:
    """Return the probabilities of steps of 0 to 4 samples, whose mean is 1."""
    half_variance = step_variance / 2
    long_steps = half_variance * (LONG_STEP_RATIO * half_variance) ** np.arange(3)
    weights = np.array([long_steps @ [1, 2, 3], 1, *long_steps])
    return weights / weights.sum()
