"""Imputing from a model's training shapes, and cross-validating the error on them."""

from typing import NamedTuple, Self

import numpy as np
import xarray as xr

from engine.core import BoolArray, FloatArray, ceil_divide
from engine.geometry import compute_rms_radius, mask_points
from engine.imputation import ShapeImputer, compute_traces

#: More training shapes than this cost time and add little.
MAX_TRAINING_COUNT = 600
#: One shape in this many is held out at a time.
FOLD_COUNT = 4
#: The number of shapes held out over all folds.
MAX_HELD_OUT_COUNT = 48
#: Held-out points imputed in one call, which bounds the memory.
MAX_BATCH_POINT_COUNT = 200_000
#: The weight, in shapes, of the prior that an error is the same in every direction.
ISOTROPY_PRIOR_WEIGHT = 1.0


class TrainingShapes(NamedTuple):
    """Complete aligned shapes, which of their points were observed, and each point's part."""

    points: FloatArray  # (shape, landmark, space)
    observed: BoolArray  # (shape, landmark)
    parts: np.ndarray  # (landmark,)

    @classmethod
    def from_model(cls, model: xr.Dataset) -> Self:
        """Take a model's shapes in a fixed random order, the most complete first."""
        observed = ~model["imputed"].values
        rows = np.random.default_rng(0).permutation(len(observed))
        # Each landmark keeps specimens on which it is observed, however few they are.
        is_needed = observed[rows] & (observed[rows].cumsum(axis=0) <= MAX_HELD_OUT_COUNT)
        rows = rows[(np.arange(len(rows)) < MAX_TRAINING_COUNT) | is_needed.any(axis=1)]
        rows = rows[np.argsort(-observed[rows].sum(axis=1), kind="stable")]
        return cls(model["aligned"].values[rows], observed[rows], model["landmark_part"].values)

    def make_imputer(self, missing: BoolArray) -> ShapeImputer:
        """Return an imputer for shapes with the patterns `missing` (pattern, landmark)."""
        is_masked = ~self.observed & self.observed.any(axis=0)
        return ShapeImputer(mask_points(self.points, is_masked), self.parts, missing)

    def estimate_error_covariance(self, missing: BoolArray) -> FloatArray:
        """Return (row, landmark, space, space) for each row of `missing`, on shapes of radius 1."""
        shape_count, _, dimension_count = self.points.shape
        patterns, pattern_indices = np.unique(missing, axis=0, return_inverse=True)
        held_out_count = min(shape_count, MAX_HELD_OUT_COUNT)
        observed = self.observed[:held_out_count]
        is_counted = observed | ~observed.any(axis=0)
        fold_count = min(ceil_divide(FOLD_COUNT * held_out_count, shape_count), held_out_count)
        scatter = np.zeros((*patterns.shape, dimension_count, dimension_count))
        for fold in range(fold_count):
            rows = np.arange(fold, held_out_count, fold_count)
            others = self._replace(
                points=np.delete(self.points, rows, axis=0),
                observed=np.delete(self.observed, rows, axis=0),
            )
            imputer = others.make_imputer(patterns)
            scatter += _compute_error_scatter(
                imputer, self.points[rows], is_counted[rows], patterns
            )
        counts = is_counted.sum(axis=0)[:, None, None]
        mean_variance = compute_traces(scatter)[..., None, None] / counts / dimension_count
        prior = ISOTROPY_PRIOR_WEIGHT * mean_variance * np.eye(dimension_count)
        return ((scatter + prior) / counts)[pattern_indices.ravel()]


def _compute_error_scatter(
    imputer: ShapeImputer, shapes: FloatArray, is_counted: BoolArray, patterns: BoolArray
) -> FloatArray:
    """Mask each of `patterns` on `shapes`, and sum the outer products of the imputation errors."""
    expected = shapes / compute_rms_radius(shapes)[:, None, None]
    dimension_count = shapes.shape[-1]
    scatter = np.empty((*patterns.shape, dimension_count, dimension_count))
    batch_size = max(MAX_BATCH_POINT_COUNT // is_counted.size, 1)
    for start in range(0, len(patterns), batch_size):
        batch = patterns[start : start + batch_size]
        trials = mask_points(np.tile(expected, (len(batch), 1, 1)), batch.repeat(len(shapes), 0))
        actual = imputer.impute_points(trials).reshape(len(batch), *expected.shape)
        errors = (actual - expected) * is_counted[..., None].repeat(dimension_count, axis=-1)
        errors = errors.swapaxes(1, 2)  # (pattern, landmark, shape, space)
        scatter[start : start + batch_size] = errors.mT @ errors
    return scatter
