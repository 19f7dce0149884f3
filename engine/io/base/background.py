"""One thread that writes files in the background, and the means to wait for it."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

Content = bytes | bytearray | memoryview

#: Seconds from scheduling a write to starting it, so that a burst of edits is written once.
START_DELAY = 0.15
#: Seconds for which one write may pause, in total, while foreground work needs the interpreter.
MAX_PAUSE = 1.5
#: Bytes that a background write copies between two chances to pause.
SLICE_BYTES = 2**23


class _WriteQueue:
    """The latest job for each key. A job handles its own errors."""

    def __init__(self) -> None:
        self.jobs: dict[Hashable, Callable[[], None]] = {}
        self.changed = threading.Condition()
        #: Held while a job runs, in whichever thread.
        self.running = threading.RLock()
        self.thread: threading.Thread | None = None
        self.foreground_count = 0
        self.waiter_count = 0
        self.remaining_pause = 0.0

    def run_jobs(self) -> None:
        """Run the jobs that are scheduled now."""
        with self.running:
            with self.changed:
                keys = list(self.jobs)
            for key in keys:
                with self.changed:
                    job = self.jobs.pop(key, None)
                if job is None:
                    continue
                self.remaining_pause = MAX_PAUSE
                try:
                    job()
                except KeyboardInterrupt:
                    with self.changed:
                        self.add_job(key, self.jobs.get(key, job))
                    raise

    def serve(self) -> None:
        """Run jobs until none is left."""
        while True:
            time.sleep(START_DELAY)
            self.run_jobs()
            with self.changed:
                if not self.jobs:
                    self.thread = None
                    return

    def add_job(self, key: Hashable, job: Callable[[], None]) -> None:
        """Schedule `job`, and start the thread if need be."""
        with self.changed:
            self.jobs[key] = job
            if self.thread is None:
                # The interpreter waits for a thread that is not a daemon. An `atexit` handler
                # would run too late, after the one in which h5py shuts down.
                self.thread = threading.Thread(target=self.serve, name="autosave", daemon=False)
                self.thread.start()


_queue = _WriteQueue()


def schedule_write(key: Hashable, job: Callable[[], None]) -> None:
    """Run `job` in the background, in place of any job for `key` that has not started."""
    _queue.add_job(key, job)


def wait_for_writes() -> None:
    """Return once every edit that this process has made is in its study file, or has failed.

    Call this before copying a file straight after an edit. `load`, `save` and exports call it.

    Examples
    --------
    >>> engine.wait_for_writes()
    """
    with _count_thread("waiter_count"):
        _queue.run_jobs()


@contextmanager
def pause_writes() -> Iterator[None]:
    """Give this block priority over background writes, which compete for the interpreter lock.

    Examples
    --------
    >>> with engine.pause_writes():
    ...     model = engine.fit_pdm(engine.datasets.kites(8))
    """
    with _count_thread("foreground_count"):
        yield


def iterate_slices(content: Content) -> Iterator[memoryview]:
    """Yield `content` in slices. A background write pauses before each for foreground work."""
    view = memoryview(content).cast("B")
    for start in range(0, len(view), SLICE_BYTES):
        yield_to_foreground()
        yield view[start : start + SLICE_BYTES]


def yield_to_foreground() -> None:
    """In a background write, wait for the `pause_writes` blocks, up to `MAX_PAUSE` in total."""
    if threading.current_thread() is not _queue.thread:
        return
    start_time = time.monotonic()
    with _queue.changed:
        _queue.changed.wait_for(
            lambda: _queue.waiter_count or not _queue.foreground_count, _queue.remaining_pause
        )
    _queue.remaining_pause -= time.monotonic() - start_time


@contextmanager
def _count_thread(counter: str) -> Iterator[None]:
    def add_to_counter(step: int) -> None:
        with queue.changed:
            setattr(queue, counter, getattr(queue, counter) + step)
            queue.changed.notify_all()

    queue = _queue
    add_to_counter(1)
    try:
        yield
    finally:
        add_to_counter(-1)


def _reset_queue() -> None:
    """Give a forked child a queue of its own, since the parent's thread may hold the locks."""
    global _queue
    _queue = _WriteQueue()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_queue)
