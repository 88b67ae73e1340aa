"""The range and the ticks of an axis."""

from dataclasses import dataclass
from math import ceil, floor, log10

import numpy as np

from cvtrack.report.plot import Axis, Cells, Mark, Plot, coordinates

_SECONDS_A_DAY = 86_400
_MOST_DECADES = 307
"""That a float holds."""


@dataclass(frozen=True)
class Scale:
    axis: Axis
    low: float
    high: float

    def share(self, values: np.ndarray) -> np.ndarray:
        """How far along the axis each value is, from 0 to 1."""
        ends = np.array([self.low, self.high])
        if self.axis.kind == "log":
            values, ends = np.log10(values), np.log10(ends)
        return (values - ends[0]) / (ends[1] - ends[0])

    def ticks(self, most: int) -> list[tuple[float, str]]:
        if self.axis.names:
            return list(enumerate(self.axis.names))
        if self.axis.kind == "date":
            return _dates(self.low, self.high, most)
        if self.axis.kind == "log" and self.high > 5 * self.low:
            return [(it, f"{it:g}") for it in _decades(self.low, self.high, most)]
        values, step = _round_numbers(self.low, self.high, most, self.axis.kind == "count")
        size, digits = max(abs(self.low), abs(self.high)), max(0, -floor(log10(step)))
        form = (
            f",.{digits}f"
            if size < 1e7 and digits < 7
            else f".{max(1, floor(log10(size)) - floor(log10(step)) + 1)}g"
        )
        return [(it, format(it, form)) for it in values]


def scales(plot: Plot) -> tuple[Scale, Scale]:
    x, y = (np.concatenate(values) for values in zip(*map(_extent, plot.marks), strict=True))
    across, up = _scale(plot.x, x), _scale(plot.y, y)
    return across, Scale(up.axis, up.high, up.low) if plot.y.names else up


def _extent(mark: Mark) -> tuple[np.ndarray, np.ndarray]:
    x, y = coordinates(mark)
    if not isinstance(mark, Cells):
        return x, y
    sides = np.array([[-0.5], [0.5]])
    return (x + sides * np.asarray(mark.width)).ravel(), (
        y + sides * np.asarray(mark.height)
    ).ravel()


def _scale(axis: Axis, values: np.ndarray) -> Scale:
    if axis.names or axis.limits:
        return Scale(axis, *(axis.limits or (-0.5, len(axis.names) - 0.5)))
    values = values[np.isfinite(values)]
    values = np.log10(values) if axis.kind == "log" else values
    low, high = (float(values.min()), float(values.max())) if len(values) else (0, 1)
    size = max(abs(low), abs(high))
    margin = 0.05 * (high - low if high - low > 1e-9 * size else size or 1)
    low, high = low - margin, high + margin
    if axis.kind == "log":
        low, high = 10.0 ** max(low, -_MOST_DECADES), 10.0 ** min(high, _MOST_DECADES)
    return Scale(axis, low, high)


def _round_numbers(low: float, high: float, most: int, whole: bool) -> tuple[list[float], float]:
    least = max((high - low) / most, whole)
    step = next(it for it in np.array([1, 2, 5, 10]) * 10.0 ** floor(log10(least)) if it >= least)
    return [at * step for at in range(ceil(low / step), floor(high / step) + 1)], step


def _decades(low: float, high: float, most: int) -> list[float]:
    powers = range(floor(log10(low)), ceil(log10(high)) + 1)
    multiples = (1, 2, 5) if high < 100 * low else (1,)
    values = [
        it
        for power in powers
        for multiple in multiples
        if low <= (it := multiple * 10.0**power) <= high
    ]
    return values[:: ceil(len(values) / most)]


def _dates(low: float, high: float, most: int) -> list[tuple[float, str]]:
    """On the largest unit of the calendar that gives three ticks."""
    ends = (np.array([low, high]) * _SECONDS_A_DAY).astype("int64").astype("datetime64[s]")
    for unit in "YMDhms":
        first, last = ends.astype(f"datetime64[{unit}]")
        if (count := (last - first).astype(int)) >= 3:
            break
    dates = np.arange(
        first + 1, last + 1, max(1, ceil(count / (most // 2 if unit in "hms" else most - 1)))
    )
    days = dates.astype("datetime64[s]").astype("int64") / _SECONDS_A_DAY
    texts = np.datetime_as_string(dates.astype("datetime64[m]") if unit == "h" else dates)
    return [
        (day, text.replace("T", " "))
        for day, text in zip(days.tolist(), texts.tolist(), strict=True)
    ]
