"""The paths of the tutorials, and parsers for their Markdown."""

import re
import textwrap
from pathlib import Path

import nbformat

ROOT = Path(__file__).resolve().parents[2]
TUTORIAL_DIRECTORY = ROOT / "tutorials"
TUTORIALS = sorted(TUTORIAL_DIRECTORY.glob("[0-9]*.ipynb"))
APP = TUTORIAL_DIRECTORY / "app.ipynb"
#: The only directory in which a tutorial may write.
OUTPUT_DIRECTORY = "tutorial-output"

_PYTHON_BLOCK = re.compile(r"^( *)```(?:python|py)\n(.*?)^\1```", re.DOTALL | re.MULTILINE)


def read_notebook(path):
    return nbformat.read(path, as_version=4)


def extract_python_blocks(markdown):
    """Return each fenced block of Python, after blank lines that keep its line numbers."""
    return [
        "\n" * markdown.count("\n", 0, block.start(2)) + textwrap.dedent(block[2])
        for block in _PYTHON_BLOCK.finditer(markdown)
    ]


def get_solutions(notebook):
    """Return the text of each collapsed solution."""
    return [cell.source for cell in notebook.cells if cell.source.startswith("<details>")]


def find_broken_links(markdown, directory):
    """Return the links to files, from a page in `directory`, whose targets do not exist."""
    prose = re.sub(r"```.*?```|`.*?`", "", markdown, flags=re.DOTALL)
    targets = re.findall(r"\]\(([^)#\s]+)[^)]*\)", prose)
    return [link for link in targets if ":" not in link and not (directory / link).exists()]
