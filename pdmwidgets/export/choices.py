"""The choices of an Export menu, and writing one of them to a path."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

import engine


class Export(NamedTuple):
    """A file that a panel offers. Its content is made only when it is chosen."""

    file_name: str
    make_content: Callable[[], bytes]
    kind: Literal["study", "landmarks", "table", "figure", "report"]
    #: Writes the file, where that takes more than `engine.write_file` of the content.
    write_file: Callable[[engine.FilePath], object] | None = None


#: Exports by their label in the menu.
Exports = Mapping[str, Export]


def write_export(exports: Exports, path: engine.FilePath, label: str | None) -> None:
    """Write the export called `label`, or by default the first that has the suffix of `path`."""
    export = _find_export(exports, Path(path).suffix.lower(), label)
    if export.write_file is None:
        engine.write_file(path, export.make_content(), export.kind)
    else:
        export.write_file(path)


def _find_export(exports: Exports, suffix: str, label: str | None) -> Export:
    if label is not None:
        if label not in exports:
            raise engine.InputError(f"what must be one of {', '.join(exports)}; got {label!r}.")
        return exports[label]
    for export in exports.values():
        if Path(export.file_name).suffix == suffix:
            return export
    raise engine.InputError(
        f"No export has the suffix {suffix!r} of path. Choose from: {', '.join(exports)}."
    )
