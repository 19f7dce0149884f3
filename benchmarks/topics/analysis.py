"""Outlier detection, completion, agreement with ktch, and the ANOVA's false positive rate."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import scipy.stats
import xarray as xr
from threadpoolctl import threadpool_limits

import engine
from benchmarks.calibration import find_covered_points
from benchmarks.tables import Row
from benchmarks.timing import measure_time
from benchmarks.topic import Settings, Topic
from benchmarks.trials import REAL_TRIAL_PATHS, list_trials, make_trial
from engine.core.typing import BoolArray, FloatArray, IntArray
from engine.geometry.procrustes import estimate_pose
from engine.geometry.transforms import compute_centroid_size, flatten_points
from tests.support.real_data import DATA_DIRECTORY, get_set_path, load_real_outlines

LANDMARK_COUNT = 128
#: Landmarks hidden from `complete`, in one run.
HIDDEN_COUNT = LANDMARK_COUNT // 4
#: Landmarks between the starts of the hidden runs of consecutive specimens.
HIDDEN_RUN_STRIDE = 13
FOLD_COUNT = 4
BASELINE = "aligned mean"
#: Real outlines without key points, on which only false alarms are counted.
UNKEYED_SETS = ("sunnybrook_lv", "geomstats_cells")
MASK_SETS = ("mpeg7_bird", "mpeg7_fork")


def measure_outlier_detection(settings: Settings) -> Iterator[Row]:
    """Give each specimen in turn a cyclic mismatch, and report how `suspects` ranks it."""
    for name in list_trials(settings):
        trial = make_trial(name, specimen_count=settings.select_size(40, 6))
        study = engine.build(trial.outlines, LANDMARK_COUNT)
        points = study["landmarks"]["points"].to_numpy()
        row = {"Trial": name, "Flagged before": int(engine.suspects(study)["doubtful"].sum())}
        for divisor in (2, 4, 8, 16):
            row[f"Shift 1/{divisor}"] = _summarise_ranks(
                _shift_landmarks(points, index, LANDMARK_COUNT // divisor)
                for index in range(len(points))
            )
        row["Wrong pin"] = _summarise_ranks(
            engine.reseat(study, index, 0, specimen_points[LANDMARK_COUNT // 4])
            for index, specimen_points in enumerate(points)
        )
        yield row


def measure_flagged_specimens(settings: Settings) -> Iterator[Row]:
    """Count the specimens that a default build reflects or flags, with no mismatch added."""
    outline_sets = {
        f"generated {name}": getattr(engine.datasets, name)(settings.select_size(400, 6))
        for name in ("hands", "leaves", "ventricles", "capillaries")
    }
    outline_sets["mosquito wings"] = engine.datasets.mosquito_wings()
    if settings.use_real_data:
        for name in UNKEYED_SETS:
            outline_sets[name] = load_real_outlines(name)
        for name in MASK_SETS:
            outline_sets[name] = engine.read_outlines(DATA_DIRECTORY / "masks" / name)
    for name, outlines in outline_sets.items():
        outlines = outlines.isel(specimen=settings.select_size(slice(None), slice(6)))
        summary = engine.summary(engine.build(outlines))
        yield {
            "Set": name,
            "Specimens": outlines.sizes["specimen"],
            "Reflected": len(summary["mirrored"]),
            "Doubtful": len(summary["doubtful"]),
            "Ambiguous": summary["ambiguous"],
        }


def measure_completion(settings: Settings) -> Iterator[Row]:
    """Cross-validate `complete` on specimens with a quarter of the outline hidden."""
    for name in list_trials(settings)[:3]:
        outlines = make_trial(name, specimen_count=settings.select_size(40, 8)).outlines
        folds = np.arange(len(outlines)).reshape(FOLD_COUNT, -1)
        errors: dict[str, list[float]] = defaultdict(list)
        is_covered: dict[str, list[bool]] = defaultdict(list)
        for held_out in settings.select_size(folds, folds[:1]):
            for input_kind, fold_errors, fold_coverage in _complete_fold(outlines, held_out):
                errors[input_kind].extend(fold_errors)
                is_covered[input_kind].extend(fold_coverage)
        baseline_error = np.mean(errors.pop(BASELINE))
        for input_kind, point_errors in errors.items():
            yield {
                "Trial": name,
                "Input": input_kind,
                "Error": 100 * np.mean(point_errors),
                "Baseline": 100 * baseline_error,
                "Error / baseline": np.mean(point_errors) / baseline_error,
                "Coverage": np.mean(is_covered[input_kind]),
            }


def compare_with_ktch(settings: Settings) -> Iterator[Row]:
    """Compare alignment and PCA with ktch and scikit-learn, on ktch's mosquito wings."""
    from ktch.datasets import load_landmark_mosquito_wings
    from ktch.landmark import GeneralizedProcrustesAnalysis
    from sklearn.decomposition import PCA

    points = np.asarray(load_landmark_mosquito_wings().coords).reshape(-1, 18, 2)

    def fit_peer() -> tuple[FloatArray, FloatArray, FloatArray]:
        aligned = GeneralizedProcrustesAnalysis().fit_transform(flatten_points(points))
        pca = PCA()
        scores = pca.fit_transform(aligned)
        return np.reshape(aligned, points.shape), scores, pca.explained_variance_ratio_

    time_fit = partial(measure_time, min_repeats=settings.select_size(9, 1))
    with threadpool_limits(1):
        peer_timing = time_fit(fit_peer)
    timing = time_fit(lambda: engine.fit_pdm(engine.as_landmarks(points), 1.0))
    peer_aligned, peer_scores, peer_fractions = peer_timing.result
    model = timing.result
    aligned = model["aligned"].values
    # Treating all the shapes as one gives the single rotation between the two frames.
    frame = estimate_pose(aligned.reshape(1, -1, 2), peer_aligned.reshape(-1, 2), scale=False)
    peer_aligned = peer_aligned @ frame.rotation[0].T
    peer_rescaled = peer_aligned / compute_centroid_size(peer_aligned)[:, None, None]
    fractions = model["variance"].values / float(model["total_variance"])
    correlations = [
        abs(np.corrcoef(peer_scores[:, mode], model["scores"][:, mode])[0, 1]) for mode in range(10)
    ]
    values = {
        "Largest distance between aligned points": (
            np.linalg.norm(peer_aligned - aligned, axis=-1).max()
        ),
        "The same, with ktch's shapes rescaled to size 1": (
            np.linalg.norm(peer_rescaled - aligned, axis=-1).max()
        ),
        "Largest difference in a mode's fraction of variance": (
            np.abs(fractions - peer_fractions[: len(fractions)]).max()
        ),
        "1 − least correlation of scores, modes 1 to 10": 1 - min(correlations),
        "Peer (ms)": peer_timing.milliseconds,
        "Time ratio": peer_timing.seconds / timing.seconds,
    }
    for measure, value in values.items():
        yield {"Measure": measure, "Value": value}


