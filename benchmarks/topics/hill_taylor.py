"""Hill and Taylor's Table 1, and the key-point error of every matcher with every refinement."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, Final, Literal, NamedTuple, get_args

import numpy as np
import xarray as xr

import engine
from benchmarks.metric import score_landmarks, score_one_key_baseline, subtract_positions
from benchmarks.tables import Row
from benchmarks.timing import measure_time
from benchmarks.topic import Settings, Topic
from benchmarks.trials import REAL_TRIAL_PATHS, Trial, count_windings, list_trials, make_trial
from engine.core.typing import FloatArray
from tests.support.real_data import get_set_path, load_real_outlines, load_set

MatcherName = Literal["auto", "curvature", "shapiro-brady", "sclaroff-pentland"]

MATCHERS: tuple[MatcherName, ...] = get_args(MatcherName)
REFINEMENTS: Final = ("none", "simplex", "auto")
LANDMARK_COUNT = 128
#: Specimens in a trial of whole builds. The paper's tree matches every pair of them.
BUILD_SPECIMEN_COUNT = 20
#: A pair's key-point error, in percent, above which it counts as a cyclic mismatch.
MISMATCH_THRESHOLD = 8.0


class PaperExperiment(NamedTuple):
    """One data set of the paper's Table 1."""

    specimen_count: int
    #: The total variance of each model.
    total_variances: dict[str, float]


PAPER_EXPERIMENTS = {
    "hands": PaperExperiment(18, {"approximate": 0.95, "refined": 0.67, "manual": 0.89}),
    "ventricles": PaperExperiment(66, {"approximate": 0.70, "refined": 0.39, "manual": 0.40}),
}

#: Yields the landmark points and the seconds of a build with each of `REFINEMENTS`.
BuildSeries = Callable[[Trial, MatcherName], Iterator[tuple[FloatArray, float]]]


def measure_variance_table(name: str, settings: Settings) -> Iterator[Row]:
    """Repeat the paper's Table 1 on the first specimens of the set `name`."""
    study = _build_first_specimens(name, settings)
    all_outlines, key_points = _load_experiment(name, settings)
    specimen_count = study["landmarks"].sizes["specimen"]
    outlines = all_outlines.isel(specimen=slice(specimen_count))
    models = {"default method": engine.build(outlines, mirror=False)}
    if key_points is not None:
        build_spaced = partial(engine.build, outlines, method="equal-spacing", mirror=False)
        models["manual"] = build_spaced(key_points=key_points[:specimen_count])
        models["one key point"] = build_spaced(key_points=key_points[:specimen_count, :1])
    table = engine.variance_table(study, models, n_modes=6)
    totals = table["total_variance"].to_pandas()
    paper_totals = PAPER_EXPERIMENTS[name].total_variances
    for model, cumulative in table["cumulative"].to_pandas().iterrows():
        row = {"Model": model, **cumulative.add_prefix("Mode ")}
        row["Total × 1,000"] = 1000 * totals[model]
        row["Total / approximate"] = totals[model] / totals["approximate"]
        if model in paper_totals:
            row["In the paper"] = paper_totals[model] / paper_totals["approximate"]
        yield row


def measure_variance_reduction(settings: Settings) -> Iterator[Row]:
    """Report the percentage of the variance that the simplex refinement removes."""
    rng = np.random.default_rng(0)
    for name, experiment in PAPER_EXPERIMENTS.items():
        outlines, _ = _load_experiment(name, settings)
        studies = [_build_first_specimens(name, settings)]
        specimen_count = studies[0]["landmarks"].sizes["specimen"]
        for _ in range(settings.select_size(5, 1)):
            indices = rng.permutation(outlines.sizes["specimen"])[:specimen_count]
            studies.append(_build_hill_taylor(outlines.isel(specimen=indices)))
        histories = [study["history"]["total_variance"].to_numpy() for study in studies]
        reductions = [100 * (1 - history[-1] / history[0]) for history in histories]
        paper_totals = experiment.total_variances
        yield {
            "Set": name,
            "Paper": 100 * (1 - paper_totals["refined"] / paper_totals["approximate"]),
            "First specimens": reductions[0],
            "Random draws, least": min(reductions[1:]),
            "Random draws, most": max(reductions[1:]),
            "Disordered": sum(map(_count_disordered, studies)),
        }


def measure_combinations(build_series: BuildSeries, settings: Settings) -> Iterator[Row]:
    """Score every matcher with every refinement, on the tree that `build_series` uses."""
    trials = _draw_build_trials(settings)
    default_seconds = sum(
        measure_time(partial(engine.build, trial.outlines, mirror=False)).seconds
        for trial in trials.values()
    )
    for matcher in MATCHERS:
        series = {name: list(build_series(trial, matcher)) for name, trial in trials.items()}
        for index, refinement in enumerate(REFINEMENTS):
            builds = {name: results[index] for name, results in series.items()}
            scores = {
                name: score_landmarks(trials[name], points) for name, (points, _) in builds.items()
            }
            yield {
                "Matcher": matcher,
                "Refinement": refinement,
                **{name: score.error for name, score in scores.items()},
                "Disordered": sum(score.disordered_count for score in scores.values()),
                "Time / default": sum(seconds for _, seconds in builds.values()) / default_seconds,
            }


