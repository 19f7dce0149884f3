"""The base class of every panel: a view of the workspace that is redrawn only while visible."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

import ipywidgets as widgets

import engine
from pdmwidgets.controls.base import ControlBox
from pdmwidgets.controls.layout import PlainText, add_styles, make_row
from pdmwidgets.controls.transfer import ExportMenu
from pdmwidgets.export.choices import Exports, write_export
from pdmwidgets.export.files import make_figure_exports
from pdmwidgets.rendering.bridge import Scene, SceneView
from pdmwidgets.rendering.chart import Chart
from pdmwidgets.rendering.static_image import render_base64_png
from pdmwidgets.state.loading import StudyInput
from pdmwidgets.state.workspace import Workspace


class Panel(ControlBox):
    """A view of a workspace, with a title, an Export menu and a message area.

    A subclass (`ScorePlot` is a short example):

    1. sets `title`, `file_stem` and `topics`;
    2. creates its widgets in `__init__`, and passes them to `set_content`;
    3. shows the workspace in `_draw_changes`;
    4. handles the event `name` of a scene in `_handle_<name>`, by calling the workspace;
    5. may extend `exports`.

    To appear in the Workbench, it also needs an entry in `workbench.TABS`.
    """

    title: ClassVar[str]
    #: The stem of the names of exported figures.
    file_stem: ClassVar[str]
    #: The workspace topics that cause a redraw. See `Workspace.observe`.
    topics: ClassVar[frozenset[str]]

    def __init__(self, workspace: Workspace | StudyInput) -> None:
        super().__init__()
        add_styles(self, "panel")
        self.workspace = workspace if isinstance(workspace, Workspace) else Workspace(workspace)
        self.menu = ExportMenu(self._get_current_exports, self.messages)
        self._views: list[SceneView] = []
        self._pending_topics = set(self.topics)
        self._is_active = True

    @property
    def charts(self) -> Sequence[Chart]:
        """The charts in a static image of this panel."""
        return self._views[0].scene.charts

    @property
    def exports(self) -> Exports:
        """The choices of the Export menu."""
        return make_figure_exports("Figure", self.file_stem, self.charts)

    def export(self, path: engine.FilePath, what: str | None = None) -> None:
        """Write one choice of the Export menu to a file.

        Parameters
        ----------
        path : str or path-like
            The file. A different file at this path is kept as a backup.
        what : str, optional
            The choice's label in the menu. By default, the first with the suffix of `path`.

        Raises
        ------
        InputError
            If there is no such choice.
        """
        write_export(self._get_current_exports(), path, what)

    def make_view(self, scene: Scene) -> SceneView:
        """Return a widget that shows `scene`, and sends its events to this panel."""
        view = SceneView(scene, self._dispatch_event)
        self._views.append(view)
        return view

    def set_content(self, toolbar: Sequence[widgets.Widget], *body: widgets.Widget) -> None:
        """Lay out the panel, draw it, and start to observe the workspace."""
        header = make_row(PlainText(self.title, "title"), *toolbar, self.menu)
        self.children = [header, *body, self.messages]
        self.workspace.observe(self._on_workspace_change)
        self.redraw_topics()

    def set_active(self, is_active: bool) -> None:
        """Set whether the panel is visible. An inactive panel defers its redraws."""
        self._is_active = is_active
        if is_active:
            self.redraw_topics()

    def redraw_topics(self, *extra_topics: str) -> None:
        """Draw the topics that have changed since the last redraw, and `extra_topics`."""
        with self.workspace.lock:
            topics = self._pending_topics | set(extra_topics)
            self._pending_topics = set()
            if not topics:
                return
            with self.messages.capture_errors(), self.suspend_callbacks():
                self._draw_changes(topics)
                self.menu.choices = list(self.exports)
            for view in self._views:
                view.send_changes()

    def run_action(self, action: Callable[..., object], *arguments: Any) -> None:
        """Call `action` for a user's gesture. If it fails, reset the controls."""
        with self.workspace.lock:
            super().run_action(action, *arguments)
        if self.messages.error:
            self.redraw_topics(*self.topics)

    def close(self) -> None:
        """Stop observing the workspace, and remove the panel from the page."""
        # A widget is also closed when it is collected, even if its constructor raised.
        if hasattr(self, "workspace"):
            self.workspace.unobserve(self._on_workspace_change)
        super().close()

    def _draw_changes(self, topics: set[str]) -> None:
        """Show the current state of the workspace, in which `topics` have changed."""
        raise NotImplementedError

    def _get_current_exports(self) -> Exports:
        self.redraw_topics()
        return self.exports

    def _on_workspace_change(self, topics: set[str]) -> None:
        self._pending_topics |= topics & self.topics
        if self._is_active:
            self.redraw_topics()

    def _dispatch_event(self, name: str, details: dict[str, Any]) -> None:
        self.run_action(partial(getattr(self, f"_handle_{name}"), **details))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        self.redraw_topics()
        # A saved notebook shows the image where there is no kernel.
        return {**super()._repr_mimebundle_(**options), "image/png": render_base64_png(self.charts)}
