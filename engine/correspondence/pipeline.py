"""The stages of correspondence: reflection, the merge tree, projection and refinement."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from engine.core import BoolArray, FloatArray
from engine.correspondence.constraints import PinOrderError, PointConstraints
from engine.correspondence.landmark_positions import LandmarkPositions, compute_landmark_positions
from engine.correspondence.merge_tree import MergeTree
from engine.correspondence.methods import CorrespondenceMethod
from engine.correspondence.orientation import has_common_orientation, set_common_orientation
from engine.correspondence.refinement.interface import RefinementInput
from engine.correspondence.reflection import find_mirrored, reconcile_with_pins
from engine.correspondence.resampling import (
    ResampledSpecimens,
    compute_canonical_order,
    find_inward_starts,
)
from engine.correspondence.sampled_curves import TIE_DECIMALS, SampledCurves
from engine.correspondence.warps import (
    enforce_min_step,
    make_identity_warp,
    reverse_samples,
    split_by_part,
)


class CorrespondencePipeline:
    """Runs one method on some specimens. The tree and later stages run only when requested.

    `mirrored` is detected if it is None. All stages see the specimens in canonical order, and
    every result is in the input order.
    """

    def __init__(
        self,
        specimens: ResampledSpecimens,
        method: CorrespondenceMethod,
        mirrored: BoolArray | None,
        constraints: PointConstraints,
    ) -> None:
        self._method = method
        self._order = compute_canonical_order(specimens.curves)
        self._inverse_order = np.argsort(self._order)
        self._constraints = constraints[self._order]
        specimens = specimens[self._order]
        if mirrored is None:
            mirrored = reconcile_with_pins(
                find_mirrored(specimens.curves),
                self._constraints.to_sampled(specimens.arc_positions),
                specimens.curves.closed,
            )[self._inverse_order]
        self.mirrored = mirrored.copy()
        specimens = specimens.apply_reflection(mirrored[self._order])
        curves = set_common_orientation(specimens.curves, has_common_orientation(specimens.curves))
        self._specimens = replace(specimens, curves=curves)

    @cached_property
    def _tree(self) -> MergeTree:
        return self._method.build_tree(self._specimens.curves)

    def get_tree(self) -> MergeTree:
        """Return the merge tree."""
        return self._tree.select_leaves(self._inverse_order)

    def iterate_landmarks(
        self, landmark_counts: list[int], origins: PointConstraints | None = None
    ) -> Iterator[LandmarkPositions]:
        """Yield the landmarks projected down the tree, and then those of each refinement step.

        `origins` has one constraint for each part, at which its first landmark should lie.
        """
        constraints = self._constraints
        origins = None if origins is None else origins[self._order]
        specimens, warps, mean_shape = _project_tree(self._tree, self._specimens, origins)

        def compute_positions(part_warps: list[FloatArray]) -> LandmarkPositions:
            arc_positions, parameters = compute_landmark_positions(
                specimens, part_warps, landmark_counts, constraints, origins
            )
            reordered = [positions[self._inverse_order] for positions in arc_positions]
            return LandmarkPositions(reordered, parameters)

        try:
            yield compute_positions(split_by_part(warps))
            if landmark_counts:
                sampled_constraints = constraints.to_sampled(specimens.arc_positions)
                start = RefinementInput(
                    specimens.curves, warps, mean_shape, sampled_constraints, landmark_counts
                )
                yield from map(compute_positions, self._method.refine_warps(start))
        except PinOrderError as error:
            raise PinOrderError(int(self._order[error.specimen_index])) from None


def _project_tree(
    tree: MergeTree, specimens: ResampledSpecimens, origins: PointConstraints | None
) -> tuple[ResampledSpecimens, FloatArray, SampledCurves]:
    """Project evenly spaced samples from the root to the leaves.

    A closed curve starts at the root's point farthest from the centre. Returns `specimens` with
    open curves reversed so that all warps increase, those warps, and the resampled root.
    """
    root = tree.curves[-1:]
    closed = root.closed
    root_radii = np.abs(root.points[0, :, :-1]).round(TIE_DECIMALS)
    starts = root_radii.argmax(axis=1) / (root.sample_count - 1) * closed
    root_positions = starts[:, None] + make_identity_warp(specimens.curves.sample_count)
    root_positions = reverse_samples(root_positions, find_inward_starts(root)[0])
    warps = tree.project_positions(root_positions)
    if origins is not None:
        # Reverse each open part whose origin is at the far end on most specimens.
        estimates = origins.to_sampled(specimens.arc_positions).estimates
        is_at_end = np.abs(estimates - warps[..., -1]) < np.abs(estimates - warps[..., 0])
        reverse_part = ~closed & (2 * is_at_end.sum(axis=0) > (~np.isnan(estimates)).sum(axis=0))
        root_positions = reverse_samples(root_positions, reverse_part)
        warps = reverse_samples(warps, reverse_part)
    _, warps, is_reversed = specimens.curves.reverse_decreasing(warps)
    # Whole periods change no position, but they would bias an average of warps.
    warps -= np.floor(warps[..., :1]) * closed[:, None]
    for part, is_closed in enumerate(closed.tolist()):
        warps[:, part] = enforce_min_step(warps[:, part], is_closed)
    mean_shape = replace(root.apply_warps(root_positions[None]), rotation_locked=None)
    return specimens.reverse_curves(is_reversed), warps, mean_shape
