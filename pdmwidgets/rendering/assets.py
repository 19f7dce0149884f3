"""The package's scripts, style sheet and HTML templates, and the installed BokehJS."""

from functools import cache
from importlib.resources import files

import jinja2
from bokeh.util.paths import static_path

_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("pdmwidgets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)


def render_template(name: str, /, **context: object) -> str:
    """Return the HTML of `templates/<name>.html.jinja`, with the values of `context` escaped."""
    return _environment.get_template(f"{name}.html.jinja").render(context)


@cache
def read_static(*names: str) -> str:
    """Return the concatenated text of these files in `static/`."""
    directory = files("pdmwidgets") / "static"
    return "\n".join((directory / name).read_text(encoding="utf-8") for name in names)


@cache
def read_bokeh_script() -> str:
    """Return the BokehJS of the installed bokeh, so that nothing is loaded from the network."""
    return (static_path() / "js" / "bokeh.min.js").read_text(encoding="utf-8")
