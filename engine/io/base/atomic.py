"""Replacing a file so that a failure leaves the old one whole."""

import errno
import glob
import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from engine.core import InputError
from engine.io.base.background import Content, iterate_slices, yield_to_foreground

#: Device, inode, size and modification time: these change whenever a file does.
FileSignature = tuple[int, int, int, int]

#: Seconds between attempts to replace a file. On Windows, a virus scanner or a sync client that
#: has the target open makes `os.replace` raise `PermissionError` for a moment.
RETRY_DELAYS = (0.02, 0.05, 0.1, 0.2, 0.4)
#: Seconds after which a temporary file is taken to belong to a process that was killed.
ORPHAN_AGE = 3600
#: Characters of the target's name in a temporary file's name, which has a length limit.
MAX_PREFIX_LENGTH = 48


def resolve_path(path: str | os.PathLike[str]) -> Path:
    """Return the absolute `path`, with `~` and symbolic links resolved."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be a file path; got a {type(path).__name__}.")
    return Path(os.path.realpath(Path(path).expanduser()))


def get_file_signature(path: str | Path) -> FileSignature | None:
    """Return the signature of the file at `path`, or None if it cannot be reached."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def get_hidden_sibling(target: Path, suffix: str) -> Path:
    """Return the path of a hidden file beside `target`, such as `.hands.nc.lock`."""
    return target.with_name(f".{target.name[:MAX_PREFIX_LENGTH]}{suffix}")


def check_writable(target: Path) -> None:
    """Raise `InputError` unless a regular file can be written at `target`."""
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {target}: the directory does not exist. Create it first.")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {target}: it is a directory or a device. Give a file path.")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"Cannot write {target}: the file is read-only. Choose another name.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {target}: the directory is read-only. Choose another.")


@contextmanager
def explain_write_errors(target: Path) -> Iterator[None]:
    """Add `target` and a remedy to the message of an `OSError`."""
    try:
        yield
    except OSError as error:
        if isinstance(error, PermissionError):
            hint = "Close any program that has it open, check its permissions"
        elif error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            hint = "Free some disk space"
        else:
            hint = "Try again"
        raise OSError(
            error.errno,
            f"Cannot save {target}: {error.strerror or error}. What was saved there before is "
            f"whole. {hint}, or save somewhere else",
        ) from error


@contextmanager
def stage_file(
    target: Path, chunks: Iterable[Content], *, like: Path | None = None, sync: bool = True
) -> Iterator[Path]:
    """Write `chunks` to a hidden file beside `target`, for `commit_file`. Remove it afterwards.

    It has the permissions of `like`, or else of `target`. With `sync`, it survives a power cut.
    """
    staged_path = get_hidden_sibling(target, f".{secrets.token_hex(6)}.tmp")
    try:
        with staged_path.open("xb") as file:
            with suppress(OSError):  # The target is new, or its file system has no permissions.
                shutil.copymode(like or target, staged_path)
            for chunk in chunks:
                file.writelines(iterate_slices(chunk))
            file.flush()
            if sync:
                yield_to_foreground()
                os.fsync(file.fileno())
        yield staged_path
    finally:
        staged_path.unlink(missing_ok=True)


def commit_file(staged_path: Path, target: Path) -> None:
    """Move `staged_path` onto `target` in one step."""
    for delay in RETRY_DELAYS:
        with suppress(PermissionError):
            return os.replace(staged_path, target)
        time.sleep(delay)
    os.replace(staged_path, target)


@contextmanager
def defer_deallocation(target: Path) -> Iterator[None]:
    """Keep `target` open, so that replacing it does not wait for its blocks to be freed."""
    # Windows cannot replace a file that is open.
    with target.open("rb") if os.name == "posix" and target.exists() else nullcontext():
        yield


def sync_directory(directory: Path) -> None:
    """Make a `commit_file` in `directory` survive a power cut."""
    with suppress(OSError):  # Windows and some network drives cannot flush a directory.
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def remove_orphans(target: Path) -> None:
    """Delete the staged files that killed processes left beside `target`."""
    prefix = glob.escape(get_hidden_sibling(target, ".").name)
    for staged_path in target.parent.glob(f"{prefix}*.tmp"):
        with suppress(OSError):
            if time.time() - staged_path.stat().st_mtime > ORPHAN_AGE:
                staged_path.unlink()
