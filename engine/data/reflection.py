"""The `mirror` option: deciding which specimens of a dataset to reflect, and reporting them."""

import json
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import xarray as xr

from engine.core import BoolArray, FloatArray, InputError, format_names, warn_input
from engine.data.chirality import find_reflected, find_reflected_against
from engine.data.labels import get_flags, get_index, get_specimen_coords
from engine.data.schema import Data
from engine.geometry import reflect_points

#: "auto", False, or the id or ids of the specimens to reflect.
MirrorOption: TypeAlias = str | bool | float | Iterable[Any] | None

MAX_LISTED_IDS = 20


def parse_mirror(mirror: MirrorOption) -> str | bool | list[Any]:
    """Return `mirror` as "auto", False or a list of ids."""
    if mirror is None or isinstance(mirror, bool | np.bool_):
        return "auto" if mirror else False
    if isinstance(mirror, str):
        return mirror if mirror == "auto" else [mirror]
    values = mirror.values if isinstance(mirror, xr.DataArray) else mirror
    ids = list(values) if np.iterable(values) else [values]
    if any(isinstance(specimen_id, bool | np.bool_) for specimen_id in ids):
        raise InputError("mirror holds truth values. Give the ids of the specimens to reflect.")
    return ids


def get_mirror_option(model: Data, mirror: MirrorOption) -> MirrorOption:
    """Return `mirror`. None becomes "auto", or False for a study built with `mirror=False`."""
    if mirror is not None:
        return mirror
    if isinstance(model, xr.DataTree) and "options" in model.attrs:
        return json.loads(model.attrs["options"])["mirror"] is not False
    return "auto"


def check_mirror_applies(landmarks: Data | None, mirror: MirrorOption) -> None:
    """Refuse `mirror` when there are no new `landmarks` for it to apply to."""
    if landmarks is None and mirror is not None:
        raise InputError(
            f"mirror={mirror!r} applies to landmarks, and none were given. For the training "
            "specimens, pass it to engine.build or engine.fit_pdm."
        )


def get_requested_reflection(data: xr.Dataset, mirror: MirrorOption) -> BoolArray | None:
    """Return the specimens that `mirror` or `data["mirrored"]` marks; None if neither does."""
    option = parse_mirror(mirror)
    if option == "auto":
        return get_flags(data, "mirrored") if "mirrored" in data.data_vars else None
    mirrored = np.zeros(data.sizes["specimen"], dtype=bool)
    if isinstance(option, list):
        mirrored[[get_index(data, "specimen", specimen_id) for specimen_id in option]] = True
    return mirrored


def resolve_reflection(landmarks: xr.Dataset, mirror: MirrorOption = "auto") -> xr.Dataset:
    """Return `landmarks` with `mirrored` as requested, or else as detected, with a warning.

    The variable is not added when nothing was requested and no mirror image is detected.
    """
    mirrored = get_requested_reflection(landmarks, mirror)
    if mirrored is None:
        mirrored = find_reflected(_get_observed_points(landmarks))
        if not mirrored.any():
            return landmarks
        warn_about_reflection(landmarks["specimen"].values[mirrored], landmarks)
    return landmarks.assign(mirrored=("specimen", mirrored))


def resolve_reflection_against(
    landmarks: xr.Dataset, model: xr.Dataset, mirror: MirrorOption
) -> xr.Dataset:
    """Return `landmarks`, which are in the order of `model`, with `mirrored` for its side."""
    requested = get_requested_reflection(landmarks, mirror)
    if parse_mirror(mirror) != "auto":
        return landmarks.assign(mirrored=("specimen", requested))
    points = _get_observed_points(landmarks)
    if requested is not None:
        points[requested, :, 0] *= -1
    imputed = model.variables["imputed"].values
    training_points = model.variables["aligned"].values
    if imputed.any():
        training_points = np.where(imputed[..., None], np.nan, training_points)
    mirrored = find_reflected_against(points, training_points)
    # Existing marks are relative to the dataset's own side, which may be opposite to the model's.
    if not mirrored.any() or (requested is not None and 2 * mirrored.sum() <= len(mirrored)):
        return landmarks
    if requested is not None:
        mirrored = ~requested
    warn_about_reflection(landmarks["specimen"].values[mirrored], landmarks)
    return landmarks.assign(mirrored=("specimen", mirrored))


def warn_about_reflection(ids: np.ndarray, data: xr.Dataset | None = None) -> None:
    """Warn that `ids` were reflected, and say so if they coincide with a group of `data`."""
    if not len(ids):
        return
    confounding = "" if data is None else _describe_confounding(data, ids)
    warn_input(
        f"Reflected for the model, as the mirror image matches clearly better ({len(ids)} in "
        f"all): {format_names(ids, MAX_LISTED_IDS)}. Their coordinates are unchanged. {confounding}"
        "Pass mirror=False, or the ids, to choose for yourself; a function without that option "
        "takes a model that was fitted with it."
    )


def _describe_confounding(data: xr.Dataset, ids: np.ndarray) -> str:
    """Return a sentence if `ids` are whole groups, or one level of a two-level covariate."""
    mirrored = np.isin(data["specimen"].values, ids)
    if mirrored.all():
        return ""
    coords = get_specimen_coords(data)
    for name in sorted(coords, key=lambda name: name != "group"):
        values = coords[name].values.astype(str)
        levels = np.unique(values[mirrored])
        is_grouping = name == "group" or len(np.unique(values)) == 2 < len(values)
        if is_grouping and not np.isin(values[~mirrored], levels).any():
            return (
                f"Side and group coincide: these are exactly the specimens with {name} "
                f"{format_names(levels)}, so a real asymmetry between the groups may have been "
                "removed. "
            )
    return ""


def _get_observed_points(landmarks: xr.Dataset) -> FloatArray:
    """Return a copy of the points, with NaN for any that is absent or not finite."""
    points = landmarks.variables["points"].values.astype(np.float64)
    observed = landmarks.variables["present"].values.astype(bool)
    points[~(observed & np.isfinite(np.einsum("ijk->ij", points)))] = np.nan
    return points


def apply_reflection(landmarks: xr.Dataset) -> FloatArray:
    """Return a copy of the points (specimen, landmark, space), with `mirrored` ones reflected."""
    return reflect_points(landmarks.variables["points"].values, get_flags(landmarks, "mirrored"))


def undo_reflection(points: FloatArray, landmarks: xr.Dataset) -> FloatArray:
    """Undo `apply_reflection`, giving `points` in the specimens' own coordinates."""
    return reflect_points(points, get_flags(landmarks, "mirrored"))
