"""The time of one typical call of each public function."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr

import engine
from benchmarks.tables import Row
from benchmarks.topic import Settings
from benchmarks.topics.scale.studies import (
    DATA_SEED,
    EDITED_LANDMARK,
    TARGET_LANDMARK,
    Calls,
    build_hands,
    generate_hands,
    list_specimen_counts,
    tabulate_times,
)
from engine.geometry.polyline import Polyline

#: The positional arguments of each function, by its name in `engine`.
Arguments = dict[str, list[Any]]

#: The functions whose only required argument is a study.
STUDY_FUNCTIONS = (
    "summary",
    "suspects",
    "model_distances",
    "variance_table",
    "quality_curves",
    "group_means",
    "procrustes_anova",
    "pairwise_tests",
    "regress_shape",
    "score_table",
    "result_tables",
    "methods_text",
    "plot_modes",
    "plot_scores",
    "plot_compactness",
    "plot_tree",
)


def measure_functions(settings: Settings) -> list[Row]:
    """Time each function on studies of each size."""
    plt.switch_backend("agg")
    with tempfile.TemporaryDirectory() as directory:
        columns = {
            f"{count:,}": partial(_prepare_study_calls, count, Path(directory, str(count)))
            for count in list_specimen_counts(settings)
        }
        return tabulate_times(columns, settings)


def measure_large_models(settings: Settings) -> list[Row]:
    """Time the functions of models on very many specimens, and on very many landmarks."""
    sizes = settings.select_size(((400, 1024), (10_000, 128)), ((12, 64),))
    columns = {
        f"{specimen_count:,} × {landmark_count:,}": partial(
            _prepare_model_calls, specimen_count, landmark_count
        )
        for specimen_count, landmark_count in sizes
    }
    return tabulate_times(columns, settings)


def _prepare_study_calls(specimen_count: int, directory: Path) -> Calls:
    """Return a call of each function on a study of hands, with its files in `directory`."""
    directory.mkdir()
    outlines = generate_hands(specimen_count)
    study = build_hands(specimen_count)
    capillaries = engine.datasets.capillaries(specimen_count, DATA_SEED)
    structured_study = engine.build(capillaries, method="equal-spacing")
    return _bind_arguments(
        _make_building_arguments(study, outlines)
        | _make_editing_arguments(study, structured_study)
        | _make_model_arguments(study, structured_study)
        | _make_file_arguments(study, directory)
        | {name: [study] for name in STUDY_FUNCTIONS}
    )


def _make_building_arguments(study: xr.DataTree, outlines: xr.Dataset) -> Arguments:
    """Return the arguments of the functions that make datasets and run stages of a build."""
    ids = outlines["specimen"].values
    polygons = [engine.get_outline(outlines, specimen) for specimen in ids]
    return {
        "as_outlines": [polygons],
        "as_landmarks": [study["landmarks"]["points"].to_numpy()],
        "get_outline": [outlines, ids[0]],
        "add_covariates": [outlines, engine.score_table(study)[["mode_1"]]],
        "match": polygons[:2],
        "merge_tree": [outlines],
        "approximate_landmarks": [outlines],
        "refine_landmarks": [study["approximate"], outlines],
        "place": [study, engine.datasets.hands(10, DATA_SEED + 1)],
        "add_specimens": [study, polygons[:2]],
        "subset": [study, ids[::2]],
    }


def _make_editing_arguments(study: xr.DataTree, structured_study: xr.DataTree) -> Arguments:
    """Return the arguments of the functions that edit a study."""
    specimen = study["landmarks"]["specimen"].to_numpy()[0]
    target = study["landmarks"]["points"].to_numpy()[0, TARGET_LANDMARK]
    pin_arguments: list[Any] = [study, specimen, EDITED_LANDMARK, target]
    naming_arguments: list[Any] = [study, "tip", study["model"]["mean_shape"].to_numpy()[5]]
    pinned = engine.pin(*pin_arguments)
    capillary = structured_study["landmarks"]["specimen"].to_numpy()[0]
    return {
        "rebuild": [pinned],
        "pin": pin_arguments,
        "reseat": pin_arguments,
        "unpin": [pinned, specimen],
        "with_edits": [study, pinned["edits"]],
        "set_mirrored": [study, specimen],
        "set_excluded": [study, specimen],
        "set_unobserved": [study, specimen, 10, 20],
        "set_absent": [structured_study, capillary, "lumen"],
        "name_landmark": naming_arguments,
        "remove_named": [engine.name_landmark(*naming_arguments), "tip"],
    }


def _make_model_arguments(study: xr.DataTree, structured_study: xr.DataTree) -> Arguments:
    """Return the arguments of the functions that fit, use and plot models."""
    landmarks = study["landmarks"].to_dataset()
    model = study["model"].to_dataset()
    incomplete = _remove_random_points(landmarks, 0.05)
    group_means = list(engine.group_means(study)["points"])
    return {
        "impute": [incomplete],
        "fit_pdm": [landmarks],
        "fit_spdm": [structured_study],
        "project": [model, landmarks],
        "reconstruct": [model, model["scores"]],
        "complete": [study, incomplete.isel(specimen=[0])],
        "drag_shape": [study, {30: model["mean_shape"].values[31]}],
        "sample_shapes": [study, landmarks.sizes["specimen"]],
        "limit_scores": [study, 2 * model["scores"], "ellipsoid"],
        "nearest_plausible": [study, landmarks],
        "presence_frequency": [structured_study],
        "deformation_grid": group_means,
        "plot_deformation": group_means,
        "plot_quality": [engine.quality_curves(study)],
    }


def _make_file_arguments(study: xr.DataTree, directory: Path) -> Arguments:
    """Write the files that the readers need, and return the arguments of readers and writers."""
    landmarks = study["landmarks"].to_dataset()
    study_path = directory / "study.nc"
    edited_path = directory / "edited.nc"
    tps_path = directory / "hands.tps"
    engine.save(study, study_path)
    engine.save(study, edited_path)
    engine.write_landmarks(landmarks, tps_path)
    return {
        "save": [study, study_path],
        "save_edits": [engine.set_excluded(study, landmarks["specimen"].values[0]), edited_path],
        "load": [study_path],
        "read_outlines": [tps_path],
        "write_results": [study, directory / "results"],
        "write_sliders": [landmarks, directory / "sliders.csv"],
        "write_csv": [engine.score_table(study), directory / "scores.csv"],
    }


def _prepare_model_calls(specimen_count: int, landmark_count: int) -> Calls:
    """Return calls on noisy landmarks of hands in their true correspondence."""
    hands = engine.datasets.hands(specimen_count, DATA_SEED, truth=True)
    positions = np.arange(landmark_count) / landmark_count
    points = np.array(
        [
            Polyline(vertices, closed=True).interpolate_points(positions)
            for vertices in hands["points"].values
        ]
    )
    points += np.random.default_rng(0).normal(0, 0.1, points.shape)
    landmarks = engine.as_landmarks(points, groups=hands["group"], kind="closed")
    model = engine.fit_pdm(landmarks, 0.99)
    incomplete = _remove_random_points(landmarks, 0.1)
    parts = np.repeat(["first", "second"], landmark_count // 2)
    structured_points = points.copy()
    structured_points[::3, parts == "second"] = np.nan
    return _bind_arguments(
        {
            "fit_pdm": [landmarks],
            "fit_spdm": [engine.as_landmarks(structured_points, parts=parts)],
            "impute": [incomplete],
            "project": [model, landmarks],
            "complete": [model, incomplete.isel(specimen=[0])],
            "drag_shape": [model, {30: model["mean_shape"].values[31]}],
            "nearest_plausible": [model, landmarks],
            "suspects": [model],
            "model_distances": [model],
            "quality_curves": [model],
            "procrustes_anova": [model],
            "regress_shape": [model],
            "deformation_grid": list(engine.group_means(model)["points"]),
        }
    )


def _remove_random_points(landmarks: xr.Dataset, fraction: float) -> xr.Dataset:
    """Return `landmarks` with `fraction` of the points missing."""
    points = landmarks["points"]
    is_missing = np.random.default_rng(0).random((*points.shape[:2], 1)) < fraction
    return landmarks.assign(points=points.where(~is_missing))


def _bind_arguments(arguments: Arguments) -> Calls:
    """Return a call of each function in `arguments` that also closes any figure it opens."""

    def call_function(name: str) -> None:
        getattr(engine, name)(*arguments[name])
        plt.close("all")

    return {f"`{name}`": partial(call_function, name) for name in arguments}
