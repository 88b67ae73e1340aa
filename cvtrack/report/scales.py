"""The range and the ticks of an axis."""

from dataclasses import dataclass
from math import ceil, floor, log10

import numpy as np

from cvtrack.report.plot import Axis, Boxes, Mark, Plot, coordinates

_SECONDS_A_DAY = 86_400
_MAX_FLOAT_EXPONENT = 307

Tick = tuple[float, str]


@dataclass(frozen=True)
class Scale:
    axis: Axis
    low: float
    high: float

    def share(self, values: np.ndarray) -> np.ndarray:
        """Return how far along the axis each value is, from 0 to 1."""
        ends = np.array([self.low, self.high])
        if self.axis.kind == "log":
            values, ends = np.log10(values), np.log10(ends)
        return (values - ends[0]) / (ends[1] - ends[0])

    def ticks(self, limit: int) -> list[Tick]:
        if self.axis.names:
            return list(enumerate(self.axis.names))
        if self.axis.kind == "date":
            return _date_ticks(self.low, self.high, limit)
        if self.axis.kind == "log" and self.high > 5 * self.low:
            return _log_ticks(self.low, self.high, limit)
        return _linear_ticks(
            self.low, self.high, limit, min_step=1 if self.axis.kind == "count" else 0
        )


def scales_of(plot: Plot) -> tuple[Scale, Scale]:
    """Return the horizontal and the vertical scale."""
    extents = [_extent(mark) for mark in plot.marks]
    horizontal = _scale(plot.x, np.concatenate([x for x, _ in extents]))
    vertical = _scale(plot.y, np.concatenate([y for _, y in extents]))
    if plot.y.names:  # categories read from the top
        vertical = Scale(plot.y, vertical.high, vertical.low)
    return horizontal, vertical


def _extent(mark: Mark) -> tuple[np.ndarray, np.ndarray]:
    x, y = coordinates(mark)
    if isinstance(mark, Boxes):
        sides = np.array([[-0.5], [0.5]])
        x, y = x + sides * np.asarray(mark.width), y + sides * np.asarray(mark.height)
    return x.ravel(), y.ravel()


def _scale(axis: Axis, values: np.ndarray) -> Scale:
    if axis.limits:
        return Scale(axis, *axis.limits)
    if axis.names:
        return Scale(axis, -0.5, len(axis.names) - 0.5)
    values = values[np.isfinite(values)]
    if axis.kind == "log":
        values = np.log10(values)
    low, high = (float(values.min()), float(values.max())) if len(values) else (0, 1)
    size = max(abs(low), abs(high))
    width = high - low if high - low > 1e-9 * size else size or 1
    low, high = low - 0.05 * width, high + 0.05 * width
    if axis.kind == "log":
        low, high = 10.0 ** max(low, -_MAX_FLOAT_EXPONENT), 10.0 ** min(high, _MAX_FLOAT_EXPONENT)
    return Scale(axis, low, high)


def _linear_ticks(low: float, high: float, limit: int, min_step: int) -> list[Tick]:
    needed = max((high - low) / limit, min_step)
    round_steps = np.array([1, 2, 5, 10]) * 10.0 ** floor(log10(needed))
    step = round_steps[round_steps >= needed][0]
    size, decimals = max(abs(low), abs(high)), max(0, -floor(log10(step)))
    if size < 1e7 and decimals < 7:
        style = f",.{decimals}f"
    else:
        style = f".{max(1, floor(log10(size)) - floor(log10(step)) + 1)}g"
    values = [count * step for count in range(ceil(low / step), floor(high / step) + 1)]
    return [(value, format(value, style)) for value in values]


def _log_ticks(low: float, high: float, limit: int) -> list[Tick]:
    powers = range(floor(log10(low)), ceil(log10(high)) + 1)
    multiples = (1, 2, 5) if high < 100 * low else (1,)
    candidates = [multiple * 10.0**power for power in powers for multiple in multiples]
    values = [value for value in candidates if low <= value <= high]
    return [(value, f"{value:g}") for value in values[:: ceil(len(values) / limit)]]


def _date_ticks(low: float, high: float, limit: int) -> list[Tick]:
    """Return ticks on the largest unit of the calendar that gives three of them."""
    ends = (np.array([low, high]) * _SECONDS_A_DAY).astype("int64").astype("datetime64[s]")
    for unit in "YMDhms":
        first, last = ends.astype(f"datetime64[{unit}]")
        if (count := (last - first).astype(int)) >= 3:
            break
    n_ticks = limit // 2 if unit in "hms" else limit - 1  # times of day make long labels
    dates = np.arange(first + 1, last + 1, max(1, ceil(count / n_ticks)))
    days = dates.astype("datetime64[s]").astype("int64") / _SECONDS_A_DAY
    texts = np.datetime_as_string(dates.astype("datetime64[m]") if unit == "h" else dates)
    return [
        (day, text.replace("T", " "))
        for day, text in zip(days.tolist(), texts.tolist(), strict=True)
    ]
