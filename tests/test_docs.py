"""Each page's Python runs top to bottom in an empty folder, and its links lead somewhere."""

import warnings

import matplotlib.pyplot as plt
import pytest

import engine
from tests.tutorials.course import ROOT, extract_python_blocks, find_broken_links

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def read_page(page):
    return page.read_text(encoding="utf-8")


def get_page_name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_python_blocks(read_page(page))], ids=get_page_name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    names = {"__name__": "__main__"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", engine.InputWarning)
        for block in extract_python_blocks(read_page(page)):
            exec(compile(block, page, "exec"), names)
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=get_page_name)
def test_the_links_lead_somewhere(page):
    assert find_broken_links(read_page(page), page.parent) == []


def test_blocks_are_found_and_keep_their_line_numbers():
    page = "Text\n```sh\nls\n```\n- Item\n  ```python\n  x = 1\n  ```\n```python\ny = 2\n```\n"
    assert extract_python_blocks(page) == ["\n" * 6 + "x = 1\n", "\n" * 9 + "y = 2\n"]
