"""Measuring time and memory, in this process or in a new one."""

import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Literal, TypeVar
from unittest.mock import patch

T = TypeVar("T")

#: Seconds of wall time after which a call is not repeated, unless `min_repeats` asks for it.
REPEAT_TIME_LIMIT = 0.5


@dataclass(frozen=True)
class Timing(Generic[T]):
    """The shortest times of a call, and what it last returned."""

    result: T
    seconds: float
    #: Summed over threads.
    cpu_seconds: float

    @property
    def milliseconds(self) -> float:
        """The wall time in milliseconds."""
        return 1000 * self.seconds


def measure_time(
    function: Callable[[], T], *, min_repeats: int = 1, max_repeats: int = 3
) -> Timing[T]:
    """Call `function` from `min_repeats` to `max_repeats` times, within `REPEAT_TIME_LIMIT`."""
    wall_times: list[float] = []
    cpu_times: list[float] = []
    while len(wall_times) < min_repeats or (
        len(wall_times) < max_repeats and sum(wall_times) < REPEAT_TIME_LIMIT
    ):
        cpu_start = time.process_time()
        wall_start = time.perf_counter()
        result = function()
        wall_times.append(time.perf_counter() - wall_start)
        cpu_times.append(time.process_time() - cpu_start)
    return Timing(result, min(wall_times), min(cpu_times))


def read_memory_usage(field: Literal["VmRSS", "VmHWM"]) -> float | None:
    """Return this process's current or peak resident memory in MiB, or None except on Linux."""
    # `getrusage` would not do: a new process inherits its parent's peak.
    status_path = Path("/proc/self/status")
    if not status_path.exists():
        return None
    values = dict(line.split(":", 1) for line in status_path.read_text().splitlines())
    return int(values[field].split()[0]) / 1024


def call_in_new_process(function: Callable[[], T], **environment: str) -> T:
    """Return `function()` from a new interpreter that has these `environment` variables too."""
    context = multiprocessing.get_context("spawn")
    with patch.dict(os.environ, environment), ProcessPoolExecutor(1, context) as executor:
        return executor.submit(function).result()