def measure_false_positives(settings: Settings) -> Iterator[Row]:
    """Report the distribution of the ANOVA's p-value when the groups do not differ."""
    rng = np.random.default_rng(0)
    population = engine.datasets.ventricles(settings.select_size(4000, 80), truth=True)
    population_points = population["points"].values[:, ::8]
    p_values = defaultdict(list)
    for seed in range(settings.select_size(300, 3)):
        individual = np.repeat(np.arange(20), rng.integers(1, 5, 20))
        group = individual < 7
        age = rng.normal(size=20)[individual] + group
        independent = rng.choice(population_points, len(individual), replace=False)
        related = independent[individual] + rng.normal(0, 0.5, independent.shape)
        related[:, :5] += 2 * age[:, None, None]
        designs = {
            "Independent specimens": (independent, {}),
            "Individuals and a covariate": (related, {"covariates": "age", "individual": "animal"}),
            "The same, without `individual=`": (related, {"covariates": "age"}),
        }
        for design, (points, options) in designs.items():
            landmarks = engine.as_landmarks(points, groups=group).assign_coords(
                age=("specimen", age), animal=("specimen", individual)
            )
            table = engine.procrustes_anova(landmarks, permutations=199, seed=seed, **options)
            p_values[design].append(float(table["p_value"].sel(term="group")))
    for design, values in p_values.items():
        yield {
            "Design": design,
            "Fraction with p ≤ 0.05": np.mean(np.array(values) <= 0.05),
            "Kolmogorov–Smirnov p": scipy.stats.kstest(values, "uniform").pvalue,
        }


