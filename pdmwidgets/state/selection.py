"""The selected specimen, mode, tree node and model shape of a study."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

import engine


class Selection:
    """A selection that is always valid for its study. The owner locks it and notifies listeners."""

    #: The study's model.
    model: xr.Dataset
    #: The id of every specimen, excluded ones included.
    ids: pd.Index

    def __init__(self, study: xr.DataTree) -> None:
        self.specimen: engine.SpecimenId = study["refined"].indexes["specimen"][:1].item()
        self.mode = 1
        self.node: int | None = None
        #: The target position of each constrained landmark of the model shape, by label.
        self.constraints: dict[str, np.ndarray] = {}
        self._deviations = np.zeros(0)
        self._unconstrained_deviations = np.zeros(0)
        self.set_study(study)

    @property
    def deviations(self) -> np.ndarray:
        """The model shape, in standard deviations along each mode."""
        mode_count = self.model.sizes["mode"]
        return np.pad(self._deviations, (0, mode_count))[:mode_count]

    def set_study(self, study: xr.DataTree) -> None:
        """Switch to `study`, and reset whatever is not valid for it."""
        self._all_specimens = study["refined"].to_dataset()
        self.model = study["model"].to_dataset()
        self.ids = self._all_specimens.indexes["specimen"]
        # The tree is binary, and its leaves come first.
        node_count = study["tree"].sizes["node"]
        self._internal_nodes = range((node_count + 1) // 2, node_count)
        if self.specimen not in self.ids:
            self.specimen = self.ids[:1].item()
        self.mode = min(self.mode, self.model.sizes["mode"])
        if self.node not in self._internal_nodes:
            self.node = None
        self.constraints = {}

    def select_items(
        self, specimen: engine.SpecimenId | None, mode: int | None, node: int | None
    ) -> set[str]:
        """Select the arguments that are not None, and return the names of those that changed."""
        if specimen is not None:
            specimen_index = engine.get_index(self._all_specimens, "specimen", specimen)
            specimen = self.ids[[specimen_index]].item()
        mode_count = self.model.sizes["mode"]
        if mode is not None and mode not in range(1, mode_count + 1):
            raise engine.InputError(
                f"mode must be between 1 and {mode_count}; got {mode}. "
                "To keep more modes, rebuild with a larger variance."
            )
        nodes = self._internal_nodes
        if node is not None and node not in nodes:
            raise engine.InputError(
                f"node must be an internal node of the merge tree, between {nodes.start} and "
                f"{nodes.stop - 1}; got {node}."
            )

        changed_names = set()
        if specimen is not None and specimen != self.specimen:
            self.specimen = specimen
            changed_names.add("specimen")
        if mode is not None and mode != self.mode:
            self.mode = int(mode)
            changed_names.add("mode")
        if node is not None and node != self.node:
            self.node = node
            changed_names.add("node")
        return changed_names

    def set_deviations(self, deviations: Iterable[float]) -> None:
        """Set the model shape along the first modes, and remove all constraints."""
        values = np.array(list(deviations), dtype=float)
        mode_count = self.model.sizes["mode"]
        if len(values) > mode_count or not np.isfinite(values).all():
            raise engine.InputError(
                f"deviations must be at most {mode_count} finite numbers, one for each mode; "
                f"got {np.array2string(values, threshold=10)}."
            )
        self._deviations = values
        self.constraints = {}

    def add_constraint(self, landmark: engine.LandmarkRef, xy: ArrayLike) -> None:
        """Move the model shape to the most probable one that has `landmark` at `xy`."""
        landmark_index = engine.get_index(self.model, "landmark", landmark)
        label = self.model.indexes["landmark"][landmark_index]
        constraints = {**self.constraints, label: np.array(xy, dtype=float)}
        # Every solution starts from the same shape, so the order of the drags does not matter.
        initial_deviations = self._unconstrained_deviations if self.constraints else self.deviations
        mode_std = compute_mode_std(self.model)
        shape = engine.drag_shape(self.model, constraints, initial_deviations * mode_std)
        self._deviations = shape["scores"].values[0] / np.where(mode_std > 0, mode_std, 1)
        self._unconstrained_deviations = initial_deviations
        self.constraints = constraints

    def reconstruct_shape(self) -> xr.Dataset:
        """Return the model shape as landmarks."""
        return engine.reconstruct(self.model, self.deviations * compute_mode_std(self.model))


def compute_mode_std(model: xr.Dataset) -> np.ndarray:
    """Return the standard deviation of each mode."""
    return np.sqrt(model["variance"].values)
