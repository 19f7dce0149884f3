import asyncio
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import engine
import pdmwidgets
from pdmwidgets.panels.workbench import Workbench
from tests.support.panels import add_pin

pytestmark = pytest.mark.usefixtures("pickle_codec")


@pytest.fixture
def rebuild_event(monkeypatch):
    """An event that blocks every rebuild until it is set."""
    event = threading.Event()
    rebuild = engine.rebuild

    def wait_and_rebuild(study, **options):
        assert event.wait(timeout=30)
        return rebuild(study, **options)

    monkeypatch.setattr(engine, "rebuild", wait_and_rebuild)
    return event


def run_during_rebuild(workspace, rebuild_event, action):
    """Click Rebuild in an event loop, as in a kernel, and call `action(bar)` meanwhile."""
    bar = pdmwidgets.LandmarkEditor(workspace).bar

    async def run_session():
        bar.options.n_landmarks.value = 32
        bar.rebuild.click()
        await asyncio.sleep(0.01)
        assert bar.messages.busy
        action(bar)
        rebuild_event.set()
        while bar.messages.busy:
            await asyncio.sleep(0.01)

    # In another thread, since a browser test may have left an event loop running in this one.
    with ThreadPoolExecutor(1) as pool:
        pool.submit(asyncio.run, run_session()).result()
    return bar


def test_cancel_task_during_rebuild_leaves_the_study_unchanged(workspace, hands, rebuild_event):
    bar = run_during_rebuild(workspace, rebuild_event, lambda bar: bar.messages.cancel_task())
    assert workspace.study is hands
    assert "Cancelled" in bar.messages.text


def test_rebuild_with_concurrent_edit_includes_the_edit(workspace, rebuild_event):
    run_during_rebuild(workspace, rebuild_event, lambda _: add_pin(workspace))
    summary = engine.summary(workspace.study)
    assert (summary["landmarks"], summary["pins"]) == (32, 1)


def test_capture_errors_in_another_thread_ignores_warnings_of_this_thread(hands):
    messages = Workbench(hands).messages
    barrier = threading.Barrier(2, timeout=20)

    def capture_until_released():
        with messages.capture_errors():
            barrier.wait()
            barrier.wait()

    Path("a.txt").write_text("old")
    with warnings.catch_warnings(record=True) as caught, ThreadPoolExecutor(1) as pool:
        warnings.simplefilter("always")
        future = pool.submit(capture_until_released)
        barrier.wait()
        engine.write_file("a.txt", b"new", "text")
        barrier.wait()
        future.result()
    assert [warning.category for warning in caught] == [engine.InputWarning]
    assert messages.text == ""
