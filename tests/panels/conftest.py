import pytest

import engine
import pdmwidgets
from tests.support.panels import use_pickle_codec


@pytest.fixture(autouse=True)
def recovery_path(tmp_path, monkeypatch):
    """Run each test in an empty directory, with a recovery directory of its own."""
    monkeypatch.setenv("PDMWIDGETS_RECOVERY", str(tmp_path / "recovery"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "recovery"


@pytest.fixture
def pickle_codec():
    with use_pickle_codec():
        yield


@pytest.fixture(scope="session")
def hands():
    return engine.build(engine.datasets.hands(12), 48)


@pytest.fixture(scope="session")
def capillaries():
    return engine.build(engine.datasets.capillaries(14), 40)


@pytest.fixture
def workspace(hands):
    return pdmwidgets.Workspace(hands)
