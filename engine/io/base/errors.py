"""Errors in input files.

A reader's message starts with a verb ("has no points"), and `prefix_errors` adds the file name.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from engine.core import InputError

#: Errors that one message lists in full.
MAX_LISTED_ERRORS = 200


class UnsupportedFileError(InputError):
    """A file that holds no shapes. In a directory it is skipped."""


class UnsupportedFormatError(UnsupportedFileError):
    """A file in a format that is recognised, and has no reader."""


@contextmanager
def prefix_errors(prefix: str) -> Iterator[None]:
    """Put `prefix`, such as a file name, before the message of an `InputError`."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{prefix} {error}") from error.__cause__


@contextmanager
def translate_errors(format_name: str) -> Iterator[None]:
    """Convert whatever a library raises on a damaged file to an `InputError`.

    Put only library calls in the block: it would also hide a programming error.
    """
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = f"no {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise make_format_error(format_name, cause or type(error).__name__) from error


def make_format_error(format_name: str, cause: str) -> InputError:
    """Return the error for a file that is not valid in its format."""
    return InputError(f"cannot be read as {format_name} ({cause}). Export it again, or omit it.")


def make_empty_file_error() -> UnsupportedFileError:
    """Return the error for a file with no content."""
    return UnsupportedFileError("is empty. Export it again, or omit it.")


def raise_errors(errors: list[InputError]) -> None:
    """Raise one error that lists all `errors`, if there are any."""
    if len(errors) == 1:
        raise errors[0]
    if errors:
        raise InputError(f"{len(errors)} inputs cannot be read:\n{format_errors(errors)}")


def format_errors(errors: list[InputError]) -> str:
    """Return a line for each error."""
    lines = [f"- {error}" for error in errors[:MAX_LISTED_ERRORS]]
    if len(errors) > MAX_LISTED_ERRORS:
        lines.append(f"and {len(errors) - MAX_LISTED_ERRORS} more.")
    return "\n".join(lines)
