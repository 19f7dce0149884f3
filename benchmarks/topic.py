"""What a benchmark topic declares, and the settings that it runs with."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from benchmarks.tables import Row

T = TypeVar("T")


class UnavailableError(RuntimeError):
    """A table cannot be measured on this machine, for the reason in the message."""


@dataclass(frozen=True)
class Settings:
    """The options of one topic's run. Hashable, so that tables can share cached results."""

    #: Use the smallest inputs that exercise the code. The figures are then meaningless.
    quick: bool = False
    #: Read the real data sets, and not `engine.datasets`.
    use_real_data: bool = False

    def select_size(self, full: T, quick: T) -> T:
        """Return `quick` in a quick run, and otherwise `full`."""
        return quick if self.quick else full


TableFunction = Callable[[Settings], Iterable[Row]]


@dataclass(frozen=True)
class Topic:
    """The measurements on one page of `docs/benchmarks`."""

    #: The function that measures each table, by the name in the page's markers.
    tables: Mapping[str, TableFunction]
    #: The function that draws each figure to a path, by its file name beside the page.
    figures: Mapping[str, Callable[[Settings, Path], None]] = field(default_factory=dict)
    #: Paths under `PDMWIDGETS_DATA`. Unless all exist, the topic runs on generated data.
    real_data_paths: tuple[str, ...] = ()
    #: Further distributions whose versions the page states.
    distributions: tuple[str, ...] = ()
