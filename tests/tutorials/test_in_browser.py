import shutil

import pytest

from tests.browser.conftest import browser, new_page, server  # noqa: F401
from tests.browser.notebook import Notebook
from tests.tutorials.course import APP, TUTORIALS


def open_notebook(page, route, path):
    shutil.copy(path, page.server.directory)
    page.page.goto(f"{page.server.url}/{route}/{path.name}?token={page.server.token}")


def test_first_tutorial_animates_its_model(new_page):  # noqa: F811
    open_notebook(new_page, "lab/tree", TUTORIALS[0])
    new_page.wait_for_kernel()
    new_page.run_command("notebook:run-all-cells")
    assert new_page.get_value("study['model'].sizes['specimen']") == 126

    new_page.page.locator(".jp-Notebook-cell").nth(3).scroll_into_view_if_needed()
    assert len(new_page.get_chart("editor").get_points("landmarks")) == 128
    modes = new_page.get_chart("modes")
    initial_x = modes.get_column("shape", "x")[9]
    new_page.click("Play")
    modes.wait_until(f"data('shape').x[9] !== {initial_x}")

    new_page.click("Scores")
    new_page.get_chart("scores")
    assert new_page.errors == []
    new_page.server.stop_kernels()


def test_app_in_voila_builds_a_model_and_shows_no_code(browser, server):  # noqa: F811
    pytest.importorskip("voila", reason="Voilà is not installed")
    app = Notebook(browser, server)
    open_notebook(app, "voila/render", APP)
    app.click("Try an example")
    app.get_chart("preview")
    app.click("Build")
    assert app.get_chart("modes").get_column("mean", "x")
    assert "import pdmwidgets" not in app.page.inner_text("body")
    app.page.close()
