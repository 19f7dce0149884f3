"""Type aliases that every layer shares."""

import os
from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating[Any]]
ComplexArray = NDArray[np.complexfloating[Any, Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]

#: A specimen's id. Where the ids are text, a whole number counts from 0.
SpecimenId: TypeAlias = str | int | np.str_ | np.integer[Any]
#: A landmark's label, or its index from 0.
LandmarkRef: TypeAlias = str | int | np.str_ | np.integer[Any]
#: An id or a group for each specimen.
Labels: TypeAlias = Iterable[Any]
FilePath: TypeAlias = str | os.PathLike[str]

PartKind = Literal["closed", "open", "points"]
YAxis = Literal["up", "down"]
