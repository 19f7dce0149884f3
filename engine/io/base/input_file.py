"""One input of a reader: a file, a member of an archive, or an array or table in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from engine.io.base.errors import UnsupportedFileError, translate_errors
from engine.io.base.file_names import get_suffix, strip_suffix
from engine.io.base.limits import MAX_FILE_BYTES, MAX_TEXT_BYTES, check_file_limit
from engine.io.base.options import ParsedOptions
from engine.io.base.text import decode_text, normalise_line_ends

_DOS_END_OF_FILE = "\x1a"


@dataclass(frozen=True)
class InputFile:
    """An input, whose content is loaded on demand."""

    #: The name in messages: the path below the directory that all inputs share.
    name: str
    #: The absolute path, in which an archive counts as a directory. Empty for data in memory.
    path: str = ""
    byte_count: int = 0
    load_bytes: Callable[[], bytes] = bytes
    #: The array, image or table, for data in memory.
    value: Any = None
    #: Whether the user named this file itself, so that it may not be skipped.
    is_explicit: bool = False
    #: The subdirectory that holds the file, where there are several.
    directory: str = ""

    @cached_property
    def suffix(self) -> str:
        """The suffix in lower case. Arrays in memory have ".npy", and tables ".csv"."""
        if self.value is not None:
            return ".csv" if hasattr(self.value, "columns") else ".npy"
        return get_suffix(self.name)

    @cached_property
    def stem(self) -> str:
        """The name with its directories, and without its suffix."""
        return self.name if self.value is not None else strip_suffix(self.name)

    @property
    def base_stem(self) -> str:
        """The name without its directories or suffix."""
        return self.stem.rpartition("/")[2]

    def read_bytes(self, max_byte_count: int = MAX_FILE_BYTES) -> bytes:
        """Return the content."""
        check_file_limit(self.byte_count, max_byte_count, "bytes", "Split it into smaller files.")
        with translate_errors("a file"):
            return self.load_bytes()

    def read_text(self, options: ParsedOptions, keep_line_ends: bool = False) -> str:
        """Return the content as text. By default, every line ends in a line feed."""
        options.mark_used("encoding")
        text = decode_text(self.read_bytes(MAX_TEXT_BYTES), options.encoding)
        text = text.removesuffix(_DOS_END_OF_FILE)
        if "\0" in text:
            raise UnsupportedFileError(
                'is binary, or UTF-16 with no byte-order mark. Pass encoding="utf-16-le" for that.'
            )
        return text if keep_line_ends else normalise_line_ends(text)
