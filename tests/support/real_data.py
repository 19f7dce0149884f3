"""The public data sets, which are not part of the project (see docs/benchmarks/data.md).

The benchmarks read them through this module too.
"""

import importlib.util
import json
import os
import sys
from collections.abc import Collection
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pytest
import xarray as xr

import engine
from engine.core.typing import FloatArray, PartKind

DATA_DIRECTORY = Path(
    os.environ.get("PDMWIDGETS_DATA") or Path(__file__).resolve().parents[3] / "shared/data"
)
#: The directory of `referee.py`, an independent implementation of the key-point error.
REFEREE_DIRECTORY = DATA_DIRECTORY.resolve().parent

requires_real_data = pytest.mark.realdata


def get_set_path(name: str) -> str:
    """Return the path of a set of outlines, relative to `DATA_DIRECTORY`."""
    return f"sets/{name}.json"


@cache
def load_set(name: str) -> dict[str, Any]:
    """Return the parsed JSON of a set of outlines. Callers share it, and must not modify it."""
    return json.loads((DATA_DIRECTORY / get_set_path(name)).read_text(encoding="utf-8"))


def load_real_outlines(name: str, parts: Collection[str] | None = None) -> xr.Dataset:
    """Return a set as an outlines dataset, with all of its parts or only `parts`."""
    data = load_set(name)
    shapes = data["shapes"]
    kinds = {
        part: _get_part_kind(part, is_closed)
        for part, is_closed in data["closed"].items()
        if parts is None or part in parts
    }
    return engine.as_outlines(
        [{part: _convert_points(shape["parts"][part]) for part in kinds} for shape in shapes],
        ids=[shape["id"] for shape in shapes],
        groups=[shape["group"] for shape in shapes],
        kind=kinds,
        y_axis="down" if "y points down" in data["notes"] else "up",
    )


@cache
def load_referee() -> ModuleType:
    """Import `referee.py`, or skip the test if the data sets came without it."""
    path = REFEREE_DIRECTORY / "referee.py"
    if not path.exists():
        pytest.skip(f"{path} does not exist")
    spec = importlib.util.spec_from_file_location("referee", path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    # Dataclasses look their module up while it is being executed.
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)
    return module


@cache
def make_referee_trial(name: str, seed: int = 0, **options: Any) -> Any:
    """Return one of the referee's trials. `options` go to its `make_trial`."""
    set_name, part = load_referee().TRIALS[name]
    return load_referee().make_trial(load_set(set_name), part, seed, **options)


def _get_part_kind(part: str, is_closed: bool) -> PartKind:
    """Return the kind of a part. The one named "landmarks" is not a curve."""
    if is_closed:
        return "closed"
    return "points" if part == "landmarks" else "open"


def _convert_points(rows: list[list[float] | None] | None) -> FloatArray | None:
    """Return `rows` as (point, 2) with NaN for a null point, or None for a null part."""
    if rows is None:
        return None
    return np.array([row or (np.nan, np.nan) for row in rows], dtype=float)
