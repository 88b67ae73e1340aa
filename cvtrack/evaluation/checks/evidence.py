"""What the checks of the data share: a sample of the rows, sorted once by each column.

Most checks ask one question. When the rows are sorted by a column, how far do the targets of
neighbours differ? That finds any mapping from the column to the target, without fitting a model.
The holdout is never looked at.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.plan import SplitPlan
from cvtrack.evaluation.checks.matrix import NumericColumns, as_table, to_numeric_columns
from cvtrack.evaluation.checks.scales import TARGET_SCALES, TargetScale

BLOCK_CELLS = 250_000
_SAMPLE_CELLS = 2_500_000


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs of neighbouring rows that a split separates. Each array has one entry a column."""

    count: np.ndarray
    total_gap: np.ndarray
    """How far their targets differ, in all."""

    @property
    def mean_gap(self) -> np.ndarray:
        return self.total_gap / self.count

    def __add__(self, other: "Pairs") -> "Pairs":
        return Pairs(self.count + other.count, self.total_gap + other.total_gap)


@dataclass(frozen=True, eq=False)
class Scan:
    """What sorting the sample by each column shows."""

    n_distinct: np.ndarray
    commonest_share: np.ndarray
    """The share of the rows that have the column's commonest value."""
    tied: Pairs
    """Neighbours with the same value."""
    untied: Pairs
    beside_ties: Pairs
    """The untied pairs that follow a tie, and so lie in the same parts of the column's range."""

    @property
    def all_pairs(self) -> Pairs:
        return self.tied + self.untied


@dataclass(frozen=True, eq=False)
class Evidence:
    data: Dataset
    plan: SplitPlan

    @cached_property
    def table(self) -> Any:
        return as_table(self.data.X)

    @cached_property
    def rows(self) -> np.ndarray:
        """The labelled rows outside the holdout, in the order of `time` or else of the input."""
        return self.data.labelled(self.plan.rows.positions())

    @cached_property
    def sample(self) -> np.ndarray:
        """Some of `rows`. They are shuffled, so that equal values keep nothing of their order."""
        wanted = max(2_000, len(self.rows) // 20)
        affordable = max(500, _SAMPLE_CELLS // max(1, self.table.shape[1]))
        size = min(wanted, affordable, 50_000, len(self.rows))
        return np.random.default_rng(0).choice(self.rows, size, replace=False)

    @cached_property
    def columns(self) -> NumericColumns:
        """The features of the sample."""
        return to_numeric_columns(self.table, self.sample)

    @cached_property
    def is_forecast(self) -> bool:
        """Whether training always comes before testing, by `time` or by position."""
        return self.data.time is not None or all(
            fold.train.positions().max() < fold.test.positions().min() for fold in self.plan.folds
        )

    @cached_property
    def fold(self) -> np.ndarray:
        """For each row of the input, the first outer fold that tests it, or 0."""
        numbers = np.zeros(len(self.data), dtype=np.int32)
        for fold in reversed(self.plan.folds):
            if fold.repeat == 1:
                numbers[fold.test.positions()] = fold.number
        return numbers

    @property
    def scale(self) -> TargetScale:
        return TARGET_SCALES[self.data.task.family]

    @cached_property
    def y(self) -> np.ndarray:
        """For each row of the input, its target on `scale`."""
        return self.scale.values(self.data.codes, self.rows)

    @cached_property
    def chance_gap(self) -> float:
        return self.scale.chance_gap(self.y[self.sample])

    @property
    def pair_worth(self) -> float:
        """What one pair is worth as evidence. Where a class is rare, most pairs agree anyway."""
        return min(0.5, self.scale.pair_worth * self.chance_gap)

    @cached_property
    def scan(self) -> Scan:
        values = self.columns.values
        blocks = np.array_split(values, 1 + values.size // BLOCK_CELLS)
        n_distinct, commonest_count, *sums = np.concatenate(
            list(map(self._scan_block, blocks)), axis=1
        )
        return Scan(
            n_distinct,
            commonest_count / len(self.sample),
            tied=Pairs(*sums[0:2]),
            untied=Pairs(*sums[2:4]),
            beside_ties=Pairs(*sums[4:6]),
        )

    def _scan_block(self, block: np.ndarray) -> np.ndarray:
        """Return the figures of `Scan` for some columns, with one row for each figure."""
        order = np.argsort(block, axis=1, kind="stable")
        values = np.take_along_axis(block, order, axis=1)
        sides, y = self._sides[order], self.y[self.sample][order]
        is_step = values[:, 1:] != values[:, :-1]
        is_separated = sides[:, 1:] != sides[:, :-1]
        gaps = self.scale.gap(y[:, 1:], y[:, :-1])

        tied, untied = is_separated & ~is_step, is_separated & is_step
        beside_ties = untied & np.pad(~is_step[:, :-1], ((0, 0), (1, 0)))
        figures = [1 + is_step.sum(axis=1), 1 + equal_predecessors(is_step).max(axis=1)]
        for pairs in (tied, untied, beside_ties):
            figures += [pairs.sum(axis=1), (gaps * pairs).sum(axis=1)]
        return np.array(figures, dtype=float)

    @cached_property
    def _sides(self) -> np.ndarray:
        """For each row of the sample, a code that differs where a split could separate two rows."""
        if not self.is_forecast:
            return self.fold[self.sample]
        # These folds are stretches of time, and would separate too few neighbours.
        return self.sample if self.data.groups is None else self.data.groups[self.sample]


def equal_predecessors(is_step: np.ndarray) -> np.ndarray:
    """Return how many equal values precede each sorted value, given where the values change."""
    position = np.arange(1, is_step.shape[1] + 1, dtype=np.int32)
    return position - np.maximum.accumulate(position * is_step, axis=1)


def is_in_several_folds(folds: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return, for each row, whether the rows with its key are tested in different folds."""
    by_key = pd.Series(folds).groupby(keys)
    return (by_key.transform("min") != by_key.transform("max")).to_numpy()
