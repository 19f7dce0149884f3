"""Point constraints: positions that the user declares to correspond, and that a build keeps."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from engine.core import BoolArray, FloatArray, IntArray
from engine.correspondence.warps import (
    deform_positions,
    interpolate_periodic,
    invert_warps,
    make_identity_warp,
)


class PinOrderError(Exception):
    """The pins on one specimen are not in the order of their template parameters."""

    def __init__(self, specimen_index: int) -> None:
        super().__init__(specimen_index)
        self.specimen_index = specimen_index


@dataclass(frozen=True)
class PointConstraints:
    """Arc positions that correspond between specimens; NaN where a specimen has none."""

    part: IntArray  # (constraint,)
    estimates: FloatArray  # (specimen, constraint): approximate; they locate it on the template
    pins: FloatArray  # (specimen, constraint): exact
    pinned_elsewhere: BoolArray | bool = False  # (constraint,): on a specimen that is not here

    @classmethod
    def make_empty(cls, specimen_count: int) -> Self:
        """Return no constraints."""
        no_positions = np.zeros((specimen_count, 0))
        return cls(np.zeros(0, dtype=int), no_positions, no_positions)

    @classmethod
    def from_estimates(cls, part: IntArray, estimates: FloatArray) -> Self:
        """Return constraints that have no pins."""
        return cls(part, estimates, np.full(estimates.shape, np.nan))

    @classmethod
    def from_pins(cls, part: IntArray, pins: FloatArray) -> Self:
        """Return constraints that have only pins."""
        return cls(part, np.full(pins.shape, np.nan), pins)

    def __getitem__(self, indices: Any) -> Self:
        return replace(
            self,
            estimates=self.estimates[indices],
            pins=self.pins[indices],
            pinned_elsewhere=self.needs_landmark,
        )

    @property
    def is_pinned(self) -> BoolArray:
        """Which (specimen, constraint) have a pin."""
        return ~np.isnan(self.pins)

    @property
    def needs_landmark(self) -> BoolArray:
        """Which constraints are pinned on any specimen."""
        return np.asarray(self.is_pinned.any(axis=0) | self.pinned_elsewhere)

    @property
    def specimen_has_pin(self) -> BoolArray:
        """Which specimens have a pin."""
        return np.asarray(self.is_pinned.any(axis=1))

    def to_sampled(self, arc_positions: FloatArray) -> Self:
        """Map positions on the input polylines to curves that are sampled at `arc_positions`."""
        estimates = self.estimates.copy()
        pins = self.pins.copy()
        for part in np.unique(self.part):
            is_on_part = self.part == part
            for values in (estimates, pins):
                values[:, is_on_part] = invert_warps(arc_positions[:, part], values[:, is_on_part])
        return replace(self, estimates=estimates, pins=pins)

    def flip_positions(self, is_reversed: BoolArray) -> Self:
        """Measure positions from the other end where `is_reversed` (specimen, part) is true."""
        is_flipped = is_reversed[:, self.part]
        return replace(
            self,
            estimates=np.where(is_flipped, 1 - self.estimates, self.estimates),
            pins=np.where(is_flipped, 1 - self.pins, self.pins),
        )

    def estimate_template_parameters(
        self, warps: list[FloatArray], closed: BoolArray
    ) -> FloatArray:
        """Return each constraint's median position on the template, by its estimates or pins."""
        parameters = np.full(len(self.part), np.nan)
        for index, part in enumerate(self.part.tolist()):
            positions = self.estimates[:, index]
            if np.isnan(positions).all():
                positions = self.pins[:, index]
            specimens = np.flatnonzero(~np.isnan(positions))
            if len(specimens) == 0:
                continue
            part_warps = warps[part][specimens]
            positions = positions[specimens, None]
            if closed[part]:
                parameters[index] = _compute_cyclic_median(invert_warps(part_warps, positions))
            else:
                on_template = invert_warps(part_warps, positions.clip(0, 1 - 1e-12))
                parameters[index] = np.median(on_template).clip(0, 1).round(9)
        return parameters

    def make_targets(
        self, template_parameters: FloatArray, warp_shape: tuple[int, ...]
    ) -> FloatArray | None:
        """Return the required value of each (specimen, part, sample) of a warp, or else NaN.

        Returns None if there are no pins.
        """
        if not self.is_pinned.any():
            return None
        last = warp_shape[-1] - 1
        specimens, constraints = np.nonzero(self.is_pinned)
        parameters = template_parameters[constraints]
        samples = np.rint(parameters * last).astype(int)
        targets = np.full(warp_shape, np.nan)
        targets[specimens, self.part[constraints], samples] = (
            self.pins[specimens, constraints] + samples / last - parameters
        )
        return targets

    def constrain_warps(
        self, template_parameters: FloatArray, warps: FloatArray, closed: BoolArray
    ) -> FloatArray:
        """Deform `warps` (specimen, part, sample) to pass through every pin."""
        if not self.is_pinned.any():
            return warps
        constrained = [
            self.constrain_part(template_parameters, part, warps[:, part], is_closed)
            for part, is_closed in enumerate(closed.tolist())
        ]
        return np.stack(constrained, axis=1)

    def constrain_part(
        self,
        template_parameters: FloatArray,
        part: int,
        warps: FloatArray,
        closed: bool,
        grid: FloatArray | None = None,
    ) -> FloatArray:
        """Deform one part's `warps` (specimen, sample) through its pins, and evaluate on `grid`."""
        grid = make_identity_warp(warps.shape[1]) if grid is None else grid
        positions = interpolate_periodic(warps, grid)
        constraints = np.flatnonzero(self.part == part)
        constraints = constraints[np.argsort(template_parameters[constraints], kind="stable")]
        is_pinned = self.is_pinned[:, constraints]
        for specimen in np.flatnonzero(is_pinned.any(axis=1)).tolist():
            pinned = constraints[is_pinned[specimen]]
            targets = self.pins[specimen, pinned]
            if not _are_increasing(targets, closed):
                raise PinOrderError(specimen)
            sources = interpolate_periodic(warps[specimen], template_parameters[pinned])
            positions[specimen] = deform_positions(positions[specimen], sources, targets, closed)
        return positions


def select_targets(targets: FloatArray | None, indices: Any) -> FloatArray | None:
    """Return the specimens at `indices` of a result of `PointConstraints.make_targets`."""
    return None if targets is None else targets[indices]


def _compute_cyclic_median(positions: FloatArray) -> float:
    mean = np.angle(np.exp(2j * np.pi * positions).sum()) / (2 * np.pi)
    return (mean + np.median((positions - mean + 0.5) % 1 - 0.5)) % 1


def _are_increasing(positions: FloatArray, closed: bool) -> bool:
    """Return whether `positions` increase along an open curve, or once round a closed one."""
    offsets = (positions - positions[0]) % 1 if closed else positions
    return bool((np.diff(offsets) > 0).all())
