"""Every public name has a numpydoc docstring that matches its signature."""

import inspect

import pytest
from numpydoc.validate import validate

from docs.generate_reference import REFERENCE_PATH, render_reference
from tests.support.public_api import list_public_names

PUBLIC_NAMES = list_public_names()
#: A docstring exists, has known sections in order, and describes every parameter and result.
CHECKS = {"GL06", "GL07", "GL08", "SS01", "PR01", "PR02", "PR03", "PR04", "PR07", "RT01", "RT03"}


# numpydoc reads every class attribute, including those that ipywidgets has deprecated.
@pytest.mark.filterwarnings("ignore:Widget.:DeprecationWarning")
@pytest.mark.parametrize("name", PUBLIC_NAMES)
def test_public_docstring_passes_numpydoc(name):
    errors = validate(name)["errors"]
    assert [message for code, message in errors if code in CHECKS] == []


@pytest.mark.parametrize("name", PUBLIC_NAMES)
def test_public_function_has_an_example_and_precise_types(name):
    value = PUBLIC_NAMES[name]
    if inspect.isfunction(value) and "." not in value.__qualname__:
        assert ">>>" in value.__doc__ or "ipython_extension" in name
    if inspect.isfunction(value):
        parameters = inspect.signature(value).parameters.values()
        assert [item.name for item in parameters if str(item.annotation).endswith("Any")] == []


def test_reference_page_matches_the_docstrings():
    is_current = REFERENCE_PATH.read_text(encoding="utf-8") == render_reference()
    assert is_current, "Run: python docs/generate_reference.py"
