"""Rows, text and tabs in the shared style."""

from collections.abc import Callable, Mapping
from html import escape
from typing import Any, TypeVar

import ipywidgets as widgets

AnyDOMWidget = TypeVar("AnyDOMWidget", bound=widgets.DOMWidget)


def add_styles(widget: AnyDOMWidget, *styles: str) -> AnyDOMWidget:
    """Give `widget` the class `pdm-<style>` from style.css for each of `styles`, and return it."""
    for style in styles:
        widget.add_class(f"pdm-{style}")
    return widget


def set_style(widget: widgets.DOMWidget, style: str, enabled: bool) -> None:
    """Add or remove the class `pdm-<style>`."""
    if enabled:
        widget.add_class(f"pdm-{style}")
    else:
        widget.remove_class(f"pdm-{style}")


def set_visible(widget: widgets.DOMWidget, visible: bool) -> None:
    """Show or hide `widget`."""
    set_style(widget, "hidden", not visible)


def make_row(*children: widgets.Widget) -> widgets.HBox:
    """Return a row of `children` that wraps."""
    return add_styles(widgets.HBox(children), "row")


class PlainText(widgets.HTML):
    """Text that is never interpreted as HTML or as mathematics."""

    def __init__(self, text: str = "", *styles: str) -> None:
        super().__init__(escape(text))
        add_styles(self, *styles)

    def set_text(self, text: str) -> None:
        """Replace the text."""
        self.value = escape(text)


def make_spacer() -> PlainText:
    """Return a widget that takes the free width of its row."""
    return PlainText("", "grow")


class LazyTabs(widgets.VBox):
    """Tabs whose panels are created when first opened, and are inactive while hidden."""

    def __init__(self, panel_factories: Mapping[str, Callable[[], Any]]) -> None:
        self.bar = add_styles(widgets.ToggleButtons(options=list(panel_factories)), "tabs")
        super().__init__([self.bar])
        add_styles(self, "tabbed")
        #: The panels that have been opened, by the name of their tab.
        self.panels: dict[str, Any] = {}
        self._panel_factories = panel_factories
        self.bar.observe(self._open_selected_tab, "value")
        self._open_selected_tab()

    def _open_selected_tab(self, _change: object = None) -> None:
        selected_name = self.bar.value
        is_new = selected_name not in self.panels
        if is_new:
            self.panels[selected_name] = self._panel_factories[selected_name]()
        for name, panel in self.panels.items():
            panel.set_active(name == selected_name)
            set_visible(panel, name == selected_name)
        if is_new:
            self.children += (self.panels[selected_name],)
