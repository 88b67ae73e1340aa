"""Splits that train on the past, and test on what follows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from cvtrack.data.splits.plan import TrainTest
from cvtrack.data.timeline import Span, Timeline, format_span


@dataclass(frozen=True)
class ForwardSplit:
    """Never parts the rows of one time. A tested group is left out of that fold's training rows."""

    n_splits: int
    gap: Span = 0
    window: Span | None = None
    horizon: Span | None = None
    """The length of each test fold. They are then counted back from the latest time."""
    step: Span | None = None
    """How far apart those folds are. By default, the horizon."""
    test_size: float | None = None
    """For a single split, the share of the rows to test."""

    def split(self, timeline: Timeline, groups: np.ndarray | None) -> Iterator[TrainTest]:
        for test_start, test_end in self._tested(timeline):
            train_start, train_end = 0, timeline.gap_start(test_start, self.gap)
            if self.window is not None:
                train_start = timeline.window_start(test_start, self.gap, self.window)

            train, test = timeline.order[train_start:train_end], timeline.order[test_start:test_end]
            if groups is not None:
                train = train[~np.isin(groups[train], groups[test])]
            yield train, test

    def _tested(self, timeline: Timeline) -> Iterator[tuple[int, int]]:
        """Yield the start and the end of each test fold, the earliest first."""
        n_rows, n_moments = len(timeline.order), len(timeline.starts)
        if n_moments <= self.n_splits:
            raise ValueError(f"{self.n_splits} folds need more than {n_moments} different times.")
        if self.test_size:
            yield timeline.start_of_share(self.test_size), n_rows
        elif self.horizon:
            step: Any = self.step or self.horizon
            for later_folds in reversed(range(self.n_splits)):
                start = timeline.latest_start(later_folds * step + self.horizon)
                end = timeline.latest_start(later_folds * step)
                if start == 0:
                    raise ValueError(
                        "The folds reach back to the first time, with nothing to train on."
                    )
                if start == end:
                    raise ValueError(
                        "No whole time lies within the horizon of fold "
                        f"{self.n_splits - later_folds}."
                    )
                yield start, end
        else:
            starts = np.append(timeline.starts, n_rows)
            for _, tested in TimeSeriesSplit(self.n_splits).split(timeline.starts):
                yield starts[tested[0]], starts[tested[-1] + 1]

    def __repr__(self) -> str:
        arguments = [
            f"test_size={self.test_size:g}" if self.test_size else f"n_splits={self.n_splits}"
        ]
        spans = {"horizon": self.horizon, "step": self.step, "gap": self.gap, "window": self.window}
        arguments += [f"{name}={format_span(span)}" for name, span in spans.items() if span]
        return f"ForwardSplit({', '.join(arguments)})"
