"""The generated blocks of the pages in `docs/benchmarks`.

A block lies between the lines `<!-- begin NAME -->` and `<!-- end NAME -->`.
"""

import os
import platform
import re
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path

from engine.core.parallel import get_thread_count

PAGE_DIRECTORY = Path(__file__).resolve().parents[1] / "docs" / "benchmarks"
#: The block that states the hardware and the versions.
ENVIRONMENT_BLOCK = "environment"
#: Distributions whose versions every page states.
CORE_DISTRIBUTIONS = ("numpy", "scipy", "numba", "xarray")

_BLOCK_PATTERN = re.compile(r"<!-- begin ([\w-]+) -->\n.*?<!-- end \1 -->", re.DOTALL)


def get_page_path(topic_name: str) -> Path:
    """Return the path of a topic's page."""
    return PAGE_DIRECTORY / f"{topic_name.replace('_', '-')}.md"


def check_blocks(page_path: Path, table_names: Iterable[str]) -> None:
    """Raise ValueError unless the page has one block for each table, and the environment's."""
    expected = sorted({ENVIRONMENT_BLOCK, *table_names})
    actual = sorted(_BLOCK_PATTERN.findall(page_path.read_text(encoding="utf-8")))
    if actual != expected:
        raise ValueError(f"{page_path.name} must have the blocks {expected}; got {actual}.")


def write_blocks(page_path: Path, blocks: Mapping[str, str]) -> None:
    """Replace the content of every block of the page, and leave the other text as it is."""
    check_blocks(page_path, blocks)

    def format_block(match: re.Match[str]) -> str:
        name = match[1]
        return f"<!-- begin {name} -->\n\n{blocks[name]}\n\n<!-- end {name} -->"

    text = _BLOCK_PATTERN.sub(format_block, page_path.read_text(encoding="utf-8"))
    page_path.write_text(text, encoding="utf-8")


def describe_environment(distributions: Iterable[str] = ()) -> str:
    """Return a sentence on the hardware and the versions, with those of `distributions`."""
    versions = ", ".join(
        f"{name} {version(name)}" for name in (*CORE_DISTRIBUTIONS, *distributions)
    )
    return (
        f"Measured on {_read_processor_name()} (cores: {os.cpu_count()}, threads used: "
        f"{get_thread_count()}), {platform.system()}, Python {platform.python_version()}, "
        f"{versions}."
    )


def _read_processor_name() -> str:
    """Return the processor's model name, or its architecture if the system gives no name."""
    info_path = Path("/proc/cpuinfo")
    info = info_path.read_text() if info_path.exists() else ""
    match = re.search(r"^model name\s*: (.+)$", info, re.MULTILINE)
    return match[1] if match else platform.processor() or platform.machine()