def _shift_landmarks(points: FloatArray, specimen_index: int, shift: int) -> xr.Dataset:
    """Return `points` as landmarks, with those of one specimen shifted cyclically."""
    shifted = points.copy()
    shifted[specimen_index] = np.roll(points[specimen_index], shift, axis=0)
    return engine.as_landmarks(shifted, kind="closed")


def _summarise_ranks(cases: Iterable[xr.Dataset | xr.DataTree]) -> str:
    """Return "in the top three / worst rank / flagged" for specimen i of case i."""
    ranks = []
    flagged_count = 0
    for specimen, case in enumerate(cases):
        ranking = engine.suspects(case)
        ranks.append(1 + ranking["specimen"].values.tolist().index(specimen))
        flagged_count += bool(ranking["doubtful"].sel(specimen=specimen))
    return f"{sum(rank <= 3 for rank in ranks)} / {max(ranks)} / {flagged_count}"


def _complete_fold(
    outlines: list[FloatArray], held_out: IntArray
) -> Iterator[tuple[str, FloatArray, BoolArray]]:
    """Yield each kind of input, the hidden points' errors in RMS radii, and their coverage."""
    training = [outline for index, outline in enumerate(outlines) if index not in held_out]
    study = engine.build(training, LANDMARK_COUNT)
    expected = engine.place(study, engine.as_outlines([outlines[index] for index in held_out]))
    true_points = expected["points"].values
    shifts = HIDDEN_RUN_STRIDE * held_out
    is_hidden = (np.arange(LANDMARK_COUNT) + shifts[:, None]) % LANDMARK_COUNT < HIDDEN_COUNT
    radii = compute_centroid_size(true_points)[:, None] / np.sqrt(LANDMARK_COUNT)

    def compute_errors(points: FloatArray) -> FloatArray:
        return (np.linalg.norm(points - true_points, axis=-1) / radii)[is_hidden]

    incomplete = expected.assign(points=expected["points"].where(~is_hidden[..., None]))
    mean_shape = study["model"]["mean_shape"].to_numpy()
    posed_mean = estimate_pose(incomplete["points"].values, mean_shape).apply(mean_shape)
    yield BASELINE, compute_errors(posed_mean), np.empty(0, dtype=bool)

    fragments = [
        _extract_arc(outlines[index], np.roll(points, shift, axis=0)[HIDDEN_COUNT:])
        for index, points, shift in zip(held_out, true_points, shifts, strict=True)
    ]
    inputs = {"landmarks": incomplete, "open fragment": engine.as_outlines(fragments, partial=True)}
    for input_kind, data in inputs.items():
        completed = engine.complete(study, data)
        errors = compute_errors(completed["points"].values)
        yield input_kind, errors, find_covered_points(completed, true_points)


def _extract_arc(outline: FloatArray, points: FloatArray) -> FloatArray:
    """Return the vertices of the arc of a closed `outline` that passes through `points`."""
    vertex_count = len(outline)
    first, middle, last = (
        np.linalg.norm(outline - point, axis=1).argmin()
        for point in points[[0, len(points) // 2, -1]]
    )
    is_reversed = (middle - first) % vertex_count > (last - first) % vertex_count
    start, end = (last, first) if is_reversed else (first, last)
    return np.roll(outline, -start, axis=0)[: (end - start) % vertex_count + 1]


TOPIC = Topic(
    tables={
        "outlier-detection": measure_outlier_detection,
        "flagged-specimens": measure_flagged_specimens,
        "completion": measure_completion,
        "ktch": compare_with_ktch,
        "false-positives": measure_false_positives,
    },
    real_data_paths=(
        *REAL_TRIAL_PATHS,
        *map(get_set_path, UNKEYED_SETS),
        *(f"masks/{name}" for name in MASK_SETS),
    ),
    distributions=("ktch", "scikit-learn"),
)
