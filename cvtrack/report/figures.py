"""A plot as a matplotlib figure. pyplot is left out, and with it the user's backend and open figures."""

import io
import textwrap
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cvtrack.report.plot import GREY, GRID, Line, Mark, Plot, Points, coordinates
from cvtrack.report.scales import Scale, scales

_POINTS_A_PIXEL = 0.9
_MARKERS = {"dot": "o", "square": "s", "diamond": "D"}
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Otherwise a name with two dollar signs is read as a formula."""


class _ShownFigure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a plain figure only once pyplot has been used."""
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def figure(plot: Plot) -> Figure:
    width, height = plot.size
    made = _ShownFigure(figsize=(width / 70, height / 70 + 1.2), layout="constrained")
    axes = made.add_subplot()
    handles = {id(mark): _draw(axes, mark) for mark in plot.marks}
    across, up = scales(plot)
    axes.set(
        xscale=_kind(across),
        yscale=_kind(up),
        xlim=(across.low, across.high),
        ylim=(up.low, up.high),
    )
    _dress(axes.xaxis, across, slanted=sum(map(len, plot.x.names)) > 40)
    _dress(axes.yaxis, up)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    made.suptitle(plot.title, x=0.01, ha="left", fontweight="bold", **_LITERAL)
    made.supxlabel(
        textwrap.fill(plot.note, width // 4), x=0.01, ha="left", fontsize=8, color=GREY, **_LITERAL
    )
    if shown := plot.legend:
        place: dict[str, Any] = {
            "loc": "lower left",
            "bbox_to_anchor": (0, 1),
            "ncols": 5 if plot.wide else 3,
        }
        legend = axes.legend(
            [handles[id(it)] for it in shown],
            [it.label for it in shown],
            frameon=False,
            fontsize=8,
            **place,
        )
        for text in legend.get_texts():
            text.set(**_LITERAL)
    return made


def _draw(axes: Axes, mark: Mark) -> Any:
    x, y = coordinates(mark)
    if isinstance(mark, Line):
        style = "--" if mark.dashed else "-"
        return axes.plot(x, y, style, color=mark.colour, linewidth=mark.width * _POINTS_A_PIXEL)[0]
    if isinstance(mark, Points):
        size = mark.size * _POINTS_A_PIXEL
        return axes.plot(
            x, y, _MARKERS[mark.shape], color=mark.colour, markersize=size, markeredgewidth=0
        )[0]
    for text, a, b in zip(mark.texts, x, y, strict=False):
        axes.text(
            a, b, text, color=mark.text_colour, ha="center", va="center", fontsize=9, **_LITERAL
        )
    width, height = np.asarray(mark.width), np.asarray(mark.height)
    return axes.bar(x, height, width, y - height / 2, color=mark.colour, linewidth=0)


def _kind(scale: Scale) -> str:
    return "log" if scale.axis.kind == "log" else "linear"


def _dress(drawn: Any, scale: Scale, slanted: bool = False) -> None:
    axis = scale.axis
    drawn.set_label_text(axis.label, **_LITERAL)
    if axis.names:
        slant = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        drawn.set_ticks(range(len(axis.names)), axis.names, **_LITERAL, **slant)
        return
    drawn.grid(color=GRID)
    if axis.kind == "count":
        drawn.set_major_locator(ticker.MaxNLocator("auto", integer=True))
    elif axis.kind == "date":
        drawn.set_major_locator(dates.AutoDateLocator())
        drawn.set_major_formatter(dates.ConciseDateFormatter(drawn.get_major_locator()))
