import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import pages, runner
from benchmarks.topic import Topic, UnavailableError

PAGE = """Before
<!-- begin environment -->
<!-- end environment -->
Between
<!-- begin result -->
| old |
<!-- end result -->
After
"""


def measure_result(settings):
    yield {"Value": r"\1", "Real": settings.use_real_data}


def measure_unavailable(settings):
    raise UnavailableError("no browser")


@pytest.fixture
def topics(monkeypatch, tmp_path):
    """Replace the topics with two stubs, which run in this process and have pages in tmp_path."""
    stubs = {name: Topic({"result": measure_result}) for name in ("first", "second_topic")}
    monkeypatch.setattr(runner, "list_topics", lambda: list(stubs))
    monkeypatch.setattr(runner, "load_topic", stubs.get)
    monkeypatch.setattr(runner, "call_in_new_process", lambda function, **environment: function())
    monkeypatch.setattr(runner, "DATA_DIRECTORY", tmp_path)
    monkeypatch.setattr(pages, "PAGE_DIRECTORY", tmp_path)
    for name in stubs:
        pages.get_page_path(name).write_text(PAGE)
    return stubs


@pytest.mark.parametrize("name", runner.list_topics())
def test_check_blocks_on_each_page_finds_every_table(name):
    pages.check_blocks(pages.get_page_path(name), runner.load_topic(name).tables)


def test_run_command_with_write_replaces_only_blocks_and_is_idempotent(topics, tmp_path):
    expected = (
        f"Before\n<!-- begin environment -->\n\n{pages.describe_environment()}\n\n"
        "<!-- end environment -->\nBetween\n<!-- begin result -->\n\n"
        "| Value | Real |\n| ----- | ---: |\n| \\1    |  yes |\n\n<!-- end result -->\nAfter\n"
    )
    for _ in range(2):
        assert runner.run_command(["--write", "second_topic"]) == 0
        assert (tmp_path / "second-topic.md").read_text() == expected
    assert (tmp_path / "first.md").read_text() == PAGE


def test_run_command_with_failing_topic_keeps_its_page_and_writes_next(topics, tmp_path, capsys):
    topics["first"] = Topic({"result": measure_unavailable})
    assert runner.run_command(["all", "--write"]) == 1
    assert "Failed topics: first." in capsys.readouterr().err
    assert (tmp_path / "first.md").read_text() == PAGE
    assert "| Value |" in (tmp_path / "second-topic.md").read_text()


def test_run_command_without_write_skips_unavailable_table_and_keeps_page(topics, tmp_path, capsys):
    tables = {"browser": measure_unavailable, "result": measure_result}
    topics["first"] = Topic(tables, real_data_paths=("missing.json",))
    assert runner.run_command(["first"]) == 0
    output = capsys.readouterr().out
    assert "Using generated data" in output
    assert "Skipped: no browser" in output
    assert "|   no |" in output
    assert (tmp_path / "first.md").read_text() == PAGE


@pytest.mark.parametrize(
    ("arguments", "topic", "message"),
    [
        (["third"], Topic({}), "got 'third'"),
        (["--write", "--quick", "all"], Topic({}), "not allowed with"),
        (["--write", "all"], Topic({}, real_data_paths=("missing.json",)), "lacks missing.json"),
        (["--write", "all"], Topic({"other": measure_result}), "must have the blocks"),
    ],
)
def test_run_command_with_invalid_request_exits_before_measuring(
    arguments, topic, message, topics, capsys
):
    topics["second_topic"] = topic
    with pytest.raises(SystemExit):
        runner.run_command(arguments)
    output = capsys.readouterr()
    assert message in output.err
    assert output.out == ""


def test_command_line_without_real_data_runs_quick_topic(tmp_path):
    output = subprocess.check_output(
        [sys.executable, "-m", "benchmarks", "--quick", "structure"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PDMWIDGETS_DATA": str(tmp_path / "missing")},
        text=True,
    )
    assert "Using generated data" in output
    assert "| generated capillaries |" in output
