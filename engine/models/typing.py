"""The types of the arguments that models and analyses take."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

#: A study, a model, landmarks, or any result or variable that holds shapes.
DataLike: TypeAlias = xr.Dataset | xr.DataTree | xr.DataArray
#: A vector, a table, `{mode: score}`, or any result that holds scores.
ScoresLike: TypeAlias = ArrayLike | Mapping[Any, float] | pd.DataFrame | pd.Series | DataLike

ScoreLimit = Literal["box", "ellipsoid"]
StructureMethod = Literal["auto", "rogers-graham"]
