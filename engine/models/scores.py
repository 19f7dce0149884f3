"""Parsing scores from arrays, dictionaries, tables and labelled results."""

import re
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from engine.core import FloatArray, InputError, IntArray, format_names, warn_input
from engine.data import (
    as_text_array,
    convert_groups_to_specimens,
    get_specimen_coords,
    make_specimen_coords,
)
from engine.models.typing import ScoresLike

#: Labels that name a mode. The first pattern that matches any label of a table is used.
MODE_PATTERNS = (r"mode[ _]?(\d+)", r"(?:pc|comp)[ _.]?(\d+)")
#: Columns of a score table that are not covariates.
RESERVED_COLUMNS = ("specimen", "size")


class LabelledScores(NamedTuple):
    """Score `values`, the `modes` that they name (None if positional), and specimen coordinates."""

    values: Any
    modes: Any
    coords: dict[Hashable, Any]


def parse_scores(model: xr.Dataset, scores: ScoresLike) -> tuple[FloatArray, dict[Hashable, Any]]:
    """Return a score (specimen, mode) on every mode of `model`, and the specimen coordinates."""
    labelled = _split_labels(model, scores)
    values = _convert_values(labelled.values)
    specimen_ids = labelled.coords.get("specimen")
    if isinstance(specimen_ids, xr.Variable):
        specimen_ids = specimen_ids.values  # Iterating over a Variable is slow.
    id_coords = make_specimen_coords(len(values), specimen_ids, None)
    coords = {**id_coords, **labelled.coords}
    is_invalid = ~np.isfinite(values).all(axis=1)
    if is_invalid.any():
        invalid_ids = np.asarray(coords["specimen"])[is_invalid]
        raise InputError(
            f"Specimen {format_names(invalid_ids)} has a score that is NaN or infinite. "
            "Give 0 to leave a mode at the mean."
        )
    model_modes = model.indexes["mode"]
    score_matrix = np.zeros((len(values), len(model_modes)))
    score_matrix[:, _find_mode_indices(model_modes, labelled.modes, values.shape[1])] = values
    return score_matrix, coords


def get_stored_scores(data: Any) -> xr.DataArray | None:
    """Return the scores (specimen, mode) that a result holds, or None if `data` has none."""
    if isinstance(data, xr.Dataset | xr.DataTree):
        data = data["scores"] if "scores" in data.data_vars else None
    if not isinstance(data, xr.DataArray) or "mode" not in data.coords or "landmark" in data.dims:
        return None
    return _restore_dimensions(data)


