"""Spacing a given number of landmarks along warps, with one on every pinned constraint."""

from typing import NamedTuple

import numpy as np
import scipy

from engine.core import BoolArray, FloatArray, InputError
from engine.correspondence.constraints import PointConstraints
from engine.correspondence.resampling import ResampledSpecimens
from engine.correspondence.warps import find_decreasing, flip_positions


class LandmarkPositions(NamedTuple):
    """Where the landmarks lie on the input polylines."""

    arc_positions: list[FloatArray]  # for each part, (specimen, landmark); not wrapped
    constraint_parameters: FloatArray  # (constraint,): the landmark parameter of each


def compute_landmark_positions(
    specimens: ResampledSpecimens,
    warps: list[FloatArray],
    landmark_counts: list[int],
    constraints: PointConstraints,
    origins: PointConstraints | None = None,
) -> LandmarkPositions:
    """Space `landmark_counts` landmarks along the `warps` (specimen, sample) of each part.

    `origins` has one constraint for each part, at which its first landmark should lie.
    """
    closed = specimens.curves.closed
    is_reversed = np.zeros(specimens.arc_positions.shape[:2], dtype=bool)
    for part, part_warps in enumerate(warps):
        is_reversed[:, part] = find_decreasing(part_warps)
    warps = [flip_positions(warp, is_reversed[:, part]) for part, warp in enumerate(warps)]
    if is_reversed.any():
        specimens = specimens.reverse_curves(is_reversed)
    constraints = constraints.to_sampled(specimens.arc_positions)
    template_parameters = constraints.estimate_template_parameters(warps, closed)
    starts: FloatArray = np.zeros(len(landmark_counts))
    if origins is not None:
        origins = origins.to_sampled(specimens.arc_positions)
        starts = np.nan_to_num(origins.estimate_template_parameters(warps, closed)) * closed

    arc_positions = []
    constraint_parameters = template_parameters.copy()
    for part, is_closed in enumerate(closed.tolist()):
        is_on_part = constraints.part == part
        offsets = template_parameters[is_on_part] - starts[part]
        grid, constraint_parameters[is_on_part] = _make_landmark_grid(
            landmark_counts[part],
            is_closed,
            offsets % 1 if is_closed else offsets,
            constraints.needs_landmark[is_on_part],
        )
        positions = constraints.constrain_part(
            template_parameters, part, warps[part], is_closed, starts[part] + grid
        )
        arc_positions.append(specimens.to_input_positions(part, positions))
    return LandmarkPositions(arc_positions, constraint_parameters)


def _make_landmark_grid(
    landmark_count: int, closed: bool, parameters: FloatArray, needs_landmark: BoolArray
) -> tuple[FloatArray, FloatArray]:
    """Space landmarks evenly on the template, moving the nearest onto each that `needs_landmark`.

    Returns their template parameters, and `parameters` converted to landmark parameters.
    """
    step_count = landmark_count if closed else landmark_count - 1
    knots = _assign_landmarks(np.unique(parameters[needs_landmark]), step_count, closed)
    knots.setdefault(0, 0.0)
    knots.setdefault(step_count, knots[0] + 1)
    indices = np.arange(step_count + 1)
    grid = np.interp(indices, sorted(knots), sorted(knots.values()))
    if closed:
        parameters = (parameters - grid[0]) % 1 + grid[0]
    landmark_parameters = np.interp(parameters, grid, indices).round(9) / step_count
    return grid[:landmark_count], landmark_parameters % 1 if closed else landmark_parameters


def _assign_landmarks(parameters: FloatArray, step_count: int, closed: bool) -> dict[int, float]:
    """Give each of the sorted `parameters` its own landmark, as near to it as the others allow."""
    count = len(parameters)
    if count == 0:
        return {}
    if closed:
        # Start after the widest interval, so that parameters on both sides of 0 are neighbours.
        first_index = (np.diff(parameters, append=parameters[0] + 1).argmax() + 1) % count
        parameters = np.concatenate([parameters[first_index:], parameters[:first_index] + 1])
    exact_indices = parameters * step_count
    rank = np.arange(count)
    # Indices increase strictly where index - rank does not decrease.
    offsets = np.rint(scipy.optimize.isotonic_regression(np.rint(exact_indices) - rank).x)
    if closed:
        min_offset = offsets[0]
        max_offset = min_offset + step_count - count
    else:
        # Only a constraint at an end of an open curve may take the landmark there.
        min_offset = float(exact_indices[0] > 1e-6)
        max_offset = step_count + 1 - count - (exact_indices[-1] < step_count - 1e-6)
    if max_offset < min_offset:
        raise InputError(
            f"A curve has pins at {count} different landmarks, and would get only "
            f"{step_count + (not closed)} landmarks. Increase n_landmarks, or remove pins."
        )
    indices = offsets.clip(min_offset, max_offset).astype(int) + rank
    periods = indices // step_count if closed else np.zeros_like(indices)
    return dict(zip((indices - periods * step_count).tolist(), parameters - periods, strict=True))
