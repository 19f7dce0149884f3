"""Numbered backups of a file that is about to be replaced: `hands.replaced-1.nc`."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from engine.core import warn_input
from engine.io.base.atomic import commit_file, stage_file

#: Backups of one file. The first, which holds the original, is always among them.
MAX_BACKUP_COUNT = 10
COPY_BUFFER_BYTES = 2**24


@contextmanager
def keep_backup(target: Path, reason: str, sidecar_suffixes: Sequence[str] = ()) -> Iterator[Path]:
    """Copy `target` and its sidecar files before the block replaces them, then warn the user.

    `reason` continues a sentence that starts with the file's name. If the block raises
    `OSError`, the files were not replaced and the copies are removed.
    """
    backups = _list_backups(target, sidecar_suffixes)
    number = max(backups, default=0) + 1
    backup_path = target.with_name(f"{target.stem}.replaced-{number}{target.suffix}")
    copies = []
    try:
        for suffix in ("", *sidecar_suffixes):
            if (source := Path(f"{target}{suffix}")).exists():
                copies.append(Path(f"{backup_path}{suffix}"))
                _copy_file(source, copies[-1])
        yield backup_path
    except OSError:
        for copy in copies:
            copy.unlink(missing_ok=True)
        raise
    message = f"{target.name} {reason}. That version is kept as {copies[0].name}."
    if deleted_names := _prune_backups(backups):
        message += (
            f" Only the first and the latest {MAX_BACKUP_COUNT - 1} backups are kept, so "
            f"{', '.join(deleted_names)} was deleted. Rename a backup to keep it."
        )
    warn_input(message)


def _copy_file(source: Path, target: Path) -> None:
    with source.open("rb") as file:
        chunks = iter(partial(file.read, COPY_BUFFER_BYTES), b"")
        with stage_file(target, chunks, like=source) as staged_path:
            commit_file(staged_path, target)


def _list_backups(target: Path, sidecar_suffixes: Sequence[str]) -> dict[int, list[Path]]:
    """Return the files of each existing backup of `target`, by its number."""
    endings = "|".join(re.escape(target.suffix + suffix) for suffix in ("", *sidecar_suffixes))
    pattern = re.compile(rf"{re.escape(target.stem)}\.replaced-([0-9]+)({endings})", re.IGNORECASE)
    backups: dict[int, list[Path]] = {}
    for name in sorted(os.listdir(target.parent)):
        if match := pattern.fullmatch(name):
            backups.setdefault(int(match[1]), []).append(target.with_name(name))
    return backups


def _prune_backups(backups: dict[int, list[Path]]) -> list[str]:
    """Make room for one more backup, and return the names of those deleted."""
    # Ordering by modification time spares a backup that the user has since worked in.
    candidates = sorted(sorted(backups)[1:], key=lambda number: backups[number][0].stat().st_mtime)
    deleted_names = []
    for number in candidates[: max(len(backups) + 1 - MAX_BACKUP_COUNT, 0)]:
        with suppress(OSError):
            for path in backups[number]:
                path.unlink()
            deleted_names.append(backups[number][0].name)
    return deleted_names
