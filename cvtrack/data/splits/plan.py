"""The split plan: every row assignment of an evaluation, drawn once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cvtrack.data.splits.rows import Rows

FINAL = 0
"""The fold number of the search on all rows. Outer folds count from 1."""
OTHER_FOLDS = "the other outer folds"


@dataclass(frozen=True)
class Pair:
    train: Rows
    test: Rows
    turn: int
    """Orders a trial's inner folds. Two searches that share a fit give it the same turn, and reach it together."""
    seed: int


@dataclass(frozen=True)
class Fold:
    number: int
    repeat: int
    train: Rows
    test: Rows
    """Empty for the final search."""
    inner: tuple[Pair, ...]
    split_seed: int
    inner_split_seed: int
    inner_scheme: str

    @property
    def name(self) -> str:
        return "final" if self.number == FINAL else f"fold {self.number}"

    def inner_order(self, trial: int) -> list[int]:
        """Each trial starts on another inner fold, so that no one fold decides every race."""
        turns = len(self.inner) + (self.inner_scheme == OTHER_FOLDS)
        return sorted(range(len(self.inner)), key=lambda at: (self.inner[at].turn - trial) % turns)


@dataclass(frozen=True)
class Plan:
    folds: tuple[Fold, ...]
    final: Fold
    sealed: Rows
    scheme: str

    def __iter__(self) -> Iterator[Fold]:
        """The final search, then the outer folds."""
        yield self.final
        yield from self.folds


@dataclass(frozen=True)
class Split:
    """An outer fold as users see it. All rows are positions in the input."""

    _fold: Fold

    @property
    def train(self) -> np.ndarray:
        return self._fold.train.positions()

    @property
    def test(self) -> np.ndarray:
        return self._fold.test.positions()

    @property
    def inner(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(pair.train.positions(), pair.test.positions()) for pair in self._fold.inner]

    def __iter__(self) -> Iterator[np.ndarray]:
        """Unpacks as (train, test), so that a list of splits can be passed as `outer` or as scikit-learn's `cv`."""
        return iter((self.train, self.test))

    def __repr__(self) -> str:
        fold = self._fold
        return f"Split(train={fold.train.size} rows, test={fold.test.size} rows, inner={len(fold.inner)} pairs)"