def _convert_values(values: Any) -> FloatArray:
    """Return the user's score `values` as floats (specimen, mode)."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("complex numbers")
        matrix = np.atleast_2d(np.asarray(values, dtype=float))
    except (TypeError, ValueError) as error:
        raise InputError(f"scores are not real numbers in one table ({error}).") from error
    if matrix.ndim != 2:
        raise InputError(f"scores has array shape {matrix.shape}. Give (mode) or (specimen, mode).")
    return matrix


def _find_mode_indices(model_modes: pd.Index, modes: Any, column_count: int) -> IntArray:
    """Return the index in `model_modes` of each column, which `modes` name unless it is None."""
    if modes is None:
        if column_count > len(model_modes):
            raise InputError(
                f"There are {column_count} scores for each shape, and the model has "
                f"{len(model_modes)} modes. Give fewer scores, or fit the model with a higher "
                "variance."
            )
        return np.arange(column_count)
    indices = model_modes.get_indexer(modes)
    if (indices < 0).any() or len(set(indices)) < len(indices):
        raise InputError(
            f"The scores are for modes {format_names(modes)}. Name each mode once, from the "
            f"model's {model_modes[0]} to {model_modes[-1]}."
        )
    return indices


def _restore_dimensions(scores: xr.DataArray) -> xr.DataArray:
    """Restore the dimensions that selecting one mode, specimen or group removed."""
    scores = convert_groups_to_specimens(scores)
    if "mode" in scores.coords and "mode" not in scores.dims:
        scores = scores.expand_dims("mode")
    if "specimen" in scores.coords and "specimen" not in scores.dims:
        labels = {
            name: ("specimen", coord.values[None])
            for name, coord in scores.coords.items()
            if not coord.dims
        }
        scores = scores.drop_vars(labels).expand_dims("specimen").assign_coords(labels)
    return scores.transpose(..., "mode") if "mode" in scores.dims else scores


def _split_labels(model: xr.Dataset, scores: Any) -> LabelledScores:
    if isinstance(scores, xr.DataTree) and "model" in scores.children:
        scores = scores["model"]
    if isinstance(scores, xr.Dataset | xr.DataTree):
        if "scores" not in scores:
            raise InputError("This dataset holds no scores. Get them from engine.project.")
        scores = scores["scores"]
    if isinstance(scores, xr.DataArray):
        scores = _restore_dimensions(scores)
        coords = get_specimen_coords(scores.coords.to_dataset())
        return LabelledScores(scores.values, scores.indexes.get("mode"), coords)
    if isinstance(scores, Mapping):
        modes = _parse_mode_labels(scores)
        labels = [modes.get(index, label) for index, label in enumerate(scores)]
        return LabelledScores(list(scores.values()), labels, {})
    if isinstance(scores, pd.Series):
        scores = _convert_series(scores)
    if isinstance(scores, pd.DataFrame):
        return _split_data_frame(model, scores)
    return LabelledScores(scores, None, {})


def _convert_series(scores: pd.Series) -> pd.DataFrame:
    """Return a table with `scores` as one column if it is named after a mode, else as one row."""
    if _parse_mode_labels([scores.name]) and not _parse_mode_labels(scores.index):
        return scores.to_frame()
    if scores.index.name == "specimen":
        return scores.to_frame()
    is_table_row = scores.index.name == "mode" or bool(_parse_mode_labels(scores.index))
    specimen_id = scores.name if is_table_row and scores.name is not None else 0
    return scores.to_frame(specimen_id).T.infer_objects()


def _split_data_frame(model: xr.Dataset, table: pd.DataFrame) -> LabelledScores:
    ids = table["specimen"] if "specimen" in table.columns else table.index
    groups = table.index if table.index.name == "group" else None
    coords = make_specimen_coords(len(table), ids, groups)
    modes = _parse_mode_labels(table.columns) or _parse_mode_numbers(table.columns)
    if not modes:
        descriptive_columns = {*RESERVED_COLUMNS, *get_specimen_coords(model)}
        if not descriptive_columns.isdisjoint(table.columns):
            raise InputError(
                f"The columns {format_names(table.columns)} of scores name no mode. Name them as "
                "engine.score_table does: mode_1, mode_2 and so on."
            )
        return LabelledScores(table.to_numpy(), None, coords)
    for index, (name, column) in enumerate(table.items()):
        if index not in modes and name not in RESERVED_COLUMNS:
            values = column.to_numpy()
            coords[str(name)] = (
                "specimen",
                as_text_array(values) if values.dtype == object else values,
            )
    modes = _remove_dropped_modes(model, modes)
    return LabelledScores(table.iloc[:, list(modes)].to_numpy(), list(modes.values()), coords)


def _parse_mode_labels(labels: Iterable[Any]) -> dict[int, int]:
    """Map the index of each label such as "mode_2" or "PC2" to its mode."""
    for pattern in MODE_PATTERNS:
        matches = [re.fullmatch(pattern, str(label), re.IGNORECASE) for label in labels]
        if any(matches):
            return {index: int(match[1]) for index, match in enumerate(matches) if match}
    return {}


def _parse_mode_numbers(labels: pd.Index) -> dict[int, int]:
    """Map the index of each whole-number label to its mode. Labels 0, 1, 2, … are positional."""
    modes = {index: int(label) for index, label in enumerate(labels) if str(label).isdecimal()}
    if list(modes.values()) == list(range(len(modes))):
        return {index: number + 1 for index, number in modes.items()}
    return modes


def _remove_dropped_modes(model: xr.Dataset, modes: dict[int, int]) -> dict[int, int]:
    """Leave out the modes that `model` dropped, from a table that lists all of its components."""
    kept = {index: mode for index, mode in modes.items() if mode in model.indexes["mode"]}
    if len(kept) == len(modes) or list(modes.values()) != list(model.indexes.get("component", [])):
        return modes
    warn_input(
        f"scores has {len(modes)} modes, of which the model keeps {len(kept)}; the others are "
        "ignored. Fit the model with variance=1 to use them all."
    )
    return kept
