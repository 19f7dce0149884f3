"""An HTML table whose rows can be selected."""

from collections.abc import Callable

import anywidget
import traitlets

from pdmwidgets.rendering.assets import read_static


class SelectableTable(anywidget.AnyWidget):
    """Shows `html`. A click on a row with the attribute `data-item` calls `on_select(item)`."""

    _esm = read_static("table.js")
    html = traitlets.Unicode().tag(sync=True)

    def __init__(self, on_select: Callable[[int], None]) -> None:
        super().__init__()
        self.on_msg(lambda _widget, message, _buffers: on_select(message["item"]))
