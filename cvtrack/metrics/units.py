"""The independent units of the tested rows, which the jackknife leaves out one at a time."""

from dataclasses import dataclass
from math import isqrt

import numpy as np
import pandas as pd

from cvtrack.metrics.predictions import Predictions, equal_runs

MAX_UNITS = 100
"""More rows or groups than this are dealt into this many blocks, which bounds the cost."""

_FEWER_UNITS = 20
_MAX_ROWS_IF_SLOW = 20_000


@dataclass(frozen=True, eq=False)
class Units:
    kind: str
    """`rows`, `groups`, `periods` or `folds`."""
    source: np.ndarray
    """For each prediction, the code of its row, group or period."""
    block: np.ndarray
    """For each prediction, the unit that it is left out with, from 0 to `count - 1`."""
    count: int

    def take(self, entries: np.ndarray | slice) -> "Units":
        return Units(self.kind, self.source[entries], self.block[entries], self.count)

    def sums(
        self, values: np.ndarray | None, column: np.ndarray | None = None, n_columns: int = 1
    ) -> np.ndarray:
        return leave_out_sums(self.block, self.count, values, column, n_columns)


def leave_out_sums(
    block: np.ndarray,
    n_units: int,
    values: np.ndarray | None,
    column: np.ndarray | None,
    n_columns: int,
) -> np.ndarray:
    """Return the sum of `values` over all rows, and then without each unit in turn.

    With `column`, there is a sum for each of its codes. Without `values`, rows are counted.
    """
    cells = block if column is None else block * n_columns + column
    # The first row stays empty, since nothing is left out of the first sum.
    left_out = np.bincount(cells + n_columns, values, (n_units + 1) * n_columns)
    left_out = left_out.reshape(n_units + 1, n_columns)
    sums = left_out.sum(axis=0, dtype=float) - left_out
    return sums[:, 0] if column is None else sums


def units_of(
    predictions: Predictions, is_forward: bool = False, is_slow: bool = False
) -> list[Units]:
    """Return one division of the rows for each kind of dependence between them.

    No seed enters, so two runs on the same rows get the same units and can be paired.
    """
    limit = _FEWER_UNITS if is_slow and len(predictions.y) > _MAX_ROWS_IF_SLOW else MAX_UNITS
    time = predictions.row if is_forward and predictions.time is None else predictions.time
    divisions = []
    if predictions.group is not None:
        divisions.append(_blocks("groups", predictions.group, limit))
    if time is not None:
        periods = _periods(time, predictions.fold, limit)
        if periods.count > 1:  # rows from a single moment have no order in time to respect
            divisions.append(periods)
    return divisions or [_blocks("rows", predictions.row, limit)]


def _blocks(kind: str, labels: np.ndarray, limit: int) -> Units:
    """Return a unit for each label, or for each random block of labels where they are many."""
    source, distinct = pd.factorize(labels, use_na_sentinel=False)
    # RandomState gives the same numbers in every NumPy version, so stored values can be paired.
    block_of_label = np.random.RandomState(0).permutation(len(distinct)) % limit
    return Units(kind, source, block_of_label[source], min(len(distinct), limit))


def _periods(time: np.ndarray, fold: np.ndarray, limit: int) -> Units:
    """Return periods that are equal parts of one fold each, or else runs of whole folds."""
    folds = equal_runs(fold)
    # A longer series gets both more and longer periods.
    wanted = min(max(isqrt(len(time)) // 2, min(2 * len(folds), 10)), limit)
    per_fold = max(wanted // len(folds), 1)
    period = np.zeros(len(time), dtype=int)
    for position, entries in enumerate(folds):
        _, moment, sizes = np.unique(time[entries], return_inverse=True, return_counts=True)
        part = (sizes.cumsum() - sizes / 2) * per_fold // len(moment)  # a moment is never parted
        period[entries] = position * min(wanted, len(folds)) // len(folds) * per_fold + part[moment]
    used, period = np.unique(period, return_inverse=True)
    return Units("periods", period, period, len(used))
