"""A thread that polls each workspace's file, which other threads and processes change."""

import logging
import threading
import weakref
from collections.abc import Callable

import engine

POLL_INTERVAL_SECONDS = 0.25

_logger = logging.getLogger("pdmwidgets")
_callbacks: list[weakref.WeakMethod[Callable[[], None]]] = []
_lock = threading.Lock()
_threads: list[threading.Thread] = []


def start_polling(method: Callable[[], None]) -> None:
    """Call the bound `method` regularly, and at exit, for as long as its object exists."""
    with _lock:
        if (reference := weakref.WeakMethod(method)) not in _callbacks:
            _callbacks.append(reference)
        if not any(thread.is_alive() for thread in _threads):
            _threads[:] = [threading.Thread(target=_poll_until_exit, name="monitor", daemon=False)]
            _threads[0].start()


def _poll_until_exit() -> None:
    main_thread = threading.main_thread()
    while main_thread.is_alive():
        _poll_once()
        main_thread.join(POLL_INTERVAL_SECONDS)
    # Let each workspace write its recovery copy if the last background write fails.
    engine.wait_for_writes()
    _poll_once()


def _poll_once() -> None:
    with _lock:
        _callbacks[:] = [reference for reference in _callbacks if reference() is not None]
        references = list(_callbacks)
    for reference in references:
        try:
            if (method := reference()) is not None:
                method()
        except Exception:
            _logger.exception("Polling a study file failed")
