"""Fixtures for the tests and for the examples in docstrings."""

import numpy as np
import pytest

import engine


@pytest.fixture(scope="session", autouse=True)
def recovery_directory(tmp_path_factory):
    """Keep recovery copies out of the home directory of whoever runs the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PDMWIDGETS_RECOVERY", str(tmp_path_factory.mktemp("recovery")))
        yield


@pytest.fixture(autouse=True)
def prepare_doctest(request):
    """Run each docstring's examples in an empty directory, with the usual imports."""
    if isinstance(request.node, pytest.DoctestItem):
        import pdmwidgets

        request.node.dtest.globs.update(engine=engine, np=np, pdmwidgets=pdmwidgets)
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
