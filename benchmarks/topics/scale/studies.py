"""The generated studies that the timing tables share, and a table of times by input."""

from collections.abc import Callable, Mapping
from functools import cache

import xarray as xr

import engine
from benchmarks.tables import Row
from benchmarks.timing import measure_time
from benchmarks.topic import Settings

#: A call without arguments, by the label of its row.
Calls = Mapping[str, Callable[[], object]]

DATA_SEED = 7
#: The landmark that an edit moves, and the one to whose position it is moved.
EDITED_LANDMARK = 10
TARGET_LANDMARK = 11


def list_specimen_counts(settings: Settings) -> tuple[int, ...]:
    """Return the sizes of the studies on which calls are timed."""
    return settings.select_size((40, 400, 4000), (8,))


@cache
def generate_hands(specimen_count: int) -> xr.Dataset:
    """Return generated outlines of hands."""
    return engine.datasets.hands(specimen_count, seed=DATA_SEED)


@cache
def build_hands(specimen_count: int) -> xr.DataTree:
    """Return the default study of `generate_hands`."""
    return engine.build(generate_hands(specimen_count))


def tabulate_times(columns: Mapping[str, Callable[[], Calls]], settings: Settings) -> list[Row]:
    """Time each call in milliseconds. Each value of `columns` prepares one column's calls."""
    rows: dict[str, dict[str, object]] = {}
    for index, (heading, prepare_calls) in enumerate(columns.items()):
        # A function's first call may import a library, so the first column always repeats.
        min_repeats = settings.select_size(2 if index == 0 else 1, 1)
        max_repeats = settings.select_size(3, 1)
        for label, call in prepare_calls().items():
            timing = measure_time(call, min_repeats=min_repeats, max_repeats=max_repeats)
            rows.setdefault(label, {"Call": label})[f"{heading} (ms)"] = timing.milliseconds
    return list(rows.values())
