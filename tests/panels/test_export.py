from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import engine
import pdmwidgets
from pdmwidgets.export.report import write_report
from pdmwidgets.panels.workbench import Workbench
from pdmwidgets.state.workspace import Workspace
from tests.support.panels import add_pin, load_excluded_ids


def test_export_writes_svg_and_png_and_rejects_other_suffixes(workspace):
    panel = pdmwidgets.ScorePlot(workspace)
    panel.export("scores.svg")
    panel.export("scores.PNG")
    assert ElementTree.parse("scores.svg").getroot().tag.endswith("svg")
    with Image.open("scores.PNG") as image:
        assert image.width > 2000
    with pytest.raises(engine.InputError, match="Scores \\(CSV\\)"):
        panel.export("scores.doc")


def test_export_gif_has_distinct_frames(capillaries):
    pdmwidgets.ModeAnimator(capillaries).export("mode.gif")
    with Image.open("mode.gif") as gif:
        first_frame = np.array(gif.convert("L"))
        gif.seek(gif.n_frames // 4)
        extreme_frame = np.array(gif.convert("L"))
    below_caption = slice(60, None)
    assert (extreme_frame != first_frame)[below_caption].mean() > 0.005


def test_export_shape_matches_reconstruct(workspace):
    workspace.deform([2, -1])
    pdmwidgets.ModeAnimator(workspace).export("shape.csv")
    scores = [2, -1] * np.sqrt(workspace.model["variance"].values[:2])
    expected = engine.reconstruct(workspace.model, scores)["points"]
    np.testing.assert_allclose(engine.read_landmarks("shape.csv")["points"], expected)


def test_export_tables_match_the_model(workspace):
    pdmwidgets.VarianceTable(workspace).export("variance.csv")
    table = pd.read_csv("variance.csv").query("source == 'refined'")
    np.testing.assert_allclose(table["variance"], workspace.model["spectrum"])
    pdmwidgets.GroupComparison(workspace).export("means.csv")
    assert pd.read_csv("means.csv").shape == (2 * 48, 4)


def test_export_study_includes_edits(workspace):
    add_pin(workspace)
    pdmwidgets.Workbench(workspace).export("copy.nc")
    assert engine.summary(engine.load("copy.nc"))["pins"] == 1


@pytest.mark.usefixtures("pickle_codec")
def test_export_escapes_specimen_ids():
    names = ["=1+1", "</script><b>x", "$\\frac{$", "名", "e"]
    outlines = engine.datasets.hands(5).assign_coords(specimen=names, group=("specimen", names))
    workspace = pdmwidgets.Workspace(outlines)
    workspace.set_excluded(names[1])
    gallery = pdmwidgets.Gallery(workspace)
    gallery.export("gallery.svg")
    gallery.export("ranking.csv")
    pdmwidgets.write_report(workspace, "report.html")
    ElementTree.parse("gallery.svg")
    assert "'=1+1" in Path("ranking.csv").read_text(encoding="utf-8")
    assert "<b>x" not in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.usefixtures("pickle_codec")
def test_export_over_another_study_keeps_a_backup(hands, capillaries):
    Workspace(hands, "study.nc").set_excluded("hand_01")
    bench = Workbench(capillaries)
    bench.export("study.nc")
    assert load_excluded_ids("study.replaced-1.nc") == ["hand_01"]
    for write in (
        lambda path: write_report(hands, path),
        lambda path: bench.editor.export(path, "Figure (PNG)"),
    ):
        with pytest.raises(engine.InputError, match=r"suffix \.nc"):
            write("study.nc")
