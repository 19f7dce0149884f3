"""Drawing new shapes from a model."""

from __future__ import annotations

import numpy as np
import xarray as xr

from engine.core import MAX_SPECIMENS, MAX_STUDY_POINTS, FloatArray, check_count, warn_input
from engine.data import get_topology
from engine.geometry import find_crossings, mask_points
from engine.models.constraints import limit_scores
from engine.models.default_model import as_model
from engine.models.linear import LinearShapeModel
from engine.models.reconstruction import reconstruct_with_scores
from engine.models.score_distribution import ScoreDistribution
from engine.models.typing import DataLike, ScoreLimit

#: For each attempt at a sample, the fraction by which it moves towards a training specimen's
#: scores. That ends the rejection sampling where nearly every draw has a crossing.
SHRINKAGE_SCHEDULE = np.r_[np.zeros(20), np.linspace(0, 1, 20), np.ones(10)]


def sample_shapes(
    model: DataLike,
    n: int = 1,
    seed: int = 0,
    *,
    limit: ScoreLimit | None = None,
    bound: float | None = None,
) -> xr.Dataset:
    """Draw random shapes from a model.

    Scores are normal with the model's variance. In a structured model they are normal about the
    mean for a set of parts, and each set occurs as often as it did in training. A planar sample
    is drawn again if a curve crosses itself or another in a way that no training shape's does.

    Parameters
    ----------
    model : xarray.Dataset or xarray.DataTree
        A model, a study, or landmarks to which the default model is fitted.
    n : int, default 1
        The number of shapes.
    seed : int, default 0
        The seed of the random numbers.
    limit : {"box", "ellipsoid"}, optional
        A limit on the scores, as in `limit_scores`. By default there is none.
    bound : float, optional
        The size of that limit.

    Returns
    -------
    xarray.Dataset
        Landmarks in the model's frame: ``points`` (specimen, landmark, space), ``present``
        (specimen, landmark) and ``scores`` (specimen, mode).

    Raises
    ------
    InputError
        If `n` is not a positive integer or is too large, or the limit is invalid.

    Warns
    -----
    InputWarning
        If a sample still has such a crossing after 50 attempts.

    See Also
    --------
    reconstruct : Shapes for scores of your choice.

    Examples
    --------
    >>> model = engine.fit_pdm(engine.datasets.kites(12).isel(landmark=slice(4)))
    >>> engine.sample_shapes(model, 5, limit="box")["points"].shape
    (5, 4, 2)
    """
    model = as_model(model)
    check_count("n", n, min(MAX_SPECIMENS, MAX_STUDY_POINTS // model.sizes["landmark"]))
    scores = _sample_without_crossings(model, n, np.random.default_rng(seed), limit, bound)
    return reconstruct_with_scores(model, scores)


def sample_scores(
    model: xr.Dataset, training_scores: FloatArray, sample_count: int, rng: np.random.Generator
) -> FloatArray:
    """Draw the scores that a random specimen's presence predicts, plus normal residuals."""
    distribution = ScoreDistribution.from_scores(model, training_scores)
    rows = rng.integers(len(training_scores), size=sample_count)
    return distribution.draw_scores(rows, rng)


def _sample_without_crossings(
    model: xr.Dataset,
    sample_count: int,
    rng: np.random.Generator,
    limit: ScoreLimit | None,
    bound: float | None,
) -> FloatArray:
    """Draw limited scores, and redraw those with a crossing that no training shape has.

    A redrawn sample keeps its training specimen, so each set of parts keeps its frequency.
    """
    linear_model = LinearShapeModel.from_dataset(model)
    training_scores = model["scores"].values
    distribution = ScoreDistribution.from_scores(model, training_scores)
    paths = [curve.path for curve in get_topology(model).curves]
    training_shapes = mask_points(model["aligned"].values, model["imputed"].values)
    is_forbidden = ~find_crossings(training_shapes, paths).any(axis=0)
    rows = rng.integers(len(training_scores), size=sample_count)
    scores = np.empty((sample_count, training_scores.shape[1]))
    pending = np.arange(sample_count)
    for shrinkage in SHRINKAGE_SCHEDULE:
        drawn = distribution.draw_scores(rows[pending], rng)
        drawn += shrinkage * (training_scores[rows[pending]] - drawn)
        if limit is not None:
            drawn = limit_scores(model, drawn, limit, bound).values
        scores[pending] = drawn
        absent = ~linear_model.predict_presence(drawn)
        shapes = mask_points(linear_model.reconstruct_shapes(drawn), absent)
        pending = pending[(find_crossings(shapes, paths) & is_forbidden).any(axis=(1, 2))]
        if len(pending) == 0:
            return scores
        if shrinkage == 1:
            rows[pending] = rng.integers(len(training_scores), size=len(pending))
    warn_input(
        f"{len(pending)} of {sample_count} samples have curves that cross, which no training shape "
        "has. Fit the model with a higher variance, or give a larger bound."
    )
    return scores
