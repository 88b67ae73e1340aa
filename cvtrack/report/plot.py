"""A plot as plain data. `svg.py` draws it for the report, and `figures.py` with matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from cvtrack.common.text import shorten
from cvtrack.metrics.metric import Metric

# Okabe and Ito's colours, which stay apart under each kind of colour blindness.
BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
RED = "#d55e00"
PURPLE = "#cc79a7"
SKY = "#56b4e9"
PALETTE = BLUE, ORANGE, GREEN, RED, PURPLE, SKY

INK = "#1b2530"
GREY = "#6b7580"
PALE_GREY = "#c3c9cf"
PALE_BLUE = "#9cc8e3"
GRID = "#e8ebee"

LABEL_LENGTH = 24
"""The characters of a name that fit beside an axis."""


@dataclass(frozen=True)
class Axis:
    label: str = ""
    kind: Literal["linear", "log", "count", "date"] = "linear"
    """Dates are days since 1970."""
    names: tuple[str, ...] = ()
    """Categories, which stand at 0, 1, 2 and so on: from the left, or from the top."""
    limits: tuple[float, float] | None = None
    least_tick: float = -inf
    """Below this, the axis only makes room for something else."""


@dataclass(frozen=True)
class Line:
    """A line through some points. NaN breaks it."""

    x: ArrayLike
    y: ArrayLike
    colour: str = BLUE
    label: str = ""
    width: float = 2
    dashed: bool = False


@dataclass(frozen=True)
class Points:
    x: ArrayLike
    y: ArrayLike
    colour: str = BLUE
    label: str = ""
    size: float = 7
    shape: Literal["dot", "square", "diamond"] = "dot"


@dataclass(frozen=True)
class Boxes:
    """Rectangles of one colour, placed by their centres."""

    x: ArrayLike
    y: ArrayLike
    colour: str = BLUE
    label: str = ""
    width: ArrayLike = 1
    height: ArrayLike = 1
    texts: tuple[str, ...] = ()
    text_colour: str = INK


Mark = Line | Points | Boxes


@dataclass(frozen=True)
class Plot:
    name: str
    """Its key in `Result.plots`."""
    title: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]
    note: str = ""
    is_wide: bool = False
    row_height: int = 22
    """In a wide plot, the pixels for each category on the vertical axis."""

    @property
    def size(self) -> tuple[int, int]:
        """Its width and height in pixels."""
        if not self.is_wide:
            return 370, 250
        height = 46 + self.row_height * len(self.y.names) if self.y.names else 210
        return 760, height

    @property
    def legend(self) -> list[Mark]:
        return [mark for mark in self.marks if mark.label and len(coordinates(mark)[0])]


def interval_lines(
    low: ArrayLike, high: ArrayLike, y: ArrayLike, colour: str = BLUE, label: str = ""
) -> Line:
    """Return horizontal lines from `low` to `high`."""
    low, high, y, gap = np.broadcast_arrays(low, high, y, np.nan)
    xs, ys = np.column_stack([low, high, gap]), np.column_stack([y, y, gap])
    return Line(xs.ravel(), ys.ravel(), colour, label, width=2.5)


def reference_line(x: ArrayLike, y: ArrayLike, label: str = "") -> Line:
    """Return a line that the data is to be read against."""
    return Line(x, y, GREY, label, width=1, dashed=True)


def vertical_reference(x: float, n_categories: int, label: str = "") -> Line:
    """Return a reference line across all categories of the vertical axis."""
    return reference_line(x, [-0.5, n_categories - 0.5], label)


def score_axis(metric: Metric, prefix: str = "") -> Axis:
    label = prefix + shorten(metric.name, 30)
    has_room = len(metric.name) < 12
    return Axis(f"{label} (smaller is better)" if metric.loss and has_room else label)


def coordinates(mark: Mark) -> tuple[np.ndarray, np.ndarray]:
    """Return a mark's finite points. Only a line keeps its gaps, as NaN on both axes."""
    x, y = np.broadcast_arrays(
        *(np.atleast_1d(np.asarray(values, dtype=float)) for values in (mark.x, mark.y))
    )
    is_known = np.isfinite(x) & np.isfinite(y)
    if isinstance(mark, Line) and is_known.any():
        return np.where(is_known, x, np.nan), np.where(is_known, y, np.nan)
    return x[is_known], y[is_known]


def even_positions(count: int, limit: int) -> np.ndarray:
    """Return up to `limit` of `count` positions, evenly spaced and with both ends."""
    return np.linspace(0, count - 1, min(count, limit)).round().astype(int)


def random_positions(count: int, limit: int) -> np.ndarray:
    """Return up to `limit` of `count` positions. Even steps could follow a pattern in the data."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, limit), replace=False))


def weighted_means(codes: np.ndarray, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the mean of the values under each code that has any weight."""
    totals = np.bincount(codes, weight)
    return np.bincount(codes, weight * values)[totals > 0] / totals[totals > 0]


def quantile_bins(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Return each value's bin, where the bins hold about equally many."""
    return np.searchsorted(np.quantile(values, np.linspace(0, 1, n_bins + 1)[1:-1]), values)
