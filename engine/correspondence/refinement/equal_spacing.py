"""Equal spacing, Hill and Taylor's baseline: from one point on each curve, or between pins."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from engine.core import BoolArray, FloatArray
from engine.correspondence.refinement.interface import RefinementInput, WarpRefinement
from engine.correspondence.refinement.rematching import rematch_to_population
from engine.correspondence.warps import (
    append_period,
    flip_positions,
    interpolate_periodic,
    make_identity_warp,
    resample_warps,
    split_by_part,
)


def refine_from_equal_spacing(
    refine_warps: WarpRefinement, start: RefinementInput
) -> Iterator[list[FloatArray]]:
    """Yield equally spaced warps, and then the iterations of `refine_warps` from those."""
    warps = space_equally(start)
    yield split_by_part(warps)
    yield from refine_warps(replace(start, warps=resample_warps(warps, start.curves.sample_count)))


def space_equally(start: RefinementInput) -> FloatArray:
    """Return warps (specimen, part, sample) that are linear between the pinned constraints.

    A closed curve with no pin starts where a linear warp best fits its match.
    """
    curves = start.curves
    parameters = start.constraints.estimate_template_parameters(
        split_by_part(start.warps), curves.closed
    )
    _, warps, is_reversed = curves.reverse_decreasing(rematch_to_population(start, parameters))
    constraints = start.constraints.flip_positions(is_reversed)
    identity = make_identity_warp(curves.sample_count)
    offsets = (warps - identity)[..., :-1].mean(axis=2) * curves.closed
    spaced = offsets[..., None] + identity
    for part, closed in enumerate(curves.closed.tolist()):
        pinned = np.flatnonzero((constraints.part == part) & constraints.is_pinned.any(axis=0))
        if len(pinned) == 0:
            continue
        pinned = pinned[np.argsort(parameters[pinned])]
        part_warps = constraints.constrain_part(parameters, part, warps[:, part], closed)
        knots = interpolate_periodic(part_warps, parameters[pinned])
        knots = _snap_to_pins(knots, constraints.pins[:, pinned], closed)
        knots = append_period(knots) if closed else _add_free_ends(knots, parameters[pinned])
        spaced[:, part] = _interpolate_knots(knots, curves.has_curve[:, part], identity)
    return flip_positions(spaced, is_reversed)


def _snap_to_pins(knots: FloatArray, pins: FloatArray, closed: bool) -> FloatArray:
    """Replace `knots` (specimen, constraint) by the `pins` that exist, in the same period."""
    if closed:
        pins = pins + np.round(knots - pins)
    return np.where(np.isnan(pins), knots, pins)


def _add_free_ends(knots: FloatArray, parameters: FloatArray) -> FloatArray:
    """Add a knot at each end of an open curve, unless `parameters` has a constraint there."""
    if 0 not in parameters:
        knots = np.column_stack([np.zeros(len(knots)), knots])
    if 1 not in parameters:
        knots = np.column_stack([knots, np.ones(len(knots))])
    return knots


def _interpolate_knots(knots: FloatArray, has_curve: BoolArray, grid: FloatArray) -> FloatArray:
    """Join `knots` (specimen, knot) linearly, giving each interval its mean length on `grid`."""
    mean_offsets = (knots - knots[:, :1])[has_curve].mean(axis=0)
    return np.array([np.interp(grid, mean_offsets / mean_offsets[-1], row) for row in knots])
