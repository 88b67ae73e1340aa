"""Shuffled splits that scikit-learn has no splitter for."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.holdout import set_aside
from cvtrack.data.splits.plan import TrainTest


@dataclass(frozen=True)
class SingleSplit:
    """Tests on a share of the rows: stratified, and in whole groups."""

    test_size: float
    random_state: int

    def split(self, data: Dataset) -> Iterator[TrainTest]:
        test = set_aside(data, self.test_size, self.random_state).rows
        yield np.delete(np.arange(len(data)), test), test

    def __repr__(self) -> str:
        return f"SingleSplit(test_size={self.test_size:g})"


@dataclass(frozen=True)
class BalancedKFold:
    """Deals the rows out in turn: class by class and, within a class, by their `stratify`.

    StratifiedKFold on both together would let the classes go uneven where strata are small.
    """

    n_splits: int
    random_state: int
    shuffle: ClassVar[bool] = True

    def split(self, data: Dataset) -> Iterator[TrainTest]:
        if len(data) < self.n_splits:
            raise ValueError("There are more folds than rows.")
        draws = np.random.RandomState(self.random_state).random_sample(len(data))
        fold = np.argsort(np.lexsort((draws, data.fold_strata))) % self.n_splits
        for number in range(self.n_splits):
            yield np.flatnonzero(fold != number), np.flatnonzero(fold == number)

    def __repr__(self) -> str:
        return f"BalancedKFold(n_splits={self.n_splits})"
