"""Compactness, generalisation and specificity against the number of modes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, get_args

import numpy as np
import xarray as xr

from engine.core import FloatArray, IntArray, check_count, map_chunks, track_progress
from engine.diagnostics.outline_curves import make_shape_polylines, resample_outlines
from engine.diagnostics.sources import ComparedModel, collect_models
from engine.geometry import PolylineSet, align_shapes, compute_curve_distances, flatten_points
from engine.linalg import PrincipalComponents, compute_leave_one_out_pca, compute_pca
from engine.models import (
    DataLike,
    compute_full_decomposition,
    convert_rows_to_shapes,
    sample_scores,
)

QualityMeasure = Literal["compactness", "generalisation", "specificity"]

MAX_MODE_COUNT = 200
MAX_SAMPLE_COUNT = 10_000
#: Specimens left out in turn. Of a larger set, they are a random selection.
MAX_HELD_OUT_COUNT = 500
#: Held-out specimens measured in one task.
HELD_OUT_CHUNK_SIZE = 32
#: A sample is measured against this many outlines: those whose scores are nearest to its own.
CANDIDATE_COUNT = 5


def quality_curves(
    *data: DataLike | Mapping[str, DataLike],
    n_modes: int = 15,
    samples: int = 200,
    seed: int = 0,
    **named: DataLike,
) -> xr.Dataset:
    """Measure the compactness, generalisation and specificity of models, by number of modes.

    Lower is better. A distance is the mean from each curve to the other, as a percentage of the
    outline's radius.

    Parameters
    ----------
    *data : xarray.DataTree, xarray.Dataset or dict
        The studies, landmarks or models to compare, as in `variance_table`.
    n_modes : int, default 15
        The largest number of modes, at most 200.
    samples : int, default 200
        The number of random shapes for specificity, at most 10,000.
    seed : int, default 0
        The seed of the random numbers.
    **named : xarray.DataTree or xarray.Dataset
        Further sources, each under the name of its keyword.

    Returns
    -------
    xarray.Dataset
        Each measure has a standard error too, such as ``specificity_error`` (source, mode).

        - ``compactness`` (source, mode), the variance in the modes after the landmarks are
          respaced along the outlines.
        - ``generalisation`` (source, mode), the distance of an outline from its fit by the modes
          of the other specimens.
        - ``specificity`` (source, mode), the distance of a random shape from the nearest outline.

    Raises
    ------
    InputError
        If there is no source, two have the same name, or a count is out of range.

    See Also
    --------
    plot_quality : Plot one measure.
    variance_table : The variance of the models as they are.

    Examples
    --------
    >>> hands = engine.datasets.hands(8, truth=True).isel(landmark=slice(None, None, 10))
    >>> engine.quality_curves(manual=hands, n_modes=3, samples=10)["specificity"].shape
    (1, 3)
    """
    check_count("n_modes", n_modes, MAX_MODE_COUNT)
    check_count("samples", samples, MAX_SAMPLE_COUNT)
    with track_progress("Model quality"):
        models = collect_models(data, named)
        max_rank = max(compared.model.sizes["component"] for compared in models.values())
        mode_count = min(n_modes, max_rank)
        curves = [
            _measure_model(compared, mode_count, samples, seed) for compared in models.values()
        ]
    return xr.Dataset(
        {name: (("source", "mode"), [curve[name] for curve in curves]) for name in curves[0]},
        coords={"source": list(models), "mode": np.arange(1, mode_count + 1)},
    )


def _measure_model(
    compared: ComparedModel, mode_count: int, sample_count: int, seed: int
) -> dict[str, FloatArray]:
    """Return each measure and its standard error (mode), by their names in the result."""
    model = compared.model
    rng = np.random.default_rng(seed)
    outlines, respaced = resample_outlines(compared)
    components = compute_full_decomposition(model)
    observations = (  # Each is (observation, mode).
        _compute_compactness(respaced, mode_count, bool(model.attrs["scaled"])),
        100 * _compute_generalisation(model, components, outlines, mode_count, rng),
        100 * _compute_specificity(model, components, outlines, mode_count, sample_count, rng),
    )
    curves = {}
    for name, values in zip(get_args(QualityMeasure), observations, strict=True):
        # A model with fewer than `mode_count` modes keeps its last value.
        values = np.pad(values, ((0, 0), (0, mode_count - values.shape[1])), mode="edge")
        curves[name] = values.mean(axis=0)
        curves[f"{name}_error"] = values.std(axis=0) / np.sqrt(max(len(values) - 1, 1))
    return curves


def _compute_compactness(respaced: FloatArray, mode_count: int, scale: bool) -> FloatArray:
    specimen_count, landmark_count, _ = respaced.shape
    aligned, _ = align_shapes(respaced, scale)
    scores = compute_pca(flatten_points(aligned)).scores[:, :mode_count]
    variance = (scores**2).cumsum(axis=1) * specimen_count / (specimen_count - 1)
    # Unless the shapes have unit size, their variance grows with the number of landmarks.
    return variance if scale else variance / landmark_count


def _compute_generalisation(
    model: xr.Dataset,
    components: PrincipalComponents,
    outlines: PolylineSet,
    mode_count: int,
    rng: np.random.Generator,
) -> FloatArray:
    held_out = compute_leave_one_out_pca(components, mode_count)
    held_out_rows = rng.permutation(len(components.scores))[:MAX_HELD_OUT_COUNT]

    def measure_chunk(chunk: slice) -> FloatArray:
        rows = held_out_rows[chunk]
        # These are (row, mode, component), in the basis of the full decomposition.
        terms = np.array(
            [held_out.scores[row, :, None] * held_out.compute_modes(row) for row in rows]
        )
        means_of_others = components.scores[rows] - held_out.offsets[rows]
        fitted_scores = terms.cumsum(axis=1) + means_of_others[:, None]
        outline_rows = np.repeat(rows, fitted_scores.shape[1])[:, None]
        distances = _compute_outline_distances(
            model, components, fitted_scores.reshape(len(outline_rows), -1), outlines, outline_rows
        )
        return distances.reshape(len(rows), -1)

    row_count = len(held_out_rows)
    return np.vstack(map_chunks(measure_chunk, row_count, HELD_OUT_CHUNK_SIZE, "Generalisation"))


def _compute_specificity(
    model: xr.Dataset,
    components: PrincipalComponents,
    outlines: PolylineSet,
    mode_count: int,
    sample_count: int,
    rng: np.random.Generator,
) -> FloatArray:
    samples = sample_scores(model, components.scores[:, :mode_count], sample_count, rng)
    squared_norms = (components.scores**2).sum(axis=1)
    candidate_count = min(CANDIDATE_COUNT, len(squared_norms))

    def measure_chunk(chunk: slice) -> FloatArray:
        scores = samples[:, : chunk.stop]
        # The squared norm of a sample is omitted, since it does not change the ranking.
        squared_distances = squared_norms - 2 * scores @ components.scores[:, : chunk.stop].T
        nearest = np.argpartition(squared_distances, candidate_count - 1)[:, :candidate_count]
        return _compute_outline_distances(model, components, scores, outlines, nearest).min(axis=1)

    return np.column_stack(map_chunks(measure_chunk, samples.shape[1], 1, "Specificity"))


def _compute_outline_distances(
    model: xr.Dataset,
    components: PrincipalComponents,
    scores: FloatArray,
    outlines: PolylineSet,
    outline_rows: IntArray,
) -> FloatArray:
    """Measure the shapes with `scores` on the first `components` against `outline_rows`."""
    rows = components.mean + scores @ components.modes[: scores.shape[1]]
    shapes = make_shape_polylines(model, convert_rows_to_shapes(model, rows))
    return compute_curve_distances(shapes, outlines, outline_rows)
