"""Automatic saving: to the user's file if there is one, and otherwise to a recovery copy."""

import threading
from pathlib import Path

import xarray as xr

import engine
from pdmwidgets.state.recovery import RecoveryCopies


class Storage:
    """The file of one workspace's study, and whether that file is up to date."""

    def __init__(self, study: xr.DataTree) -> None:
        engine.wait_for_writes()
        self.recovery = RecoveryCopies(study.attrs["study_id"])
        self._file: engine.StudyFile | None = None
        self._initial_study = study
        self._study = study
        #: The error from the latest write to the file.
        self._file_error: Exception | None = None
        #: The error from the latest write to the recovery copy.
        self._recovery_error: Exception | None = None
        #: The study of that write.
        self._recovery_study: xr.DataTree | None = None
        self._lock = threading.RLock()

    @property
    def path(self) -> Path | None:
        """The user's file, if there is one."""
        return None if self._file is None else self._file.path

    @property
    def offer(self) -> Path | None:
        """The newest recovery copy of this study that another workspace made."""
        return self.recovery.candidate

    @property
    def unsaved(self) -> bool:
        """Whether the study has changes that are in no file of the user's."""
        if self._file is None:
            return self._study is not self._initial_study
        return bool(self.problem)

    @property
    def problem(self) -> str:
        """Why the study is not in its file or not in a recovery copy, or "" if it is."""
        sentences = []
        with self._lock:
            if self._file is not None:
                sentences.append(self._check_file(self._file))
            if self._recovery_error is not None:
                sentences.append(
                    f"No recovery copy could be kept: {_format_error(self._recovery_error)} "
                    "Save or export the study."
                )
        return " ".join(filter(None, sentences))

    def status(self) -> str:
        """Return a short text that says whether the edits are saved."""
        with self._lock:
            if self._file is None:
                return "Unsaved edits" if self.unsaved else "No unsaved edits"
            if self.unsaved:
                return "Unsaved edits"
            if self._file.get_status() == "saved":
                return f"Saved in {self._file.path.name}"
            return f"Saving to {self._file.path.name}…"

    def attach_file(self, file: engine.StudyFile, study: xr.DataTree) -> None:
        """Use `file` from now on, and update it to `study`."""
        with self._lock:
            self._file = file
            self._study = study
            self._file_error = None
            if file.get_status() == "pending":
                self.record_change(study)

    def save_study(self, study: xr.DataTree, path: engine.FilePath, overwrite: bool) -> None:
        """Write the whole study to `path`, and use that file from now on."""
        file = engine.StudyFile(path)
        with self._lock:
            if self._file is not None and self._file.path == file.path:
                file = self._file
            file.save(study, overwrite=overwrite)
            self.attach_file(file, study)
            self._delete_recovery_copy()

    def record_change(self, study: xr.DataTree, backup: bool = False) -> None:
        """Store a change. With `backup`, also keep stored edits that `study` lacks.

        A failure is reported by `problem`, and does not revert the change.
        """
        with self._lock:
            self._study = study
            self._file_error = None
            if self._file is not None:
                try:
                    self._file.record(study, backup=backup)
                except (OSError, engine.InputError) as error:
                    self._file_error = error
            needs_copy = self.unsaved if self._file is None else self._file_error is not None
            if needs_copy or (backup and self._recovery_study is not None):
                self._write_recovery_copy(backup)
            if self._file is None and not needs_copy and not (backup and self._recovery_error):
                self._delete_recovery_copy()

    def _check_file(self, file: engine.StudyFile) -> str:
        """Return why the study is not in `file`, and update the recovery copy to match."""
        status = file.get_status()
        name = file.path.name
        error = self._file_error or (file.error if status != "saved" else None)
        if error is not None:
            if self._recovery_study is not self._study:
                self._write_recovery_copy(backup=False)
            return f"Your edits are not in {name}. {_format_error(error)} Use Save."
        if status == "changed":
            cause = "changed elsewhere" if file.path.exists() else "moved or deleted"
            return f"{name} was {cause}, and no longer holds what you see here. Use Save."
        if status == "saved":
            self._delete_recovery_copy()
        return ""

    def _write_recovery_copy(self, backup: bool) -> None:
        self._recovery_study = self._study
        self._recovery_error = None
        try:
            self.recovery.write_copy(self._study, backup)
        except (OSError, engine.InputError) as error:
            self._recovery_error = error

    def _delete_recovery_copy(self) -> None:
        self._recovery_study = None
        self._recovery_error = None
        self.recovery.delete_copy()


def _format_error(error: Exception) -> str:
    """Return the cause of a failed write as a sentence."""
    if isinstance(error, engine.ConflictError):
        return error.cause
    message = str(getattr(error, "strerror", None) or error)
    return message.rstrip(".") + "."
