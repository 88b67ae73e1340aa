"""A plot as plain data. `svg.py` draws it for the report, and `figure.py` for matplotlib."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from cvtrack.common.messages import printable

# Okabe and Ito's colours, which stay apart under each kind of colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#cc79a7",
    "#56b4e9",
)
PALETTE = BLUE, ORANGE, GREEN, RED, PURPLE, SKY
INK, GREY, PALE_GREY, PALE_BLUE, GRID = "#1b2530", "#6b7580", "#c3c9cf", "#9cc8e3", "#e8ebee"


@dataclass(frozen=True)
class Axis:
    label: str = ""
    kind: Literal["linear", "log", "count", "date"] = "linear"
    """Dates are days since 1970."""
    names: tuple[str, ...] = ()
    """Categories, which stand at 0, 1, 2 and so on: from the left, or from the top."""
    limits: tuple[float, float] | None = None


@dataclass(frozen=True)
class Line:
    """NaN breaks it."""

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
class Cells:
    """Rectangles of one colour, by their centres."""

    x: ArrayLike
    y: ArrayLike
    colour: str = BLUE
    label: str = ""
    width: ArrayLike = 1
    height: ArrayLike = 1
    texts: tuple[str, ...] = ()
    text_colour: str = INK


Mark = Line | Points | Cells


@dataclass(frozen=True)
class Plot:
    name: str
    """Its key in `Result.plots`."""
    title: str
    x: Axis
    y: Axis
    marks: tuple[Mark, ...]
    note: str = ""
    wide: bool = False
    lane: int = 22
    """In a wide plot, the height of each category."""

    @property
    def size(self) -> tuple[int, int]:
        """In pixels."""
        if not self.wide:
            return 370, 250
        return 760, 46 + self.lane * len(self.y.names) if self.y.names else 210

    @property
    def legend(self) -> list[Mark]:
        return [mark for mark in self.marks if mark.label and len(coordinates(mark)[0])]


def intervals(
    low: ArrayLike, high: ArrayLike, at: ArrayLike, colour: str = BLUE, label: str = ""
) -> Line:
    """Level lines from `low` to `high`, at the heights `at`."""
    low, high, at, gap = np.broadcast_arrays(low, high, at, np.nan)
    return Line(
        np.column_stack([low, high, gap]).ravel(),
        np.column_stack([at, at, gap]).ravel(),
        colour,
        label,
        2.5,
    )


def guide(x: ArrayLike, y: ArrayLike, label: str = "") -> Line:
    """What the data is to be read against."""
    return Line(x, y, GREY, label, 1, dashed=True)


def coordinates(mark: Mark) -> tuple[np.ndarray, np.ndarray]:
    """Of equal length. Only a line keeps its gaps, as NaN on both axes."""
    x, y = np.broadcast_arrays(
        *(np.atleast_1d(np.asarray(it, dtype=float)) for it in (mark.x, mark.y))
    )
    known = np.isfinite(x) & np.isfinite(y)
    if isinstance(mark, Line) and known.any():
        return np.where(known, x, np.nan), np.where(known, y, np.nan)
    return x[known], y[known]


def evenly(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` positions, with both ends."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def sample(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` positions. Even steps could keep time with a pattern in the data."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


def short(text: object, most: int = 24) -> str:
    """One line that fits beside an axis. Long names tend to differ at their ends, so the middle goes."""
    line = printable(" ".join(str(text).split()))
    return (
        line if len(line) <= most else f"{line[: most // 2]}…{line[len(line) - (most - 1) // 2 :]}"
    )
