"""The latency of the panels in Chromium against a real JupyterLab, and the kernel's memory."""

import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

import engine
import pdmwidgets
from benchmarks.tables import Row
from benchmarks.timing import read_memory_usage
from benchmarks.topic import Settings, Topic, UnavailableError
from benchmarks.topics.scale.studies import EDITED_LANDMARK, TARGET_LANDMARK
from benchmarks.topics.scale.workbench import TAB_NAMES

if TYPE_CHECKING:
    from tests.browser.notebook import Notebook

#: Specimens in the largest study, which is built by equal spacing.
LARGE_SPECIMEN_COUNT = 10_000
#: Drags whose median is the latency of an edit.
DRAG_COUNT = 3
#: Landmarks between those of consecutive drags, so that no drag meets an earlier pin.
DRAG_STRIDE = 6
#: Milliseconds for which the animation plays, and for which the last paint of an edit is awaited.
PLAY_DURATION = 2200
PAINT_DELAY = 50

#: Records the time of the latest mouse release, and of each paint of a visible plot.
RECORD_PAINTS_SCRIPT = """() => {
    window.paintTimes = [];
    document.onpointerup = () => (window.releaseTime = performance.now());
    for (const view of Bokeh.index.roots.filter((view) => view.repainted && !view.isRecorded)) {
        view.isRecorded = view.repainted.connect(() => paintTimes.push(performance.now()));
    }
}"""
#: Runs the notebook, and returns the seconds until the editor and the animator are both drawn.
FIRST_DRAW_SCRIPT = """async () => {
    const startTime = performance.now();
    jupyterapp.commands.execute("notebook:run-all-cells");
    const isDrawn = (view) => view.frame && view.is_idle && view.el.closest("[data-drawn]");
    while ((window.Bokeh?.index.roots ?? []).filter(isDrawn).length < 2) {
        await new Promise((resolve) => setTimeout(resolve, 10));
    }
    return (performance.now() - startTime) / 1000;
}"""


def measure_browser(settings: Settings) -> list[Row]:
    """Open the Workbench on studies of each size, play the animation and drag landmarks."""
    from playwright.sync_api import Error, sync_playwright

    from tests.browser.jupyter import launch_browser, run_server
    from tests.browser.notebook import Notebook

    rows: dict[str, dict[str, object]] = {}
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        try:
            browser = launch_browser(playwright)
        except Error as error:
            raise UnavailableError(
                "Chromium did not start. Install it, or set PDMWIDGETS_BROWSER."
            ) from error
        with run_server(Path(directory)) as server:
            for count in settings.select_size((40, 1000, LARGE_SPECIMEN_COUNT), (8,)):
                # A large build in the kernel could exceed the driver's timeout.
                path = Path(directory, f"hands_{count}.nc")
                engine.save(_build_study(count), path)
                notebook = Notebook(browser, server).open("pdmwidgets.Workbench(study)")
                notebook.execute(f"import engine, pdmwidgets; study = engine.load({str(path)!r})")
                for measure, value in _measure_session(notebook, count, settings):
                    rows.setdefault(measure, {"Measure": measure})[f"{count:,} specimens"] = value
                notebook.page.close()
                server.stop_kernels()
        browser.close()
    return list(rows.values())


def measure_memory(settings: Settings) -> Iterator[Row]:
    """Report the resident memory of this process during a series of pins on a large study."""
    if read_memory_usage("VmRSS") is None:
        raise UnavailableError("Resident memory is read from /proc, which needs Linux.")
    study = _build_study(settings.select_size(LARGE_SPECIMEN_COUNT, 8))
    targets = study["landmarks"]["points"].to_numpy()[:, TARGET_LANDMARK]
    reported_counts = settings.select_size((10, 25, 50, 75, 100), (1, 3))
    with tempfile.TemporaryDirectory() as directory:
        workbench = pdmwidgets.Workbench(study, Path(directory, "study.nc"))
        workspace = workbench.workspace
        for edit_count in range(1, max(reported_counts) + 1):
            specimen = workspace.ids[edit_count]
            workspace.select(specimen=specimen)
            workspace.pin(specimen, EDITED_LANDMARK, targets[edit_count])
            if edit_count in reported_counts:
                yield {"Edits": edit_count, "Resident memory (MiB)": read_memory_usage("VmRSS")}
        workbench.close()
        engine.wait_for_writes()


@cache
def _build_study(specimen_count: int) -> xr.DataTree:
    """Return a study of generated hands."""
    outlines = engine.datasets.hands(specimen_count)
    if specimen_count >= LARGE_SPECIMEN_COUNT:
        return engine.build(outlines, method="equal-spacing")
    return engine.build(outlines)


def _measure_session(
    notebook: "Notebook", specimen_count: int, settings: Settings
) -> Iterator[tuple[str, float]]:
    """Yield the name and the value of each measure, for one study in an open notebook."""
    is_large = specimen_count >= LARGE_SPECIMEN_COUNT
    notebook.received_sizes.clear()
    yield "First draw (s)", notebook.evaluate(FIRST_DRAW_SCRIPT)
    yield "Sent for the first draw (MB)", sum(notebook.received_sizes) / 1e6
    yield "Animation (frames/s)", _measure_frame_rate(notebook)

    pin_count = 0
    for tab in TAB_NAMES[:1] if is_large or settings.quick else TAB_NAMES:
        notebook.click(tab)
        notebook.get_chart(tab.lower())
        latencies = []
        for _ in range(DRAG_COUNT):
            pin_count += 1
            latencies.append(_measure_drag(notebook, pin_count))
        if tab == TAB_NAMES[0]:
            yield "Sent for one edit (kB)", sum(notebook.received_sizes) / 1e3
        yield f"Edit, {tab} visible (ms)", float(np.median(latencies))


def _measure_frame_rate(notebook: "Notebook") -> float:
    """Play the animation, and return its frames per second."""
    notebook.page.evaluate(RECORD_PAINTS_SCRIPT)
    notebook.click("Play")
    notebook.page.wait_for_timeout(PLAY_DURATION)
    notebook.click("Pause")
    paint_times = notebook.page.evaluate("paintTimes")
    return 1000 * (len(paint_times) - 1) / (paint_times[-1] - paint_times[0])


def _measure_drag(notebook: "Notebook", pin_count: int) -> float:
    """Make pin number `pin_count` by a drag, and return the ms from release to the last paint."""
    editor = notebook.get_chart("editor")
    notebook.page.evaluate(RECORD_PAINTS_SCRIPT)
    points = editor.get_points("landmarks")
    index = DRAG_STRIDE * pin_count
    notebook.received_sizes.clear()
    editor.drag(points[index], points[index + 1])
    editor.wait_until(f"data('pinned').x.length === {pin_count}")
    notebook.execute("pass")  # This returns once the kernel has handled the drag.
    notebook.page.wait_for_timeout(PAINT_DELAY)
    return notebook.page.evaluate("paintTimes.at(-1) - releaseTime")


TOPIC = Topic(
    tables={"browser": measure_browser, "memory": measure_memory},
    distributions=("bokeh", "jupyterlab", "playwright"),
)
