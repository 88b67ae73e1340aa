"""A plot as paths and texts in pixels, for the template to write as SVG."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from math import isnan

import numpy as np

from cvtrack.report.plot import GRID, PALE_GREY, Boxes, Line, Mark, Plot, Points, coordinates
from cvtrack.report.scales import Tick, scales_of

Attributes = dict[str, object]
_Text = tuple[str, Attributes]
_ToPixels = Callable[[np.ndarray], np.ndarray]
_LETTER_WIDTH = 6.0


@dataclass(frozen=True)
class Drawing:
    paths: list[Attributes]
    texts: list[_Text]
    legend: list[tuple[str, Attributes]]
    """Each label with its sample, which is a path in a box of 20 by 12."""


def draw(plot: Plot) -> Drawing:
    width, height = plot.size
    horizontal, vertical = scales_of(plot)
    x_ticks, y_ticks = horizontal.ticks(10 if plot.is_wide else 6), vertical.ticks(8)
    y_ticks = [tick for tick in y_ticks if tick[0] >= plot.y.least_tick]

    left = round(max(4 * _LETTER_WIDTH, _widest(y_ticks))) + (30 if plot.y.label else 12)
    right, top = width - 14, 6
    is_slanted = _widest(x_ticks) * len(x_ticks) > right - left
    bottom = height - 40 - (round(_widest(x_ticks) / 2) if is_slanted else 0)

    def to_x(values: np.ndarray) -> np.ndarray:
        return (left + horizontal.share(values) * (right - left)).round(1)

    def to_y(values: np.ndarray) -> np.ndarray:
        return (bottom - vertical.share(values) * (bottom - top)).round(1)

    x_ticks, y_ticks = _in_pixels(x_ticks, to_x), _in_pixels(y_ticks, to_y)
    grid = [f"M{x} {top}V{bottom}" for x, _ in x_ticks if not plot.x.names]
    grid += [f"M{left} {y}H{right}" for y, _ in y_ticks if not plot.y.names]
    paths: list[Attributes] = [
        {"d": "".join(grid), "stroke": GRID},
        {"d": f"M{left} {top}V{bottom}H{right}", "stroke": PALE_GREY},
        *(_path(mark, to_x, to_y) for mark in plot.marks),
    ]

    texts = [(label, _place(left - 6, y + 4, "end")) for y, label in y_ticks]
    if is_slanted:
        texts += [(label, _place(x + 4, bottom + 13, "end", degrees=-30)) for x, label in x_ticks]
    else:
        texts += [(label, _place(x, bottom + 15)) for x, label in x_ticks]
    texts.append((plot.x.label, _place((left + right) / 2, height - 6)))
    texts.append((plot.y.label, _place(11, bottom / 2, degrees=-90)))
    for mark in plot.marks:
        if isinstance(mark, Boxes):
            texts += _box_texts(mark, to_x, to_y)
    return Drawing(paths, texts, [(mark.label, _legend_sample(mark)) for mark in plot.legend])


def _widest(ticks: list[Tick]) -> float:
    return _LETTER_WIDTH * max((len(label) for _, label in ticks), default=0)


def _in_pixels(ticks: list[Tick], to_pixels: _ToPixels) -> list[Tick]:
    pixels = to_pixels(np.array([value for value, _ in ticks])).tolist()
    return list(zip(pixels, [label for _, label in ticks], strict=True))


def _path(mark: Mark, to_x: _ToPixels, to_y: _ToPixels) -> Attributes:
    x, y = coordinates(mark)
    if isinstance(mark, Boxes):
        dx, dy = np.asarray(mark.width) / 2, np.asarray(mark.height) / 2
        corners = np.column_stack([to_x(x - dx), to_y(y - dy), to_x(x + dx), to_y(y + dy)]).tolist()
        path = "".join(f"M{x0} {y0}H{x1}V{y1}H{x0}z" for x0, y0, x1, y1 in corners)
        return {"d": path, "fill": mark.colour}
    points = list(zip(to_x(x).tolist(), to_y(y).tolist(), strict=True))
    return _line_path(mark, points) if isinstance(mark, Line) else _points_path(mark, points)


def _line_path(line: Line, points: list[tuple[float, float]]) -> Attributes:
    # After a move, further pairs of numbers are lines.
    stretches = [
        "M" + "".join(f"{x} {y} " for x, y in stretch)
        for is_gap, stretch in groupby(points, lambda point: isnan(point[0]))
        if not is_gap
    ]
    return {
        "d": "".join(stretches),
        "stroke": line.colour,
        "stroke-width": line.width,
        "stroke-dasharray": "4 3" if line.dashed else None,
    }


def _points_path(mark: Points, points: list[tuple[float, float]]) -> Attributes:
    if mark.shape == "diamond":
        radius = round(mark.size * 0.7, 1)
        diamond = f"m0 -{radius}l{radius} {radius} -{radius} {radius} -{radius} -{radius}z"
        return {
            "d": "".join(f"M{x} {y}{diamond}" for x, y in points),
            "fill": mark.colour,
            "stroke": "#fff",
        }
    # Each point is the two ends of a line of no length.
    return {
        "d": "".join(f"M{x} {y}h0" for x, y in points),
        "stroke": mark.colour,
        "stroke-width": mark.size,
        "stroke-linecap": "round" if mark.shape == "dot" else "square",
    }


def _legend_sample(mark: Mark) -> Attributes:
    if isinstance(mark, Line):
        mark = replace(mark, x=[1, 19], y=6)
    elif isinstance(mark, Points):
        mark = replace(mark, x=10, y=6, size=min(max(mark.size, 6), 8))
    else:
        mark = replace(mark, x=10, y=6, width=14, height=10)
    return _path(mark, np.asarray, np.asarray)


def _box_texts(boxes: Boxes, to_x: _ToPixels, to_y: _ToPixels) -> Iterator[_Text]:
    xs, ys = coordinates(boxes)
    for text, x, y in zip(boxes.texts, to_x(xs).tolist(), to_y(ys).tolist(), strict=False):
        yield text, _place(x, y + 4) | {"fill": boxes.text_colour}


def _place(x: float, y: float, anchor: str = "middle", degrees: int = 0) -> Attributes:
    rotation = f"rotate({degrees})" if degrees else ""
    return {"transform": f"translate({x:.0f} {y:.0f}){rotation}", "text-anchor": anchor}
