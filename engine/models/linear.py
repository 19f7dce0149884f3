"""A linear shape model on arrays: x = mean + P b. It needs no training set."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import scipy
import xarray as xr

from engine.core import BoolArray, FloatArray
from engine.data import is_structured, make_space_labels
from engine.geometry import flatten_points, mask_points, unflatten_points
from engine.models.typing import ScoreLimit

#: Standard deviations from the mean to each side of the default box.
DEFAULT_BOX_BOUND = 3.0
MAX_NEWTON_STEP_COUNT = 200
#: Relative distance outside an ellipsoid at which a projection onto it has converged.
ELLIPSOID_TOLERANCE = 1e-12
#: Eigenvalue of a Gram matrix, as a fraction of its largest, below which a score is undetermined.
MIN_RELATIVE_EIGENVALUE = 1e-12


class StructureModel(NamedTuple):
    """Presence as a function of scores b: a point exists if `mean` + b `modes` > `threshold`."""

    mean: FloatArray  # (landmark,)
    modes: FloatArray  # (mode, landmark)
    threshold: FloatArray  # (landmark,)
    #: The factor on presence in the data matrix, in the units of the aligned shapes.
    weight: float


@dataclass(frozen=True)
class LinearShapeModel:
    """The mean and modes of aligned shapes, in any number of dimensions.

    The modes are orthonormal, taken together with the weighted modes of any `structure`.
    """

    mean_shape: FloatArray  # (landmark, space)
    modes: FloatArray  # (mode, landmark, space)
    variance: FloatArray  # (mode,)
    structure: StructureModel | None = None

    @classmethod
    def from_dataset(cls, model: xr.Dataset) -> Self:
        """Take the arrays of a model dataset, or of the result of `to_dataset`."""
        variables = model.variables
        structure = None
        if is_structured(model):
            structure = StructureModel(
                variables["mean_structure"].values,
                variables["structure_modes"].values,
                variables["threshold"].values,
                float(variables["structure_weight"].values),
            )
        return cls(
            variables["mean_shape"].values,
            variables["modes"].values,
            variables["variance"].values,
            structure,
        )

    def to_dataset(self) -> xr.Dataset:
        """Return the arrays under the names that a model dataset gives them."""
        return xr.Dataset(self.make_variables(), self.make_coords())

    def make_variables(self) -> dict[Hashable, Any]:
        """Return the data variables of `to_dataset`."""
        variables: dict[Hashable, Any] = {
            "mean_shape": (("landmark", "space"), self.mean_shape),
            "modes": (("mode", "landmark", "space"), self.modes),
            "variance": ("mode", self.variance),
        }
        if self.structure is not None:
            variables["mean_structure"] = ("landmark", self.structure.mean)
            variables["structure_modes"] = (("mode", "landmark"), self.structure.modes)
            variables["threshold"] = ("landmark", self.structure.threshold)
            variables["structure_weight"] = self.structure.weight
        return variables

    def make_coords(self) -> dict[Hashable, Any]:
        """Return the coordinates of `to_dataset`. Modes count from 1."""
        return {
            "mode": np.arange(1, len(self.modes) + 1),
            "space": make_space_labels(self.mean_shape.shape[-1]),
        }

    def reconstruct_shapes(self, scores: FloatArray) -> FloatArray:
        """Return every landmark (..., landmark, space), present or not, of `scores` (..., mode)."""
        offsets = scores @ flatten_points(self.modes)
        return self.mean_shape + unflatten_points(offsets, self.mean_shape.shape[-1])

    def predict_presence(self, scores: FloatArray) -> BoolArray:
        """Return which landmarks (..., landmark) exist for `scores`. Without structure, all do."""
        if self.structure is None:
            return np.ones((*scores.shape[:-1], len(self.mean_shape)), dtype=bool)
        return self.structure.mean + scores @ self.structure.modes > self.structure.threshold

    def project_shapes(
        self,
        aligned: FloatArray,
        weights: FloatArray | None = None,
        present: BoolArray | None = None,
    ) -> FloatArray:
        """Return the least-squares scores (..., mode) of `aligned` (..., landmark, space).

        `weights` (..., landmark) multiply the squared residuals, and a point of weight 0 may be
        NaN. A structured model also fits `present` (..., landmark), if that is given. Where the
        scores are not determined, the result is the solution of least norm.
        """
        modes = flatten_points(self.modes)
        offsets = aligned - self.mean_shape
        if weights is not None:
            weights = np.broadcast_to(weights, aligned.shape[:-1])
            offsets = mask_points(offsets, weights == 0, 0.0) * weights[..., None]
        products = flatten_points(offsets) @ modes.T
        structure_gram_matrix = np.zeros((len(modes), len(modes)))
        if self.structure is not None and present is not None:
            weighted_modes = self.structure.weight**2 * self.structure.modes
            products += (present - self.structure.mean) @ weighted_modes.T
            structure_gram_matrix = self.structure.modes @ weighted_modes.T
        if weights is None:
            if self.structure is None or present is not None:
                return products  # The Gram matrix of orthonormal modes is the identity.
            weights = np.ones(len(self.mean_shape))
        coordinate_weights = np.repeat(weights, aligned.shape[-1], axis=-1)
        gram_matrix = (modes * coordinate_weights[..., None, :]) @ modes.T + structure_gram_matrix
        inverse = np.linalg.pinv(gram_matrix, hermitian=True, rtol=MIN_RELATIVE_EIGENVALUE)
        return (inverse @ products[..., None])[..., 0]

    def limit_scores(
        self, scores: FloatArray, limit: ScoreLimit = "box", bound: float | None = None
    ) -> FloatArray:
        """Return the nearest `scores` (..., mode) within a limit, as in `engine.limit_scores`."""
        if limit == "box":
            half_widths = (bound or DEFAULT_BOX_BOUND) * np.sqrt(self.variance)
            return np.clip(scores, -half_widths, half_widths)
        tail_probability = 2 * scipy.special.ndtr(-DEFAULT_BOX_BOUND)
        radius = bound or np.sqrt(scipy.special.chdtri(len(self.variance), tail_probability))
        return _project_into_ellipsoid(scores, self.variance, radius)


def _project_into_ellipsoid(scores: FloatArray, variance: FloatArray, radius: float) -> FloatArray:
    """Return `scores` × λ / (λ + t), for the Lagrange multiplier t that reaches the surface."""
    if not variance.any():
        return np.zeros_like(scores)
    numerators = scores**2 * variance
    multiplier = np.zeros((*scores.shape[:-1], 1))
    for _ in range(MAX_NEWTON_STEP_COUNT):
        terms = numerators / (variance + multiplier) ** 2
        squared_radius = terms.sum(axis=-1, keepdims=True)
        excess = np.sqrt(squared_radius) / radius - 1
        if (excess <= ELLIPSOID_TOLERANCE).all():
            break
        slope = (terms / (variance + multiplier)).sum(axis=-1, keepdims=True)
        step = np.zeros_like(multiplier)
        multiplier += np.divide(excess * squared_radius, slope, out=step, where=excess > 0)
    return scores * (variance / (variance + multiplier))
