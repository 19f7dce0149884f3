"""The normal distribution of a model's scores, given which points exist."""

from typing import NamedTuple, Self

import numpy as np
import xarray as xr

from engine.core import BoolArray, FloatArray, IntArray
from engine.data import is_structured
from engine.linalg import compute_pca

#: Specimens needed to estimate the effect of one independent presence pattern on the scores.
SPECIMENS_PER_PATTERN = 4


class ScoreDistribution(NamedTuple):
    """Scores as a linear function of presence, plus standard normal values @ `residual_factor`.

    A single normal distribution would put most shapes between having a part and lacking it.
    """

    training_present: BoolArray  # (specimen, landmark)
    slopes: FloatArray  # (landmark, mode)
    residual_factor: FloatArray  # (factor, mode)

    @classmethod
    def from_scores(cls, model: xr.Dataset, training_scores: FloatArray) -> Self:
        """Regress `training_scores` on the presence in `model`, if that is structured."""
        specimen_count, mode_count = training_scores.shape
        present = model.variables["present"].values
        slopes = np.zeros((present.shape[1], mode_count))
        residuals = training_scores
        if is_structured(model) and not present.all():
            pattern_count = max(specimen_count // SPECIMENS_PER_PATTERN, 1)
            patterns = compute_pca(present.astype(float)).truncate_modes(pattern_count)
            coefficients = np.linalg.lstsq(patterns.scores, training_scores)[0]
            slopes = patterns.modes.T @ coefficients
            residuals = training_scores - patterns.scores @ coefficients
        return cls(present, slopes, np.linalg.qr(residuals, mode="r") / np.sqrt(specimen_count - 1))

    def predict_scores(self, present: BoolArray) -> FloatArray:
        """Return the mean scores (shape, mode) of shapes that have `present` (shape, landmark)."""
        return (present - self.training_present.mean(axis=0)) @ self.slopes

    def draw_scores(self, rows: IntArray, rng: np.random.Generator) -> FloatArray:
        """Draw scores (sample, mode) given the presence of the training specimens `rows`."""
        residuals = rng.normal(size=(len(rows), len(self.residual_factor))) @ self.residual_factor
        return self.predict_scores(self.training_present)[rows] + residuals
