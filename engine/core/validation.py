"""Checks on the arguments that users pass."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from engine.core.errors import InputError, format_names
from engine.core.limits import MAX_COORDINATE


def check_count(name: str, value: object, max_count: int | None = None) -> int:
    """Return the `value` of the parameter `name`, if it is an integer from 1 to `max_count`."""
    if not isinstance(value, int | np.integer) or value < 1 or (max_count and value > max_count):
        bounds = f"from 1 to {max_count:,}" if max_count else "from 1"
        raise InputError(f"{name}={value!r} cannot be used. Give a whole number {bounds}.")
    return int(value)


def as_point(xy: object, name: str, dimension_count: int = 2) -> np.ndarray:
    """Return `xy` as one finite point. `name` says what it is the position of."""
    point = as_float_array(xy, f"The position of {name}")
    if point.shape != (dimension_count,) or not np.abs(point).max() <= MAX_COORDINATE:
        raise InputError(
            f"The position of {name} must be {dimension_count} finite coordinates; got {xy!r}."
        )
    return point


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Raise `InputError` unless the `value` of the parameter `name` is one of `choices`."""
    choices = list(choices)
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name}={value!r} is not known. Choose from {format_names(choices)}.")


def check_limit(count: int, limit: int, noun: str, hint: str) -> None:
    """Raise `InputError`, ending in `hint`, if the `count` of `noun` exceeds `limit`."""
    if count > limit:
        raise InputError(f"There are {count:,} {noun}, and the limit is {limit:,}. {hint}")


def count_rows(values: Any) -> int:
    """Count the points that the user gave, without reading them: 0 for what has no length."""
    try:
        return len(values)
    except TypeError:
        return 0


def as_float_array(values: Any, subject: str) -> np.ndarray:
    """Convert the user's coordinates to floats, with NaN for those that are masked."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("complex numbers")
        if isinstance(values, np.ma.MaskedArray):
            return np.ma.filled(values.astype(np.float64), np.nan)
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{subject} is not an array of real numbers with one shape ({error}). "
            "Give rows of x and y."
        ) from error
