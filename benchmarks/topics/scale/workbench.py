"""The kernel's time for each action in the Workbench, and the cost of autosave."""

import itertools
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import xarray as xr

import engine
import pdmwidgets
from benchmarks.tables import Row
from benchmarks.timing import measure_time
from benchmarks.topic import Settings
from benchmarks.topics.scale.studies import (
    EDITED_LANDMARK,
    TARGET_LANDMARK,
    Calls,
    build_hands,
    list_specimen_counts,
    tabulate_times,
)

TabName = Literal["Modes", "Gallery", "Scores", "Variance", "Tree", "Groups"]

TAB_NAMES: tuple[TabName, ...] = get_args(TabName)
#: Seconds between checks of whether a background write has finished, and before giving up.
POLL_INTERVAL = 0.005
WRITE_TIMEOUT = 60


def measure_actions(settings: Settings) -> list[Row]:
    """Time each action on studies of each size, with autosave on."""
    with ExitStack() as cleanup:
        columns = {
            f"{count:,}": partial(_prepare_actions, build_hands(count), cleanup)
            for count in list_specimen_counts(settings)
        }
        return tabulate_times(columns, settings)


def measure_autosave(settings: Settings) -> Iterator[Row]:
    """Time a pin in a workspace that has a file, and the delay until the file alone holds it."""
    for study in map(build_hands, list_specimen_counts(settings)):
        targets = study["landmarks"]["points"].to_numpy()[:, TARGET_LANDMARK]
        edit_times = []
        delays = []
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "study.nc")
            workspace = pdmwidgets.Workspace(study, path)
            engine.wait_for_writes()
            for index in range(settings.select_size(5, 1)):
                pin = partial(workspace.pin, workspace.ids[index], EDITED_LANDMARK, targets[index])
                edit_times.append(measure_time(pin, max_repeats=1).milliseconds)
                wait = partial(_wait_for_journal_removal, path)
                delays.append(measure_time(wait, max_repeats=1).milliseconds)
            _verify_file(path, workspace.study)
            yield {
                "Specimens": len(targets),
                "File (MB)": path.stat().st_size / 1e6,
                "Edit with autosave (ms)": np.median(edit_times),
                "Delay until the file alone holds it (ms)": np.median(delays),
            }


def _wait_for_journal_removal(path: Path) -> None:
    """Return once the background write has merged the `.edits` journal into `path`."""
    # `engine.wait_for_writes` would start the write early, and so shorten the delay.
    journal_path = path.with_name(f"{path.name}.edits")
    deadline = time.monotonic() + WRITE_TIMEOUT
    while journal_path.exists():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{journal_path} still exists after {WRITE_TIMEOUT} s.")
        time.sleep(POLL_INTERVAL)


def _verify_file(path: Path, expected: xr.DataTree) -> None:
    """Raise AssertionError unless a copy of `path` alone has the landmarks of `expected`."""
    loaded = engine.load(shutil.copy(path, path.with_name("copy.nc")))
    np.testing.assert_allclose(loaded["landmarks"]["points"], expected["landmarks"]["points"])


def _prepare_actions(study: xr.DataTree, cleanup: ExitStack) -> Calls:
    """Open a Workbench until `cleanup` is closed, and return a call for each action."""
    cleanup.close()  # The previous Workbench must not be writing while this one is timed.
    directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    cleanup.callback(engine.wait_for_writes)
    workbench = pdmwidgets.Workbench(study, directory / "study.nc")
    cleanup.callback(workbench.close)
    workspace = workbench.workspace
    targets = study["landmarks"]["points"].to_numpy()[:, TARGET_LANDMARK]
    # Repeating an edit would change nothing, so each call takes a new specimen or name.
    counter = itertools.count(1)

    def select_next_specimen() -> int:
        index = next(counter) % len(targets)
        workspace.select(specimen=workspace.ids[index])
        return index

    def move_landmark(edit: Callable[..., None]) -> None:
        index = select_next_specimen()
        edit(workspace.ids[index], EDITED_LANDMARK, targets[index])

    def mark_specimen(edit: Callable[..., None], *arguments: int) -> None:
        edit(workspace.ids[select_next_specimen()], *arguments)

    def pin_with_tab(tab: TabName) -> None:
        workbench.show(tab)
        move_landmark(workspace.pin)

    def undo_and_redo() -> None:
        workspace.undo()
        workspace.redo()

    def export_file(tab: TabName | None, suffix: str) -> None:
        panel = workbench if tab is None else workbench.show(tab)
        panel.export(directory / f"{next(counter)}{suffix}")

    return {
        "Open the Workbench": lambda: cleanup.callback(pdmwidgets.Workbench(study).close),
        "Next specimen": partial(workspace.step, 1),
        **{f"Select and pin, {tab} visible": partial(pin_with_tab, tab) for tab in TAB_NAMES},
        "Return to Modes": partial(workbench.show, "Modes"),
        "Re-seat": partial(move_landmark, workspace.reseat),
        "Undo and redo": undo_and_redo,
        "Drag the model's shape": lambda: workspace.hold(
            30, workspace.shape()["points"].values[0, 31]
        ),
        "Name a landmark": lambda: workspace.name_landmark(f"tip {next(counter)}", [0.1, 0.1]),
        "Take a snapshot": lambda: workspace.snapshot(f"snapshot {next(counter)}"),
        "Exclude": partial(mark_specimen, workspace.set_excluded),
        "Export a figure": partial(export_file, "Scores", ".png"),
        "Export a GIF": partial(export_file, "Modes", ".gif"),
        "Export the report": partial(export_file, None, ".html"),
        "Mark an arc unobserved": partial(mark_specimen, workspace.set_unobserved, 10, 20),
    }
