"""A plot as paths and texts in pixels, for the template to write as SVG. It takes about a millisecond."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import isnan

import numpy as np

from cvtrack.report.plot import GRID, PALE_GREY, Cells, Line, Mark, Plot, Points, coordinates
from cvtrack.report.scales import scales

Attributes = dict[str, object]
_ToPixels = Callable[[np.ndarray], np.ndarray]
_LETTER = 6.0
"""About the width of one, in pixels."""


@dataclass(frozen=True)
class Drawing:
    paths: list[Attributes]
    texts: list[tuple[str, Attributes]]
    legend: list[tuple[str, Attributes]]
    """Each label with its sample, a path in a box of 20 by 12."""


def draw(plot: Plot) -> Drawing:
    (width, height), (across, up) = plot.size, scales(plot)
    y_ticks = up.ticks(8)
    left = round(_LETTER * max([4, *(len(text) for _, text in y_ticks)])) + (
        30 if plot.y.label else 12
    )
    right, top = width - 14, 6
    x_ticks = across.ticks(10 if plot.wide else 6)
    longest = _LETTER * max((len(text) for _, text in x_ticks), default=0)
    slanted = longest * len(x_ticks) > right - left
    bottom = height - 40 - slanted * round(longest / 2)

    def to_x(values: np.ndarray) -> np.ndarray:
        return (left + across.share(values) * (right - left)).round(1)

    def to_y(values: np.ndarray) -> np.ndarray:
        return (bottom - up.share(values) * (bottom - top)).round(1)

    xs, ys = (
        to(np.array([at for at, _ in ticks])).tolist()
        for to, ticks in ((to_x, x_ticks), (to_y, y_ticks))
    )
    grid = [f"M{x} {top}V{bottom}" for x in xs if not plot.x.names]
    grid += [f"M{left} {y}H{right}" for y in ys if not plot.y.names]
    paths: list[Attributes] = [{"d": "".join(grid), "stroke": GRID}]
    paths += [{"d": f"M{left} {top}V{bottom}H{right}", "stroke": PALE_GREY}]
    paths += [_path(mark, to_x, to_y) for mark in plot.marks]
    texts = [_text(text, left - 6, y + 4, "end") for y, (_, text) in zip(ys, y_ticks, strict=True)]
    for x, (_, text) in zip(xs, x_ticks, strict=True):
        texts.append(
            _text(text, x + 4, bottom + 13, "end", -30) if slanted else _text(text, x, bottom + 15)
        )
    texts += [
        _text(plot.x.label, (left + right) / 2, height - 6),
        _text(plot.y.label, 11, bottom / 2, turn=-90),
    ]
    texts += [
        it for mark in plot.marks if isinstance(mark, Cells) for it in _cell_texts(mark, to_x, to_y)
    ]
    return Drawing(paths, texts, [(mark.label, _sample(mark)) for mark in plot.legend])


def _path(mark: Mark, to_x: _ToPixels, to_y: _ToPixels) -> Attributes:
    x, y = coordinates(mark)
    if isinstance(mark, Cells):
        across, up = np.asarray(mark.width) / 2, np.asarray(mark.height) / 2
        edges = to_x(x - across), to_y(y - up), to_x(x + across), to_y(y + up)
        boxes = np.column_stack(edges).tolist()
        return {"d": "".join(f"M{a} {b}H{c}V{d}H{a}z" for a, b, c, d in boxes), "fill": mark.colour}
    points = list(zip(to_x(x).tolist(), to_y(y).tolist(), strict=True))
    if isinstance(mark, Line):
        # After a move, further pairs of numbers are lines.
        stretches = "".join("M" if isnan(a) else f"{a} {b} " for a, b in points).split("M")
        path = "".join(f"M{it}" for it in stretches if it)
        return {
            "d": path,
            "stroke": mark.colour,
            "stroke-width": mark.width,
            "stroke-dasharray": _dashes(mark),
        }
    if mark.shape == "diamond":
        r = round(mark.size * 0.7, 1)
        path = "".join(f"M{a} {b}m0 -{r}l{r} {r} -{r} {r} -{r} -{r}z" for a, b in points)
        return {"d": path, "fill": mark.colour, "stroke": "#fff"}
    cap = "round" if mark.shape == "dot" else "square"  # the ends of a line of no length
    path = "".join(f"M{a} {b}h0" for a, b in points)
    return {"d": path, "stroke": mark.colour, "stroke-width": mark.size, "stroke-linecap": cap}


def _dashes(line: Line) -> str | None:
    return "4 3" if line.dashed else None


def _sample(mark: Mark) -> Attributes:
    if isinstance(mark, Line):
        mark = replace(mark, x=[1, 19], y=6)
    elif isinstance(mark, Points):
        mark = replace(mark, x=10, y=6, size=min(max(mark.size, 6), 8))
    else:
        mark = replace(mark, x=10, y=6, width=14, height=10)
    return _path(mark, np.asarray, np.asarray)


def _cell_texts(cells: Cells, to_x: _ToPixels, to_y: _ToPixels) -> Iterator[tuple[str, Attributes]]:
    x, y = coordinates(cells)
    for text, a, b in zip(cells.texts, to_x(x).tolist(), to_y(y).tolist(), strict=False):
        yield text, _text(text, a, b + 4)[1] | {"fill": cells.text_colour}


def _text(
    text: str, x: float, y: float, anchor: str = "middle", turn: int = 0
) -> tuple[str, Attributes]:
    return text, {
        "transform": f"translate({x:.0f} {y:.0f})" + f"rotate({turn})" * bool(turn),
        "text-anchor": anchor,
    }
