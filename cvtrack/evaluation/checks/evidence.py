"""What the checks of the data share: a sample of the unsealed rows, sorted once by each column.

Most checks ask one question. When the rows are sorted by a column, how far do the targets of
neighbours differ? That finds any mapping from the column to the target, rising, falling or
arbitrary, without fitting a model.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.plan import Plan
from cvtrack.evaluation.checks.matrix import Columns, as_table, encode

BLOCK_CELLS = 250_000
_SAMPLE_CELLS = 2_500_000


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs of neighbouring rows that a split separates. Each array has an entry for each column."""

    count: np.ndarray
    gap: np.ndarray
    """The sum of their targets' `Evidence.gap`."""

    @property
    def mean(self) -> np.ndarray:
        return self.gap / self.count

    def __add__(self, other: "Pairs") -> "Pairs":
        return Pairs(self.count + other.count, self.gap + other.gap)


@dataclass(frozen=True, eq=False)
class Scan:
    distinct: np.ndarray
    commonest: np.ndarray
    """The share of the rows that have the column's commonest value."""
    tied: Pairs
    """Neighbours with the same value."""
    untied: Pairs
    bordering: Pairs
    """The untied ones that come right after a tie, and so lie in the same parts of the column's range."""


@dataclass(frozen=True, eq=False)
class Evidence:
    data: Dataset
    plan: Plan

    @cached_property
    def table(self) -> Any:
        return as_table(self.data.X)

    @cached_property
    def rows(self) -> np.ndarray:
        """All that are not sealed, in the order of `time` or else of the input."""
        return self.plan.final.train.positions()

    @cached_property
    def sample(self) -> np.ndarray:
        """Shuffled, so that sorting by a column leaves nothing of the input's order among equal values."""
        size = min(
            max(2_000, len(self.rows) // 20),
            max(500, _SAMPLE_CELLS // max(1, self.table.shape[1])),
            50_000,
        )
        return np.random.default_rng(0).choice(self.rows, min(size, len(self.rows)), replace=False)

    @cached_property
    def columns(self) -> Columns:
        return encode(self.table, self.sample)

    @cached_property
    def forward(self) -> bool:
        """Whether training always comes before testing, by `time` or by position."""
        earlier = (
            fold.train.positions().max() < fold.test.positions().min() for fold in self.plan.folds
        )
        return self.data.time is not None or all(earlier)

    @cached_property
    def fold(self) -> np.ndarray:
        """For each row of the input, the first outer fold that tests it, or 0."""
        numbers = np.zeros(len(self.data), dtype=np.int32)
        for fold in reversed([fold for fold in self.plan.folds if fold.repeat == 1]):
            numbers[fold.test.positions()] = fold.number
        return numbers

    @cached_property
    def y(self) -> np.ndarray:
        """For each row of the input, its class or its target's rank among the unsealed rows, from 0 to 1."""
        if self.data.target.classes:
            return self.data.codes.astype(np.int16)
        ranks = np.zeros(len(self.data), dtype=np.float32)
        ranks[self.rows] = pd.Series(self.data.codes[self.rows]).rank(pct=True)
        return ranks

    def gap(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """How far values of `y` differ."""
        return first != second if self.data.target.classes else (first - second) ** 2

    @cached_property
    def chance(self) -> float:
        """The mean gap between two rows drawn at random."""
        y = self.y[self.sample]
        return float(
            1 - ((np.bincount(y) / len(y)) ** 2).sum() if self.data.target.classes else 2 * y.var()
        )

    @cached_property
    def information(self) -> float:
        """What one pair is worth as evidence. Where a class is rare, most pairs agree anyway."""
        return min(0.5, self.chance if self.data.target.classes else 3 * self.chance)

    @cached_property
    def scan(self) -> Scan:
        values, y = self.columns.values, self.y[self.sample]
        side = self.fold[self.sample]
        if self.forward:  # its folds are stretches of time, and would separate too few neighbours
            side = self.sample if self.data.groups is None else self.data.groups[self.sample]
        position = np.arange(1, len(y), dtype=np.int32)
        parts = []
        for block in np.array_split(values, 1 + values.size // BLOCK_CELLS):
            order = np.argsort(block, axis=1, kind="stable")
            ordered, sides, targets = (
                np.take_along_axis(block, order, axis=1),
                side[order],
                y[order],
            )
            step, apart = ordered[:, 1:] != ordered[:, :-1], sides[:, 1:] != sides[:, :-1]
            longest = 1 + (position - np.maximum.accumulate(position * step, axis=1)).max(axis=1)
            gap, tied, untied = (
                self.gap(targets[:, 1:], targets[:, :-1]),
                apart & ~step,
                apart & step,
            )
            bordering = untied & np.pad(~step[:, :-1], ((0, 0), (1, 0)))
            sums = (
                it.sum(axis=1) for pairs in (tied, untied, bordering) for it in (pairs, gap * pairs)
            )
            parts.append(np.array([longest, step.sum(axis=1), *sums], dtype=float))
        longest, steps, *pairs = np.concatenate(parts, axis=1)
        return Scan(
            steps + 1, longest / len(y), Pairs(*pairs[:2]), Pairs(*pairs[2:4]), Pairs(*pairs[4:])
        )
