import base64
import io

import ipywidgets
import numpy as np
import pytest
from PIL import Image

import engine
import pdmwidgets
from tests.support.panels import add_pin, get_layer_points, open_all_panels
from tests.support.real_data import load_real_outlines

pytestmark = pytest.mark.usefixtures("pickle_codec")


def make_mixed_outlines():
    """An open curve, a closed one that is sometimes absent, and fixed landmarks, one missing."""
    rng = np.random.default_rng(0)
    t = np.linspace(0, 1, 30)[:, None]
    ring = np.hstack([np.cos(6 * t), 0.6 * np.sin(6 * t) + 0.2 * np.cos(12 * t)])
    shapes = [
        {
            "arch": np.hstack([4 * t - 2, 2 + rng.uniform(0.5, 1) * np.sin(3 * t)]),
            "ring": ring * rng.uniform(0.8, 1.2) if index % 3 else None,
            "fixed": [(-2, 0), (2, rng.normal(0, 0.1)), None if index == 0 else (0, -2)],
        }
        for index in range(8)
    ]
    return engine.as_outlines(shapes, kind={"arch": "open", "fixed": "points"}, y_axis="down")


DATA_FACTORIES = {
    "landmarks": lambda: engine.datasets.faces(8),
    "mixed": make_mixed_outlines,
    "identical": lambda: engine.as_outlines([[(0, 0), (2, 0), (2, 1), (0, 3)]] * 3),
    "real": lambda: load_real_outlines("trilobite_cephala").isel(specimen=slice(0, None, 12)),
}


@pytest.mark.parametrize(
    "name", ["landmarks", "mixed", "identical", pytest.param("real", marks=pytest.mark.realdata)]
)
def test_workbench_draws_every_panel_for_each_kind_of_study(name):
    bench = pdmwidgets.Workbench(engine.build(DATA_FACTORIES[name](), 40))
    bench.show("Modes").page.value = "Grid"
    for panel in open_all_panels(bench):
        assert panel.messages.error is None, (panel, panel.messages.text)
    assert np.isfinite(get_layer_points(bench.editor.chart, "landmarks")).any()
    assert np.isfinite(
        get_layer_points(bench.show("Tree").match.mismatch_chart, "cost")[:, 1]
    ).any()


def test_mimebundle_of_every_panel_has_a_static_image(workspace):
    bench = pdmwidgets.Workbench(workspace)
    for panel in (bench, *open_all_panels(bench)):
        bundle = panel._repr_mimebundle_()
        assert "application/vnd.jupyter.widget-view+json" in bundle
        pixels = np.array(Image.open(io.BytesIO(base64.b64decode(bundle["image/png"]))))[..., :3]
        assert (np.ptp(pixels, axis=2) > 60).sum() > 200, panel


def test_show_creates_tabs_lazily_and_applies_deferred_changes(workspace):
    bench = pdmwidgets.Workbench(workspace)
    assert list(bench.tabs.panels) == ["Modes"]
    scores = bench.show("Scores")
    before = get_layer_points(scores.scene.chart, "targets")
    bench.show("Modes")
    add_pin(workspace)
    np.testing.assert_array_equal(get_layer_points(scores.scene.chart, "targets"), before)
    bench.show("Scores")
    np.testing.assert_array_equal(
        get_layer_points(scores.scene.chart, "targets"), workspace.model["scores"][:, :2]
    )


def test_close_frees_every_widget(workspace):
    before = set(ipywidgets.widgets.widget._instances)
    pdmwidgets.ModeAnimator(workspace).close()
    assert set(ipywidgets.widgets.widget._instances) <= before
