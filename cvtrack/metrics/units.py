"""The independent units of the tested rows: what the jackknife leaves out, one at a time."""

from dataclasses import dataclass
from math import isqrt

import numpy as np
import pandas as pd

from cvtrack.metrics.predictions import Predictions

MAX_UNITS = 100
"""More rows or groups than this are dealt into this many blocks, which bounds the cost."""


@dataclass(frozen=True, eq=False)
class Units:
    kind: str
    source: np.ndarray
    """For each prediction, the code of its row, group or period."""
    block: np.ndarray
    """For each prediction, the unit that it is left out with, from 0 to `count - 1`."""
    count: int

    def sums(
        self, values: np.ndarray | None, column: np.ndarray | None = None, width: int = 1
    ) -> np.ndarray:
        return leave_out_sums(self.block, self.count, values, column, width)


def leave_out_sums(
    block: np.ndarray, count: int, values: np.ndarray | None, column: np.ndarray | None, width: int
) -> np.ndarray:
    """The sum of `values` over all rows, then without each unit in turn; with `column`, a sum for each of its codes."""
    cells = block if column is None else block * width + column
    each = np.bincount(cells + width, values, (count + 1) * width).reshape(count + 1, width)
    sums = each.sum(axis=0, dtype=float) - each
    return sums[:, 0] if column is None else sums


def units_of(predictions: Predictions) -> list[Units]:
    """One division of the rows for each declared kind of dependence. No seed enters, so that two runs pair up."""
    found = []
    if predictions.group is not None:
        found.append(dealt("groups", predictions.group))
    # Rows from a single moment have no order in time to respect.
    if (
        predictions.time is not None
        and (periods := _periods(predictions.time, predictions.fold)).count > 1
    ):
        found.append(periods)
    return found or [dealt("rows", predictions.row)]


def dealt(kind: str, labels: np.ndarray) -> Units:
    """A unit for each label, or for each random block of labels where they are many."""
    source, distinct = pd.factorize(labels, use_na_sentinel=False)
    # RandomState's stream is frozen across NumPy versions, so a stored run keeps its interval.
    block = np.random.RandomState(0).permutation(len(distinct)) % MAX_UNITS
    return Units(kind, source, block[source], min(len(distinct), MAX_UNITS))


def _periods(time: np.ndarray, fold: np.ndarray) -> Units:
    """Stretches of about equal size that never part rows of one moment. They lengthen as the series does."""
    n_folds = int(fold[-1] - fold[0]) + 1
    wanted = min(max(isqrt(len(time)) // 2, min(2 * n_folds, 10)), MAX_UNITS)
    _, moment, sizes = np.unique(time, return_inverse=True, return_counts=True)
    middle = sizes.cumsum() - sizes / 2
    used, period = np.unique(middle * wanted // len(time), return_inverse=True)
    return Units("periods", period[moment], period[moment], len(used))
