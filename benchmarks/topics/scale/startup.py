"""The time to import the engine, to compile its kernels and to reject oversize input."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.tables import Row
from benchmarks.topic import Settings

PROJECT_ROOT = Path(__file__).resolve().parents[3]

#: Prints the seconds that `statement` takes after `setup`.
TIMING_SCRIPT = """
from benchmarks.timing import measure_time
{setup}
print(measure_time(lambda: {statement}, max_repeats=1).seconds)
"""


def measure_startup(settings: Settings) -> Iterator[Row]:
    """Time, each in a new process, what a user waits for once."""
    script = TIMING_SCRIPT.format(setup="import xarray", statement="__import__('engine')")
    import_times = [float(_run_python("-c", script)) for _ in range(settings.select_size(3, 1))]
    yield {"Step": "`import engine`, after xarray", "Time (s)": min(import_times)}

    setup = f"import engine; outlines = engine.datasets.hands({settings.select_size(40, 4)})"
    script = TIMING_SCRIPT.format(setup=setup, statement="engine.build(outlines)")
    with tempfile.TemporaryDirectory() as cache_directory:
        for step in ("First build after installing", "First build in a later process"):
            output = _run_python("-c", script, NUMBA_CACHE_DIR=cache_directory, TQDM_DISABLE="1")
            yield {"Step": step, "Time (s)": float(output)}

    if sys.platform == "linux":
        with tempfile.TemporaryDirectory() as directory:
            results = json.loads(_run_python("-m", "tests.limits.oversize", directory))
        yield {
            "Step": f"Slowest rejection of {len(results)} oversize inputs",
            "Time (s)": max(result["seconds"] for result in results.values()),
        }


def _run_python(*arguments: str, **environment: str) -> str:
    """Run Python with these further `environment` variables, and return its last line of output."""
    # An installed package has bytecode, so let the checkout's be cached too.
    environment["PYTHONDONTWRITEBYTECODE"] = ""
    output = subprocess.check_output(
        [sys.executable, *arguments], cwd=PROJECT_ROOT, env=os.environ | environment, text=True
    )
    return output.splitlines()[-1]
