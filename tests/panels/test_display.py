from types import SimpleNamespace

import pytest
from IPython.core.formatters import DisplayFormatter

import pdmwidgets
from pdmwidgets.display import render_summary_html


def test_ipython_extension_summarises_only_studies_and_models(hands):
    shell = SimpleNamespace(display_formatter=DisplayFormatter())
    pdmwidgets.load_ipython_extension(shell)

    def format_html(data):
        return shell.display_formatter.format(data)[0]["text/html"]

    for data in (hands, hands["model"], hands["model"].to_dataset()):
        assert "12 specimens · 48 landmarks" in format_html(data)
        assert "data:image/png" in format_html(data)
    for data in (hands["landmarks"], hands["model"].to_dataset().isel(mode=0)):
        assert "data:image/png" not in format_html(data)
    pdmwidgets.unload_ipython_extension(shell)
    assert "data:image/png" not in format_html(hands)


INCOMPLETE_DATA = {
    "no modes": lambda study: study["model"].to_dataset().isel(mode=slice(0)),
    "one coordinate": lambda study: study["model"].to_dataset().isel(space=[0]),
    "no mean": lambda study: study["model"].to_dataset().drop_vars("mean_shape"),
    "no attributes": lambda study: study["model"].to_dataset().drop_attrs(),
    "one specimen": lambda study: study.isel(specimen=slice(1)),
    "no edits": lambda study: study.drop_nodes("edits"),
}


@pytest.mark.parametrize("name", INCOMPLETE_DATA)
def test_render_summary_html_with_incomplete_data_returns_the_xarray_display(hands, name):
    html = render_summary_html(INCOMPLETE_DATA[name](hands))
    assert "xr-wrap" in html
    assert "data:image/png" not in html
