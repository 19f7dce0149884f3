import pytest

from tests.browser.jupyter import launch_browser, run_server
from tests.browser.notebook import Notebook


@pytest.fixture(scope="package")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    with api.sync_playwright() as playwright:
        try:
            browser = launch_browser(playwright)
        except api.Error as error:
            pytest.skip(
                f"no browser: install Chromium or set PDMWIDGETS_BROWSER ({error.message[:80]})"
            )
        yield browser
        browser.close()


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory):
    pytest.importorskip("jupyterlab", reason="JupyterLab is not installed")
    with run_server(tmp_path_factory.mktemp("jupyter")) as server:
        yield server


@pytest.fixture(scope="package")
def shared_lab(browser, server):
    notebook = Notebook(browser, server).open("", "")
    yield notebook
    notebook.page.close()


@pytest.fixture
def lab(shared_lab):
    """One JupyterLab page and kernel for all the tests, cleared for each."""
    shared_lab.run_command("notebook:clear-all-cell-outputs")
    shared_lab.execute(
        "import os, tempfile, engine, pdmwidgets, ipywidgets, numpy as np\n"
        "ipywidgets.Widget.close_all()\n"
        "os.environ['PDMWIDGETS_RECOVERY'] = tempfile.mkdtemp(dir='.')"
    )
    shared_lab.errors.clear()
    yield shared_lab
    assert shared_lab.external_urls == []
    assert shared_lab.errors == []


@pytest.fixture
def new_page(browser, server):
    """A separate page, on which no notebook is open yet."""
    notebook = Notebook(browser, server)
    yield notebook
    notebook.page.close()
    assert notebook.external_urls == []
