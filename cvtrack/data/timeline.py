"""Rows in the order of their times, and counting back from one of them."""

from datetime import timedelta
from typing import Literal

import numpy as np
import pandas as pd

Span = int | timedelta
"""A number of rows, or a duration."""

_OFFSET = r"\d\d:\d\d[:.\d]* ?([+-])(\d\d):?(\d\d)?\s*$"


class Timeline:
    """Its methods take and give positions in time order. They never part the rows of one moment."""

    def __init__(self, time: np.ndarray, utc_offset: np.ndarray | None = None) -> None:
        self.order = np.argsort(time, kind="stable")
        self._time = time[self.order]
        self._offset = None if utc_offset is None else utc_offset[self.order]
        self.starts = np.unique(self._time, return_index=True)[1]
        """The first position of each moment."""

    def gap_start(self, first_tested: int, gap: Span) -> int:
        """Return the first position that is too late to train on."""
        if isinstance(gap, timedelta):
            return self._back(first_tested, gap)
        return int(self._time.searchsorted(self._time[max(first_tested - gap, 0)]))

    def window_start(self, first_tested: int, gap: Span, window: Span) -> int:
        """Return the first position of a window that ends where the gap begins."""
        end = self.gap_start(first_tested, gap)
        if isinstance(window, int):
            return int(np.append(self.starts, end)[self.starts.searchsorted(end - window)])
        if isinstance(gap, timedelta):
            return self._back(first_tested, gap + window)
        return self._back(end, window)

    def start_of_share(self, share: float) -> int:
        """Return the first position of about that share of the rows, which are the latest."""
        starts = self.starts[1:] if len(self.starts) > 1 else self.starts
        return int(starts[np.abs(starts - len(self._time) * (1 - share)).argmin()])

    def latest_start(self, span: Span) -> int:
        """Return the first position of the latest rows that fit into a span."""
        n_rows = len(self._time)
        if not span:
            return n_rows
        if isinstance(span, int):
            return int(np.append(self.starts, n_rows)[self.starts.searchsorted(n_rows - span)])
        return self._back(n_rows - 1, span, side="right")

    def _back(self, position: int, span: timedelta, side: Literal["left", "right"] = "left") -> int:
        """Return the first position that is at most or, on the right side, less than `span` back.

        Whole days are counted on the local clock, so one with a change of clocks is still one day.
        """
        time, limit = self._time, self._time[position] - np.timedelta64(span)
        if self._offset is not None and span and not span % timedelta(days=1):
            time, limit = np.maximum.accumulate(time + self._offset), limit + self._offset[position]
        return min(int(time.searchsorted(limit, side)), position)


def utc_offsets(times: pd.Series) -> np.ndarray | None:
    """Return how far each time is ahead of UTC. None if all are equally far, or have no zone."""
    if isinstance(times.dtype, pd.DatetimeTZDtype):
        offsets = times.dt.tz_localize(None) - times.dt.tz_convert(None)
    elif times.dtype.kind in "OU" and not isinstance(times.dtype, pd.PeriodDtype):
        sign, hours, minutes = (part for _, part in times.astype(str).str.extract(_OFFSET).items())
        total = 60 * hours.astype(float) + minutes.astype(float).fillna(0)
        offsets = pd.to_timedelta(total.where(sign == "+", -total).fillna(0), unit="min")
    else:
        return None
    return offsets.to_numpy() if offsets.nunique() > 1 else None


def with_offsets(utc: pd.Series, offsets: np.ndarray) -> pd.Series:
    """Return times in UTC as ISO text on their local clocks. No dtype holds offsets that vary."""
    minutes = pd.Series(offsets // np.timedelta64(1, "m"))
    suffixes = {
        count: f"{'-' if count < 0 else '+'}{abs(count) // 60:02}:{abs(count) % 60:02}"
        for count in minutes.unique()
    }
    local = pd.Series(np.datetime_as_string(utc.to_numpy() + offsets))
    return (local + minutes.map(suffixes)).rename(utc.name)


def format_span(span: Span) -> str:
    """Return a gap or window as the experiment file spells it."""
    if isinstance(span, int):
        return f"{span} rows"
    if span == timedelta(span.days):
        return f"{span.days} days"
    return f"{span.total_seconds():.15g} seconds"
