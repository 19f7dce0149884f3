"""Recovery copies, which store the edits that are in no file of the user's."""

import gc
import glob
import os
import uuid
from contextlib import suppress
from pathlib import Path

import xarray as xr
from filelock import BaseFileLock, FileLock, Timeout

import engine


def get_recovery_directory() -> Path:
    """Return `PDMWIDGETS_RECOVERY`, or else a directory in the user's home."""
    return Path(os.environ.get("PDMWIDGETS_RECOVERY") or Path.home() / ".pdmwidgets" / "recovery")


class RecoveryCopies:
    """One workspace's recovery copy, and those that other workspaces made of the same study.

    A workspace holds a lock on its copy for as long as it exists.
    """

    def __init__(self, study_id: str) -> None:
        prefix = Path(study_id).name
        name = f"{prefix}.{uuid.uuid4().hex[:8]}.nc"
        self._file = engine.StudyFile(get_recovery_directory() / name)
        self._pattern = f"{glob.escape(prefix)}.*.nc"
        self._lock = _make_lock(self._file.path)
        self._dismissed_paths = {self._file.path}
        #: The newest copy that another workspace made, and its modification time.
        self.candidate: Path | None = None
        self.candidate_time = 0.0
        self._find_candidate()

    def write_copy(self, study: xr.DataTree, backup: bool) -> None:
        """Update this workspace's copy. With `backup`, edits that `study` lacks get another."""
        self._file.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not Path(self._lock.lock_file).exists():
            self._lock.release(force=True)
            self._lock.acquire()
        self._file.record(study, backup=backup, merge=False)

    def delete_copy(self) -> None:
        """Delete this workspace's copy."""
        if self._lock.is_locked:
            self._lock.release(force=True)
            _delete_files(self._file.path)

    def dismiss_candidate(self, is_restored: bool = False) -> None:
        """Stop offering the candidate. Delete it unless an open workspace still needs it."""
        if self.candidate is None:
            return
        if is_restored or not _is_in_use(self.candidate):
            _delete_files(self.candidate)
        self._dismissed_paths.add(self.candidate)
        self._find_candidate()

    def _find_candidate(self) -> None:
        paths = set(self._file.path.parent.glob(self._pattern)) - self._dismissed_paths
        dated_paths = [(_get_modification_time(path), path) for path in paths]
        self.candidate_time, self.candidate = max(dated_paths, default=(0.0, None))


def _make_lock(path: Path) -> BaseFileLock:
    return FileLock(f"{path}.owner", timeout=0, thread_local=False)


def _is_in_use(path: Path) -> bool:
    gc.collect()  # A workspace that nothing refers to holds its lock until it is collected.
    try:
        with _make_lock(path):
            return False
    except Timeout:
        return True


def _list_files(path: Path) -> list[Path]:
    return list(path.parent.glob(f"{glob.escape(path.name)}*"))


def _get_modification_time(path: Path) -> float:
    with suppress(OSError):
        return max((file.stat().st_mtime for file in _list_files(path)), default=0.0)
    return 0.0


def _delete_files(path: Path) -> None:
    for file in _list_files(path):
        with suppress(OSError):
            file.unlink()
