"""Converting the scores and statistics that the engine returns to tables."""

from collections.abc import Hashable
from typing import Any

import pandas as pd
import xarray as xr

from engine.core import InputError
from engine.data import convert_groups_to_specimens, get_specimen_coords, holds_shapes

#: Coordinates that only mean something on the machine where the files were read.
LOCAL_COORDS = ("image", "image_placement", "note")


def holds_landmarks(data: object) -> bool:
    """Return whether `data` is a study, landmarks or other shapes that the engine returned."""
    if isinstance(data, xr.DataTree):
        data = data.children.get("landmarks", data).to_dataset()
    return holds_shapes(data)


def to_data_frame(data: xr.Dataset | xr.DataArray) -> pd.DataFrame:
    """Return a row for each specimen, with a column such as mode_1 for each score.

    Data that is not along `specimen` has a row for each combination of its labels.
    """
    if isinstance(data, xr.DataArray):
        data = data.to_dataset(name=data.name if data.name not in (None, *data.coords) else "value")
    data = data.drop_vars(LOCAL_COORDS, errors="ignore")
    if set(data.dims) <= {"group", "mode"}:
        data = convert_groups_to_specimens(data)
    if "specimen" not in data.dims:
        return data.to_dataframe().reset_index() if data.dims else _get_single_row(data)
    columns: dict[str, Any] = {"specimen": data["specimen"].values}
    for name, variable in data.data_vars.items():
        if "specimen" not in variable.dims:
            continue
        if variable.ndim > 2:
            raise InputError(
                f"{name} has the dimensions {variable.dims}; expected at most 2. Select one "
                'variable, such as model["scores"].'
            )
        if variable.ndim == 1:
            columns[str(name)] = variable.values
            continue
        matrix = variable.transpose("specimen", ...)
        dim = matrix.dims[1]
        labels = get_column_labels(matrix, dim)
        prefix = dim if name in ("scores", "value") else name
        columns |= {
            f"{prefix}_{label}": matrix.values[:, index] for index, label in enumerate(labels)
        }
    coords = {str(name): coord.values for name, coord in get_specimen_coords(data).items()}
    return pd.DataFrame(columns | coords)


def get_column_labels(data: xr.DataArray, dim: Hashable) -> list[Any]:
    """Return the labels along `dim`, or else the numbers from 1."""
    return data[dim].values.tolist() if dim in data.coords else list(range(1, data.sizes[dim] + 1))


def _get_single_row(data: xr.Dataset) -> pd.DataFrame:
    return pd.DataFrame(
        {name: [variable.values.item()] for name, variable in data.variables.items()}
    )
