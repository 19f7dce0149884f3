"""Converting studies, landmarks and models into the named models that a comparison reads."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import xarray as xr

from engine.core import FloatArray, InputError
from engine.data import check_unique, get_dataset, has_outlines
from engine.models import DataLike, as_model

STAGE_NAMES = ("approximate", "refined")


class ComparedModel(NamedTuple):
    """A model and, where they are known, its outlines and its landmarks' arc positions on them."""

    model: xr.Dataset
    outlines: xr.Dataset | None
    arc_positions: FloatArray | None  # (specimen, landmark)


def collect_models(
    data: tuple[Any, ...], named: Mapping[str, DataLike]
) -> dict[str, ComparedModel]:
    """Return a named model for each argument. An unnamed study gives one for each stage."""
    inputs = _flatten_arguments((*data, named))
    if not inputs:
        raise InputError("There is nothing to compare. Give a study, landmarks or a model.")
    # Landmarks are scaled as the first study is, since the two would not be comparable otherwise.
    studies = [value for _, value in inputs if _is_study(value)]
    scale = bool(studies[0]["model"].attrs["scaled"]) if studies else True
    shared_outlines = _get_outlines(studies[0]) if studies else None
    has_several_unnamed = sum(name is None for name, _ in inputs) > 1
    named_models = []
    for number, (name, value) in enumerate(inputs, 1):
        if not _is_study(value):
            models = {name or "model": ComparedModel(as_model(value, scale), shared_outlines, None)}
        elif name is None and any(stage in value for stage in STAGE_NAMES):
            models = _collect_stage_models(value)
        else:
            model = get_dataset(value, "model")
            models = {name or "model": _make_compared_model(value, "landmarks", model)}
        suffix = f" {number}" if has_several_unnamed and name is None else ""
        named_models += [(label + suffix, compared) for label, compared in models.items()]
    check_unique([name for name, _ in named_models], "name")
    return dict(named_models)


def _flatten_arguments(arguments: tuple[Any, ...]) -> list[tuple[str | None, Any]]:
    """Return each argument with the name None, and each item of a dictionary with its key."""
    inputs: list[tuple[str | None, Any]] = []
    for argument in arguments:
        if isinstance(argument, Mapping) and not isinstance(argument, xr.Dataset | xr.DataTree):
            inputs += [(str(name), value) for name, value in argument.items()]
        else:
            inputs.append((None, argument))
    return inputs


def _is_study(data: object) -> bool:
    return isinstance(data, xr.DataTree) and "model" in data


def _get_outlines(study: xr.DataTree) -> xr.Dataset | None:
    return get_dataset(study, "outlines") if has_outlines(study) else None


def _make_compared_model(study: xr.DataTree, group: str, model: xr.Dataset) -> ComparedModel:
    positions = study[group].variables.get("position")
    arc_positions = None if positions is None else positions.values
    return ComparedModel(model, _get_outlines(study), arc_positions)


def _collect_stage_models(study: xr.DataTree) -> dict[str, ComparedModel]:
    """Return a model for each stage, and "edited" if the study differs from its last stage."""
    final_model = get_dataset(study, "model")
    final_landmarks = get_dataset(study, "landmarks")
    models = {}
    for stage in STAGE_NAMES:
        if stage in study:
            landmarks = study[stage].to_dataset()
            is_final = all(
                name in landmarks and landmarks.variables[name].equals(variable)
                for name, variable in final_landmarks.variables.items()
                if name in ("points", "present", "mirrored")
            )
            scale = bool(final_model.attrs["scaled"])
            model = final_model if is_final else as_model(landmarks, scale)
            models[stage] = _make_compared_model(study, stage, model)
    if not is_final:
        models["edited"] = _make_compared_model(study, "landmarks", final_model)
    return models
