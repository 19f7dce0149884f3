"""Curves against a count, one for each source, with optional error bars."""

import numpy as np
import xarray as xr

from pdmwidgets.rendering.chart import PER_ROW, Chart, LegendEntry
from pdmwidgets.rendering.style import GREY, SERIES_MARKERS, get_series_colour


class LineChart(Chart):
    """A tap on a point sends its count."""

    def __init__(self, name: str, height: int) -> None:
        super().__init__(name, height=height, equal_aspect=False, has_axes=True, zoomable=False)
        self._cursor = self.add_line("cursor", GREY, 1, dashed=True)
        self._error_bars = self.add_multi_line("error bars", 1)
        self._curves = self.add_multi_line("curves", 1.8)
        self._points = self.add_markers("targets", PER_ROW, 6, marker=PER_ROW, has_tooltips=True)
        self._placeholder = self.add_text("placeholder")

    def draw_curves(
        self,
        curves: xr.DataArray,
        x_label: str,
        y_label: str,
        *,
        errors: xr.DataArray | None = None,
        cursor_x: int | None = None,
    ) -> None:
        """Show `curves` (source, count), and a vertical line at `cursor_x`."""
        names = [str(name) for name in curves["source"].values]
        colours = [get_series_colour(index) for index in range(len(names))]
        markers = [SERIES_MARKERS[index % len(SERIES_MARKERS)] for index in range(len(names))]
        counts = curves[curves.dims[1]].values
        # (source, count, 2)
        points = np.stack(np.broadcast_arrays(counts, curves.values), axis=-1)
        point_colours = np.repeat(colours, len(counts)).tolist()

        self._placeholder.clear_data()
        self._curves.set_curves(points, line_color=colours)
        self._points.set_points(
            points,
            fill_color=point_colours,
            marker=np.repeat(markers, len(counts)).tolist(),
            item=np.tile(counts, len(names)).tolist(),
            tooltip=[
                f"{name}\n{x:g}: {y:.4g}"
                for name, curve in zip(names, points, strict=True)
                for x, y in curve
            ],
        )
        if errors is None:
            self._error_bars.clear_data()
            self.fit_view(points)
        else:
            offsets = np.stack([np.zeros(errors.shape), errors.values], axis=-1)
            error_bars = np.stack([points - offsets, points + offsets], axis=2).reshape(-1, 2, 2)
            self._error_bars.set_curves(error_bars, line_color=point_colours)
            self.fit_view(error_bars)
        y_limits = [] if cursor_x is None else self.settings["bounds"][2:]
        self._cursor.set_points(np.array([(cursor_x, y) for y in y_limits]))
        self.set_axis_labels(x_label, y_label, integer_x=True)
        self.set_legend(map(LegendEntry, names, colours, markers))

    def draw_compactness(self, table: xr.Dataset, mode: int | None = None) -> None:
        """Show the cumulative percentages of a variance `table`, with a line at `mode`."""
        self.draw_curves(table["cumulative"], "Modes", "Cumulative variance (%)", cursor_x=mode)

    def draw_placeholder(self, text: str) -> None:
        """Show `text` instead of curves."""
        self.clear_layers()
        self._placeholder.set_points(np.array([0.5, 0.5]), text=[text])
        self.fit_view(np.eye(2))
        self.set_axis_labels("", "")
        self.set_legend([])
