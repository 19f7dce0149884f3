"""Errors and warnings about the user's input, and the formatting of their messages."""

from __future__ import annotations

import contextlib
import inspect
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path

#: A warning is attributed to the first caller whose file starts with none of these.
_INTERNAL_PATHS = (str(Path(__file__).parents[1]) + os.sep, contextlib.__file__)
_warning_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


class InputError(ValueError):
    """Input that cannot be used. The message names the file or specimen, and the cause."""


class InputWarning(UserWarning):
    """Something that was done to the input, or found in it, which the user should know."""


@contextlib.contextmanager
def report_warnings(listener: Callable[[str], None]) -> Iterator[None]:
    """Within this block, call `listener` in place of issuing an `InputWarning`.

    Unlike `warnings.catch_warnings`, this does not affect other threads or asyncio tasks.

    Parameters
    ----------
    listener : callable
        Called as ``listener(message)``.

    Examples
    --------
    >>> messages = []
    >>> arc = np.array([(x, x * (10 - x)) for x in np.linspace(0, 10, 50)])
    >>> with engine.report_warnings(messages.append):
    ...     outlines = engine.as_outlines([arc])
    >>> "open curve" in messages[0]
    True
    """
    token = _warning_listener.set(listener)
    try:
        yield
    finally:
        _warning_listener.reset(token)


def warn_input(message: str) -> None:
    """Give an `InputWarning`, attributed to the first caller outside the engine."""
    if (listener := _warning_listener.get()) is not None:
        listener(message)
        return
    stack_level = 1
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith(_INTERNAL_PATHS):
        stack_level += 1
        frame = frame.f_back
    warnings.warn(message, InputWarning, stacklevel=stack_level)


def format_names(names: Iterable[object], max_count: int = 10) -> str:
    """Quote `names` for a message, and count those past the first `max_count`."""
    quoted = [f"'{name}'" for name in names]
    remainder = f" and {len(quoted) - max_count} more" if len(quoted) > max_count else ""
    return ", ".join(quoted[:max_count]) + remainder


def format_count(count: int, noun: str) -> str:
    """Return a count with its noun, in the singular or the plural.

    Parameters
    ----------
    count : int
        The number.
    noun : str
        The singular of a noun whose plural ends in "s".

    Returns
    -------
    str
        The text, with thousands separated by commas.

    Examples
    --------
    >>> engine.format_count(1, "pin"), engine.format_count(1200, "pin")
    ('1 pin', '1,200 pins')
    """
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
