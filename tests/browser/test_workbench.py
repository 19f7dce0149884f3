import re
import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests.browser.notebook import Notebook

BUILD_CODE = "import engine, pdmwidgets\nstudy = engine.build(engine.datasets.hands(8), 32)\n"
WORKBENCH_CODE = BUILD_CODE + "bench = pdmwidgets.Workbench(study)\nbench"
HAS_PIN_COUNT = "data('pinned').x.length === {}"


def drag_pin(notebook, landmark=9, pin_count=1, view_index=0):
    chart = notebook.get_chart("editor", view_index)
    points = chart.get_points("landmarks")
    chart.drag(points[landmark], points[landmark + 1])
    chart.wait_until(HAS_PIN_COUNT.format(pin_count))


def test_edit_updates_the_visible_tab_and_a_hidden_tab_when_shown(lab):
    lab.run_cell(WORKBENCH_CODE)
    lab.click("Scores")
    scores = lab.get_chart("scores").get_points("targets")
    lab.click("Modes")
    mean = lab.get_chart("modes").get_column("mean", "x")[9]
    drag_pin(lab)
    lab.get_chart("modes").wait_until(f"data('mean').x[9] !== {mean}")
    lab.click("Scores")
    chart = lab.get_chart("scores")
    chart.wait_until(f"data('targets').x[0] !== {scores[0][0]}")
    chart.tap(chart.get_points("targets")[3])
    lab.get_chart("editor").wait_until("view.model.tags[0].view_key.endsWith('4')")


def test_views_of_one_workspace_stay_synchronised(lab):
    lab.run_cell(WORKBENCH_CODE)
    lab.run_cell("display(pdmwidgets.LandmarkEditor(bench.workspace), bench)", index=1)
    drag_pin(lab, view_index=2)
    drag_pin(lab, landmark=20, pin_count=2, view_index=1)
    for view_index in range(3):
        lab.get_chart("editor", view_index).wait_until(HAS_PIN_COUNT.format(2))


def test_edits_persist_through_reload_rerun_and_restart(lab):
    lab.run_cell(BUILD_CODE + "bench = pdmwidgets.Workbench(study, path='kept.nc')\nbench")
    drag_pin(lab)
    lab.run_command("docmanager:save")
    lab.page.reload()
    lab.wait_for_kernel()
    drag_pin(lab, landmark=20, pin_count=2)
    lab.run_cell()
    lab.wait_for_text("Carrying on from the work saved in kept.nc")
    drag_pin(lab, landmark=26, pin_count=3)
    lab.wait_until("bench.bar.status.value == 'Saved in kept.nc'")
    lab.wait_for_text("Saved in kept.nc")
    assert not (lab.server.directory / "kept.nc.edits").exists()
    static_image = lab.page.locator(".pdm-static-image")
    assert static_image.is_hidden()
    lab.run_command("docmanager:save")
    lab.restart_kernel()
    lab.page.reload()
    static_image.wait_for()
    lab.wait_for_kernel()
    lab.run_cell()
    lab.get_chart("editor").wait_until(HAS_PIN_COUNT.format(3))
    lab.click("Start again")
    lab.get_chart("editor").wait_until(HAS_PIN_COUNT.format(0))
    lab.wait_for_text("That version is kept as kept.replaced-1.nc")
    lab.click("Undo")
    lab.get_chart("editor").wait_until(HAS_PIN_COUNT.format(3))
    lab.wait_for_text("Saved in kept.nc")
    (lab.server.directory / "kept.nc").rename(lab.server.directory / "final.nc")
    lab.wait_for_text("kept.nc was moved or deleted")
    # JupyterLab reports an error for each saved widget whose kernel is gone.
    lab.errors.clear()


def test_unsaved_edits_are_restored_and_save_asks_before_overwriting(lab):
    lab.run_cell(WORKBENCH_CODE)
    drag_pin(lab)
    lab.run_cell()
    lab.click("Restore")
    lab.get_chart("editor").wait_until(HAS_PIN_COUNT.format(1))
    (lab.server.directory / "study.nc").write_text("something else")
    lab.click("Save…")
    lab.click("Save")
    lab.wait_for_text("Choose another name")
    assert (lab.server.directory / "study.nc").read_text() == "something else"
    lab.click("Replace it")
    lab.wait_for_text("Saved in study.nc")
    assert lab.get_value("engine.summary(engine.load('study.nc'))['pins']") == 1


def test_export_menu_downloads_files_and_the_report_animates_offline(lab, browser, tmp_path):
    lab.run_cell(WORKBENCH_CODE)
    assert lab.download("Study (netCDF)").startswith(b"\x89HDF")
    assert lab.download("This mode in motion (GIF)").startswith(b"GIF8")
    assert b"<svg" in lab.download("Figure (SVG)")
    (tmp_path / "report.html").write_bytes(lab.download("Report (HTML)"))
    report = Notebook(browser)
    report.page.goto((tmp_path / "report.html").as_uri())
    chart = report.get_chart("modes")
    initial_x = chart.get_column("shape", "x")[0]
    report.click("Play")
    chart.wait_until(f"data('shape').x[0] !== {initial_x}")
    assert len(report.get_chart("gallery").get_points("targets")) == 8
    assert (report.errors, report.external_urls) == ([], [])
    report.page.close()


def test_empty_workbench_accepts_a_large_zip_of_masks(lab, tmp_path):
    (tmp_path / "masks").mkdir()
    for index in range(5):
        mask = Image.new("L", (100, 100))
        ImageDraw.Draw(mask).polygon([(10, 10), (90, 20 + 5 * index), (30, 90)], 255)
        mask.save(tmp_path / "masks" / f"{index}.png")
    (tmp_path / "masks" / "other.bin").write_bytes(np.random.default_rng(0).bytes(11 * 2**20))
    archive = shutil.make_archive(tmp_path / "masks", "zip", tmp_path / "masks")
    lab.run_cell("bench = pdmwidgets.Workbench()\nbench")
    lab.page.get_by_label("Or a path").fill("nowhere")
    lab.click("Read")
    assert "nowhere" in lab.page.locator(".pdm-error").inner_text()
    lab.page.locator(".pdm-drop input").set_input_files(archive)
    lab.wait_for_text("5 specimens")
    lab.get_chart("preview").wait_until("data('names').text.length === 5")
    lab.click("Build")
    drag_pin(lab, landmark=40)
    lab.wait_for_text("Unsaved edits")


@pytest.mark.parametrize(("app", "package"), [("notebooks", "notebook"), ("voila/render", "voila")])
def test_workbench_in_notebook_and_voila_draws_and_pins(new_page, app, package):
    pytest.importorskip(package, reason=f"{package} is not installed")
    new_page.open(WORKBENCH_CODE, app=app)
    if package == "notebook":
        new_page.run_cell()
    mean = new_page.get_chart("modes").get_column("mean", "x")[9]
    drag_pin(new_page)
    new_page.get_chart("modes").wait_until(f"data('mean').x[9] !== {mean}")
    if package == "voila":
        # Voilà's own page requests these, which are blocked.
        new_page.external_urls = [
            url
            for url in new_page.external_urls
            if not re.search("(?i)awesome|mathjax|require", url)
        ]
