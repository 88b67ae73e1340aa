"""A plot as a matplotlib figure. pyplot is not used, so the user's backend and figures are safe."""

import io
import textwrap
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cvtrack.report.plot import GREY, GRID, Axis, Line, Mark, Plot, Points, coordinates
from cvtrack.report.scales import scales_of

_POINTS_A_PIXEL = 0.9
_MARKERS = {"dot": "o", "square": "s", "diamond": "D"}
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Without this, a name with two dollar signs is read as a formula."""


class _NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        """Return an image for a notebook, which shows a plain figure only once pyplot is in use."""
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def to_figure(plot: Plot) -> Figure:
    width, height = plot.size
    figure = _NotebookFigure(figsize=(width / 70, height / 70 + 1.2), layout="constrained")
    axes = figure.add_subplot()
    artists = {id(mark): _draw(axes, mark) for mark in plot.marks}
    horizontal, vertical = scales_of(plot)
    axes.set(
        xscale="log" if plot.x.kind == "log" else "linear",
        yscale="log" if plot.y.kind == "log" else "linear",
        xlim=(horizontal.low, horizontal.high),
        ylim=(vertical.low, vertical.high),
    )
    _label_axis(axes.xaxis, plot.x, is_slanted=sum(map(len, plot.x.names)) > 40)
    _label_axis(axes.yaxis, plot.y)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(plot.title, x=0.01, ha="left", fontweight="bold", **_LITERAL)
    note = textwrap.fill(plot.note, round(width / 4.5))
    figure.supxlabel(note, x=0.01, ha="left", fontsize=8, color=GREY, **_LITERAL)
    if plot.legend:
        legend = axes.legend(
            [artists[id(mark)] for mark in plot.legend],
            [mark.label for mark in plot.legend],
            frameon=False,
            fontsize=8,
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=5 if plot.is_wide else 2,
        )
        for text in legend.get_texts():
            text.set(**_LITERAL)
    return figure


def _draw(axes: Axes, mark: Mark) -> Any:
    xs, ys = coordinates(mark)
    if isinstance(mark, Line):
        style = "--" if mark.dashed else "-"
        return axes.plot(xs, ys, style, color=mark.colour, linewidth=mark.width * _POINTS_A_PIXEL)[
            0
        ]
    if isinstance(mark, Points):
        style, size = _MARKERS[mark.shape], mark.size * _POINTS_A_PIXEL
        return axes.plot(xs, ys, style, color=mark.colour, markersize=size, markeredgewidth=0)[0]
    for text, x, y in zip(mark.texts, xs, ys, strict=False):
        axes.text(
            x, y, text, color=mark.text_colour, ha="center", va="center", fontsize=9, **_LITERAL
        )
    width, height = np.asarray(mark.width), np.asarray(mark.height)
    return axes.bar(xs, height, width, ys - height / 2, color=mark.colour, linewidth=0)


def _label_axis(drawn: Any, axis: Axis, is_slanted: bool = False) -> None:
    drawn.set_label_text(axis.label, **_LITERAL)
    if axis.names:
        slant = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if is_slanted else {}
        drawn.set_ticks(range(len(axis.names)), axis.names, **_LITERAL, **slant)
        return
    drawn.grid(color=GRID)
    if axis.limits and axis.least_tick > axis.limits[0]:
        drawn.set_ticks(
            [tick for tick in drawn.get_ticklocs() if axis.least_tick <= tick <= axis.limits[1]]
        )
    if axis.kind == "count":
        drawn.set_major_locator(ticker.MaxNLocator("auto", integer=True))
    elif axis.kind == "date":
        drawn.set_major_locator(dates.AutoDateLocator())
        drawn.set_major_formatter(dates.ConciseDateFormatter(drawn.get_major_locator()))