def measure_baseline(settings: Settings) -> Iterator[Row]:
    """Score equal spacing from one true key point on the trials of `measure_combinations`."""
    yield {
        name: score_one_key_baseline(trial, LANDMARK_COUNT).error
        for name, trial in _draw_build_trials(settings).items()
    }


def measure_pair_matching(settings: Settings) -> Iterator[Row]:
    """Match each specimen to the previous one, and report the median error and the mismatches."""
    specimen_count = settings.select_size(40, 3)
    trials = {
        name: make_trial(name, specimen_count=specimen_count) for name in list_trials(settings)
    }
    for matcher in MATCHERS:
        row: dict[str, str] = {"Matcher": matcher}
        for name, trial in trials.items():
            errors = np.array(
                [_compute_pair_error(trial, index, matcher) for index in range(specimen_count)]
            )
            row[name] = f"{np.median(errors):.2f} / {(errors > MISMATCH_THRESHOLD).sum()}"
        yield row


@cache
def _load_experiment(name: str, settings: Settings) -> tuple[xr.Dataset, FloatArray | None]:
    """Return the outlines of a set and, for the hands, the key points (specimen, key, 2)."""
    if name == "ventricles":
        if settings.use_real_data:
            return load_real_outlines("sunnybrook_lv", ["endocardium"]), None
        return engine.datasets.ventricles(96), None
    if not settings.use_real_data:
        outlines = engine.datasets.hands(40)
        return outlines, outlines["key_points"].values
    key_points = [
        np.array(shape["parts"]["outline"])[shape["truth"]["outline"]]
        for shape in load_set("imm_hands")["shapes"]
    ]
    return load_real_outlines("imm_hands"), np.array(key_points)


@cache
def _build_first_specimens(name: str, settings: Settings) -> xr.DataTree:
    """Run the paper's method on as many specimens of a set as the paper had."""
    outlines, _ = _load_experiment(name, settings)
    specimen_count = settings.select_size(PAPER_EXPERIMENTS[name].specimen_count, 7)
    return _build_hill_taylor(outlines.isel(specimen=slice(specimen_count)))


def _build_hill_taylor(outlines: xr.Dataset, **options: Any) -> xr.DataTree:
    """Build by the paper's method, which reflects no specimen."""
    return engine.build(outlines, method="hill-taylor", mirror=False, **options)


def _count_disordered(study: xr.DataTree) -> int:
    """Count the specimens whose landmarks run once round the outline in neither direction."""
    positions = study["landmarks"]["position"].to_numpy() % 1
    winding_counts = np.minimum(count_windings(positions), count_windings(positions[:, ::-1]))
    return int((winding_counts > 1).sum())


def _draw_build_trials(settings: Settings) -> dict[str, Trial]:
    """Return one draw of each trial, by name."""
    specimen_count = settings.select_size(BUILD_SPECIMEN_COUNT, 4)
    return {name: make_trial(name, specimen_count=specimen_count) for name in list_trials(settings)}


def _build_on_default_tree(
    trial: Trial, matcher: MatcherName
) -> Iterator[tuple[FloatArray, float]]:
    """Run a whole build for each refinement."""
    for refinement in REFINEMENTS:
        build = partial(
            engine.build, trial.outlines, matcher=matcher, refinement=refinement, mirror=False
        )
        timing = measure_time(build, max_repeats=1)
        yield timing.result["landmarks"]["points"].to_numpy(), timing.seconds


def _build_on_paper_tree(trial: Trial, matcher: MatcherName) -> Iterator[tuple[FloatArray, float]]:
    """Build the paper's tree once, since it is slow, and apply each refinement to the result."""
    outlines = engine.as_outlines(trial.outlines)
    build = partial(_build_hill_taylor, outlines, matcher=matcher, refinement="none")
    tree_timing = measure_time(build, max_repeats=1)
    study = tree_timing.result
    for refinement in REFINEMENTS:
        refine = partial(engine.refine_landmarks, study, study, refinement)
        timing = measure_time(refine, max_repeats=1)
        yield timing.result["points"].values, tree_timing.seconds + timing.seconds


def _compute_pair_error(trial: Trial, index: int, matcher: MatcherName) -> float:
    """Return the key-point error, in percent, of matching specimen `index` to the previous one."""
    source = trial.polylines[index].vertices[:-1]
    target = trial.polylines[index - 1].vertices[:-1]
    match = engine.match(source, target, matcher)
    warp = np.unwrap(match["warp"].values, period=1)
    mapped_keys = np.interp(trial.key_positions[index], match["along_a"], warp)
    return 100 * np.abs(subtract_positions(mapped_keys, trial.key_positions[index - 1])).mean()


TOPIC = Topic(
    tables={
        "hands": partial(measure_variance_table, "hands"),
        "ventricles": partial(measure_variance_table, "ventricles"),
        "variance-reduction": measure_variance_reduction,
        # This runs every matcher, so that no kernel is compiled while the builds are timed.
        "pairs": measure_pair_matching,
        "paper-tree": partial(measure_combinations, _build_on_paper_tree),
        "default-tree": partial(measure_combinations, _build_on_default_tree),
        "baseline": measure_baseline,
    },
    real_data_paths=(*REAL_TRIAL_PATHS, get_set_path("sunnybrook_lv")),
)
