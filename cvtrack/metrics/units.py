"""The independent units of the tested rows, which the jackknife leaves out one at a time."""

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
    """`rows`, `groups`, `periods` or `folds`."""
    source: np.ndarray
    """For each prediction, the code of its row, group or period."""
    block: np.ndarray
    """For each prediction, the unit that it is left out with, from 0 to `count - 1`."""
    count: int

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


def units_of(predictions: Predictions) -> list[Units]:
    """Return one division of the rows for each declared kind of dependence.

    No seed enters, so two runs on the same rows get the same units and can be paired.
    """
    divisions = []
    if predictions.group is not None:
        divisions.append(make_units("groups", predictions.group))
    if predictions.time is not None:
        periods = _periods(predictions.time, predictions.fold)
        if periods.count > 1:  # rows from a single moment have no order in time to respect
            divisions.append(periods)
    return divisions or [make_units("rows", predictions.row)]


def make_units(kind: str, labels: np.ndarray) -> Units:
    """Return a unit for each label, or for each random block of labels where they are many."""
    source, distinct = pd.factorize(labels, use_na_sentinel=False)
    # RandomState gives the same numbers in every NumPy version, so a stored run keeps its interval.
    block_of_label = np.random.RandomState(0).permutation(len(distinct)) % MAX_UNITS
    return Units(kind, source, block_of_label[source], min(len(distinct), MAX_UNITS))


def _periods(time: np.ndarray, fold: np.ndarray) -> Units:
    """Return periods with about equally many rows, which never part the rows of one moment."""
    n_folds = int(fold[-1] - fold[0]) + 1
    # A longer series gets both more and longer periods.
    n_periods = min(max(isqrt(len(time)) // 2, min(2 * n_folds, 10)), MAX_UNITS)
    _, moment_of_row, sizes = np.unique(time, return_inverse=True, return_counts=True)
    middles = sizes.cumsum() - sizes / 2
    used, period_of_moment = np.unique(middles * n_periods // len(time), return_inverse=True)
    period = period_of_moment[moment_of_row]
    return Units("periods", period, period, len(used))
