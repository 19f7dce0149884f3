"""Mutual exclusion for the methods of an object."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


def with_lock(method: Method) -> Method:
    """Decorate `method` so that it runs while holding its object's `lock`."""

    @wraps(method)
    def call_with_lock(self: Any, *arguments: Any, **options: Any) -> Any:
        with self.lock:
            return method(self, *arguments, **options)

    return cast(Method, call_with_lock)
