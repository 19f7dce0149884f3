"""Structured models: Rogers and Graham's kites, sets with absent parts, and specificity."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Final

import pandas as pd
import xarray as xr

import engine
from benchmarks.tables import Row
from benchmarks.topic import Settings, Topic
from tests.support.real_data import DATA_DIRECTORY, get_set_path, load_real_outlines

METHODS: Final = ("auto", "rogers-graham")
ACDC_PATH = "masks/acdc_short_axis"
ACDC_LABELS = {1: "right_ventricle", 2: "myocardium", 3: "cavity"}
REAL_SETS = ("sunnybrook_lv", "trilobite_cephala")
#: The noise levels of `specificity_experiment` that the table shows.
TABULATED_LEVELS = (1, 5, 15, 25)


def measure_kites(settings: Settings) -> Iterator[Row]:
    """Report how often each method reconstructs the presence of a kite's square."""
    for method in METHODS:
        draws = []
        for seed in range(settings.select_size(10, 1)):
            training = engine.datasets.kites(50, seed)
            held_out = engine.datasets.kites(settings.select_size(500, 10), seed + 100)
            model = engine.fit_spdm(training, method=method)
            scores = model["scores"]
            held_out_scores = engine.project(model, held_out)
            draws.append(
                {
                    "Modes": model.sizes["mode"],
                    "Variance in mode 1": float(model["variance"][0] / model["total_variance"]),
                    "Training": _compute_presence_accuracy(model, scores, training),
                    "Mode 1 only": _compute_presence_accuracy(model, scores[:, :1], training),
                    "Held out": _compute_presence_accuracy(model, held_out_scores, held_out),
                }
            )
        yield {"Method": method, **pd.DataFrame(draws).mean()}


def measure_models(settings: Settings) -> Iterator[Row]:
    """Report what each method's model retains of the shapes and of their parts."""
    for name, landmarks in _load_landmark_sets(settings).items():
        for method in METHODS:
            model = engine.fit_spdm(landmarks, method=method)
            parts = model["landmark_part"].values
            is_present_on_mean = engine.reconstruct(model, [0])["present"].values[0]
            yield {
                "Set": name,
                "Method": method,
                "Modes": model.sizes["mode"],
                "Shape variance retained": _compute_retained_variance(model),
                "Presence accuracy": _compute_presence_accuracy(model, model["scores"], landmarks),
                "Parts on the mean": f"{len(set(parts[is_present_on_mean]))} of {len(set(parts))}",
            }


def measure_specificity(settings: Settings) -> Iterator[Row]:
    """Tabulate the distances from each model's fit to the original and the perturbed shapes."""
    for name, experiment in _run_specificity_experiments(settings).items():
        for model in experiment["model"].values:
            curves = experiment.sel(model=model)
            row = {"Set": name, "Model": model, "Modes": int(curves["n_modes"])}
            for level in TABULATED_LEVELS:
                to_original = float(curves["to_original"].sel(level=level))
                to_perturbed = float(curves["to_perturbed"].sel(level=level))
                row[f"Level {level}"] = f"{to_original:.3f} / {to_perturbed:.3f}"
            yield row


def draw_specificity(settings: Settings, path: Path) -> None:
    """Plot the specificity curves of each set, with the legend in the last panel."""
    from matplotlib.figure import Figure
    from PIL import Image

    figure = Figure(figsize=(10, 5.6), layout="constrained")
    *panels, legend_panel = figure.subplots(2, 3, sharex=True).ravel()
    experiments = _run_specificity_experiments(settings)
    for axes, (name, experiment) in zip(panels, experiments.items(), strict=False):
        for index, model in enumerate(experiment["model"].values):
            for variable, line_style in (("to_original", "-"), ("to_perturbed", "--")):
                axes.plot(
                    experiment["noise"],
                    experiment[variable].sel(model=model),
                    line_style,
                    label=f"{model}, {variable.replace('_', ' ')}",
                    color=f"C{index}",
                    # The first two models' curves nearly coincide.
                    linewidth=3.5 if index == 0 else 1.3,
                )
        axes.set_title(name)
    legend_panel.legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    legend_panel.axis("off")
    figure.supxlabel("Noise, in root mean square radii")
    figure.supylabel("Mean distance from the fit, in radii")
    figure.savefig(path, dpi=80)
    # A palette keeps the file small, since the repository stores it.
    with Image.open(path) as image:
        quantised = image.convert("RGB").quantize(64, Image.Quantize.FASTOCTREE)
    quantised.save(path)


@cache
def _load_landmark_sets(settings: Settings) -> dict[str, xr.Dataset]:
    """Return the landmarks of each set with absent parts. Real outlines get a default build."""
    outline_sets = {}
    if settings.use_real_data:
        masks = engine.read_outlines(DATA_DIRECTORY / ACDC_PATH, labels=ACDC_LABELS)
        outline_sets = {"acdc_short_axis": masks} | {
            name: load_real_outlines(name) for name in REAL_SETS
        }
    specimens = settings.select_size(slice(None), slice(12))
    landmark_sets = {
        name: engine.build(outlines.isel(specimen=specimens))["landmarks"].to_dataset()
        for name, outlines in outline_sets.items()
    }
    capillaries = engine.datasets.capillaries(settings.select_size(38, 8), truth=True)
    landmark_sets["generated capillaries"] = capillaries
    landmark_sets["generated faces"] = engine.datasets.faces(settings.select_size(29, 8))
    return landmark_sets


@cache
def _run_specificity_experiments(settings: Settings) -> dict[str, xr.Dataset]:
    """Return the result of `specificity_experiment` for each set."""
    return {
        name: engine.specificity_experiment(landmarks)
        for name, landmarks in _load_landmark_sets(settings).items()
    }


def _compute_retained_variance(model: xr.Dataset) -> float:
    """Return the fraction of the shape variance that the model's modes reconstruct."""
    deviations = model["aligned"] - model["mean_shape"]
    residuals = deviations - model["scores"].dot(model["modes"])
    return 1 - float((residuals**2).sum() / (deviations**2).sum())


def _compute_presence_accuracy(
    model: xr.Dataset, scores: xr.DataArray | xr.Dataset, landmarks: xr.Dataset
) -> float:
    """Return the fraction of specimens that `scores` reconstruct with exactly their own parts."""
    reconstructed = engine.reconstruct(model, scores)
    return float((reconstructed["present"] == landmarks["present"]).all("landmark").mean())


TOPIC = Topic(
    tables={"kites": measure_kites, "models": measure_models, "specificity": measure_specificity},
    figures={"specificity.png": draw_specificity},
    real_data_paths=(ACDC_PATH, *map(get_set_path, REAL_SETS)),
)
