"""The time and memory of `build`, by the number of specimens and the kind of input."""

import hashlib
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

import engine
from benchmarks.tables import Row
from benchmarks.timing import call_in_new_process, measure_time, read_memory_usage
from benchmarks.topic import Settings
from benchmarks.topics.scale.studies import (
    DATA_SEED,
    EDITED_LANDMARK,
    TARGET_LANDMARK,
    generate_hands,
)
from engine.geometry.polyline import Polyline


class BuildMeasurement(NamedTuple):
    """The cost of one build in a new process."""

    seconds: float
    peak_mebibytes: float | None
    #: A hash of the landmarks.
    digest: str


def measure_growth(settings: Settings) -> Iterator[Row]:
    """Time builds of each size and thread count. The thread count must not change the result."""
    sizes = settings.select_size(((40, 2), (1000, 2), (1000, 1), (10_000, 2)), ((8, 2), (8, 1)))
    digests: dict[int, str] = {}
    for specimen_count, thread_count in sizes:
        measurement = call_in_new_process(
            partial(_measure_build, specimen_count), PDMWIDGETS_THREADS=str(thread_count)
        )
        if digests.setdefault(specimen_count, measurement.digest) != measurement.digest:
            raise AssertionError(
                f"The landmarks of {specimen_count} specimens depend on the thread count."
            )
        yield {
            "Specimens": specimen_count,
            "Threads": thread_count,
            "Time (s)": measurement.seconds,
            "Peak memory (MiB)": measurement.peak_mebibytes,
        }


def measure_inputs(settings: Settings) -> Iterator[Row]:
    """Time a build and a pin for other shapes, landmark counts, vertex counts and methods."""
    for label, outlines, options in _generate_inputs(settings):
        timing = measure_time(partial(engine.build, outlines, **options))
        study = timing.result
        specimen = study["landmarks"]["specimen"].to_numpy()[0]
        target = study["landmarks"]["points"].to_numpy()[0, TARGET_LANDMARK]
        pin = partial(engine.pin, study, specimen, EDITED_LANDMARK, target)
        yield {
            "Input": label,
            "Specimens": outlines.sizes["specimen"],
            "Build (ms)": timing.milliseconds,
            "Pin (ms)": measure_time(pin).milliseconds,
        }


def _measure_build(specimen_count: int) -> BuildMeasurement:
    """Time a default build, after a small one has loaded the compiled code."""
    warnings.simplefilter("ignore", engine.InputWarning)
    with engine.report_progress(lambda stage, fraction_done: None):
        engine.build(generate_hands(8))
        timing = measure_time(partial(engine.build, generate_hands(specimen_count)))
    digest = hashlib.sha256(timing.result["landmarks"]["points"].to_numpy().tobytes()).hexdigest()
    return BuildMeasurement(timing.seconds, read_memory_usage("VmHWM"), digest)


def _generate_inputs(settings: Settings) -> Iterator[tuple[str, xr.Dataset, dict[str, Any]]]:
    """Yield the label, the outlines and the build options of each row of `measure_inputs`."""
    specimen_count = settings.select_size(400, 6)
    hands = generate_hands(settings.select_size(40, 6))
    hill_taylor: dict[str, Any] = {"method": "hill-taylor", "mirror": False}
    # Load the compiled code of both methods.
    engine.build(generate_hands(4))
    engine.build(generate_hands(4), **hill_taylor)
    yield "Leaves", engine.datasets.leaves(specimen_count, DATA_SEED), {}
    yield "Capillaries, two parts", engine.datasets.capillaries(specimen_count, DATA_SEED), {}
    for count in settings.select_size((64, 256, 1024), (64,)):
        yield f"Hands, {count:,} landmarks", hands, {"n_landmarks": count}
    for count in settings.select_size((10_000, 100_000), (1000,)):
        yield f"Hands, {count:,} vertices each", _resample_outlines(hands, count), {}
    yield "Hands, Hill and Taylor", hands, hill_taylor
    if not settings.quick:
        yield "Hands, Hill and Taylor", generate_hands(100), hill_taylor
        yield "Hands, Hill and Taylor, 1,024 landmarks", hands, hill_taylor | {"n_landmarks": 1024}


def _resample_outlines(outlines: xr.Dataset, vertex_count: int) -> xr.Dataset:
    """Return closed `outlines` with `vertex_count` evenly spaced vertices each."""
    positions = np.arange(vertex_count) / vertex_count
    polylines = [
        Polyline(engine.get_outline(outlines, specimen), closed=True)
        for specimen in outlines["specimen"].values
    ]
    return engine.as_outlines([polyline.interpolate_points(positions) for polyline in polylines])
