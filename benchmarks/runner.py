"""Run benchmark topics, print their tables, and optionally write them into docs/benchmarks."""

import argparse
import importlib
import pkgutil
import sys
import tempfile
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import engine
from benchmarks import pages, topics
from benchmarks.tables import format_table
from benchmarks.timing import call_in_new_process, measure_time
from benchmarks.topic import Settings, TableFunction, Topic, UnavailableError
from tests.support.real_data import DATA_DIRECTORY

DEFAULT_TOPIC = "correspondence"


def list_topics() -> list[str]:
    """Return the names of the modules in `benchmarks.topics`."""
    return sorted(module.name for module in pkgutil.iter_modules(topics.__path__))


def load_topic(name: str) -> Topic:
    """Import a topic's module, and return its declaration."""
    return importlib.import_module(f"{topics.__name__}.{name}").TOPIC


def find_missing_data(topic: Topic) -> list[str]:
    """Return those of the topic's real data paths that do not exist."""
    return [path for path in topic.real_data_paths if not (DATA_DIRECTORY / path).exists()]


def run_command(arguments: Sequence[str]) -> int:
    """Run the topics that the command line names, and return the exit status.

    A topic that fails leaves its page unchanged, and does not stop the others.
    """
    options = _parse_arguments(arguments)
    failed_topics = []
    for name in options.topics:
        run = partial(run_topic, name, quick=options.quick, write=options.write)
        try:
            # A process of its own keeps one topic's memory and threads out of the next one's
            # figures, and the temporary directory keeps recovery copies out of the user's home.
            with tempfile.TemporaryDirectory() as directory:
                isolated_run = partial(call_in_new_process, run, PDMWIDGETS_RECOVERY=directory)
                timing = measure_time(isolated_run, max_repeats=1)
        except Exception:
            traceback.print_exc()
            failed_topics.append(name)
        else:
            print(f"\nFinished {name} in {timing.seconds:.0f} s.\n", flush=True)
    if failed_topics:
        print(f"Failed topics: {', '.join(failed_topics)}.", file=sys.stderr)
    return 1 if failed_topics else 0


def run_topic(name: str, *, quick: bool = False, write: bool = False) -> None:
    """Print each table of a topic as it is measured. With `write`, then update the page."""
    topic = load_topic(name)
    missing_paths = find_missing_data(topic)
    settings = Settings(quick, use_real_data=not missing_paths)
    blocks = {pages.ENVIRONMENT_BLOCK: pages.describe_environment(topic.distributions)}
    print(f"# {name}\n\n{blocks[pages.ENVIRONMENT_BLOCK]}", flush=True)
    if missing_paths:
        print(f"Using generated data, since {DATA_DIRECTORY} lacks {missing_paths[0]}.")
    with _silence_engine(), tempfile.TemporaryDirectory() as scratch_directory:
        for table_name, measure_table in topic.tables.items():
            try:
                timing = measure_time(partial(_make_table, measure_table, settings), max_repeats=1)
            except UnavailableError as error:
                if write:
                    raise
                print(f"\n## {table_name}\n\nSkipped: {error}", flush=True)
                continue
            blocks[table_name] = timing.result
            heading = f"## {table_name} ({timing.seconds:.0f} s)"
            print(f"\n{heading}\n\n{blocks[table_name]}", flush=True)
        figure_directory = pages.PAGE_DIRECTORY if write else Path(scratch_directory)
        for file_name, draw_figure in topic.figures.items():
            draw_figure(settings, figure_directory / file_name)
    if write:
        pages.write_blocks(pages.get_page_path(name), blocks)


def _make_table(measure_table: TableFunction, settings: Settings) -> str:
    """Measure a table's rows, and return them as Markdown."""
    return format_table(measure_table(settings))


@contextmanager
def _silence_engine() -> Iterator[None]:
    """Hide progress bars, and the warnings about outliers that some inputs are meant to cause."""
    with (
        warnings.catch_warnings(action="ignore", category=engine.InputWarning),
        engine.report_progress(lambda stage, fraction_done: None),
    ):
        yield


def _parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    """Parse the command line, and reject a `--write` that would fail after the measurements."""
    topic_names = list_topics()
    parser = argparse.ArgumentParser(prog="python run.py benchmark", description=__doc__)
    parser.add_argument(
        "topics",
        nargs="*",
        default=[DEFAULT_TOPIC],
        metavar="topic",
        help=f"{', '.join(topic_names)} or all (default: {DEFAULT_TOPIC})",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="use tiny inputs, to check the code")
    mode.add_argument("--write", action="store_true", help="replace the tables in the pages")
    options = parser.parse_intermixed_args(arguments)
    for name in options.topics:
        if name not in (*topic_names, "all"):
            parser.error(f"topic must be one of {', '.join(topic_names)} or all; got {name!r}.")
    if "all" in options.topics:
        options.topics = topic_names
    if options.write:
        for name in options.topics:
            topic = load_topic(name)
            if missing_paths := find_missing_data(topic):
                parser.error(
                    f"--write {name} needs the real data, but {DATA_DIRECTORY} lacks "
                    f"{', '.join(missing_paths)}. Set PDMWIDGETS_DATA (docs/benchmarks/data.md)."
                )
            try:
                pages.check_blocks(pages.get_page_path(name), topic.tables)
            except (OSError, ValueError) as error:
                parser.error(str(error))
    return options
