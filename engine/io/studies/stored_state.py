"""What a study file and its journal hold now, and the lock under which that may change."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import xarray as xr

from engine.core import InputError
from engine.io.base.atomic import FileSignature, get_file_signature, get_hidden_sibling
from engine.io.studies.file_format import (
    NewerFormatError,
    Revision,
    decode_journal,
    decode_study_file,
    get_journal_path,
    read_journal_file,
    read_study_files,
)
from engine.study import StudyState

#: Seconds to wait for another process to release a study file, and between attempts.
LOCK_TIMEOUT = 60
LOCK_POLL_INTERVAL = 0.005


class StoredState(NamedTuple):
    """The state that `load` would return."""

    #: None if there is no readable study.
    state: StudyState | None
    #: The file's revision, then those of the edits that only its journal holds.
    revisions: list[str]
    #: Why some of the content cannot be used. It continues a sentence that names the file.
    problem: str = ""


#: The study files that this process has read or written, without their journals.
_cache: dict[Path, tuple[FileSignature | None, StudyState, Revision]] = {}


@contextmanager
def lock_study_file(path: Path) -> Iterator[None]:
    """Exclude other writers of `path`, on any computer that shares its directory."""
    from filelock import FileLock

    lock_path = get_hidden_sibling(path, ".lock")
    with FileLock(lock_path).acquire(LOCK_TIMEOUT, LOCK_POLL_INTERVAL):
        try:
            yield
        finally:
            # A waiter that has opened this inode sees that it is unlinked, and tries again.
            with suppress(OSError):
                lock_path.unlink()


def read_study(path: Path) -> tuple[xr.DataTree, StoredState]:
    """Return the study in the file at `path`, without its journal, and the state of the two."""
    signature = get_file_signature(path)
    content, journal_content = read_study_files(path)
    study, revision = decode_study_file(content, path)
    state = StudyState.from_study(study)
    _cache[path] = (signature, state, revision)
    return study, _apply_journal(path, state, revision, journal_content)


def inspect_study_file(path: Path) -> StoredState:
    """Return the state of the files at `path`, reading the study only if it has changed."""
    signature = get_file_signature(path)
    if signature is None or path.stat().st_size == 0:
        has_journal = get_journal_path(path).exists()
        return StoredState(None, [], "had left its .edits file behind" if has_journal else "")
    try:
        if path not in _cache or _cache[path][0] != signature:
            return read_study(path)[1]
        return _apply_journal(path, *_cache[path][1:], read_journal_file(path))
    except NewerFormatError:
        return StoredState(None, [], "has a newer format")
    except InputError:
        return StoredState(None, [], "could not be read as a study")


def cache_state(path: Path, state: StudyState, revision: Revision) -> None:
    """Record that the study file at `path` was just written with this `state`."""
    _cache[path] = (get_file_signature(path), state, revision)


def _apply_journal(
    path: Path, state: StudyState, revision: Revision, content: bytes | None
) -> StoredState:
    stored = StoredState(state, [revision.current])
    if content is None:
        return stored
    try:
        journal = decode_journal(content, get_journal_path(path))
    except NewerFormatError:
        raise
    except InputError:
        return stored._replace(problem="has a damaged .edits file")
    if revision.current in journal.revisions:
        first_index = journal.revisions.index(revision.current)
        return StoredState(state.with_edits(journal.edits), journal.revisions[first_index:])
    if revision.replaced == journal.revisions[-1]:
        return stored  # The writer was killed before it could remove the journal.
    return stored._replace(problem="has an .edits file that belongs to another study or build")
