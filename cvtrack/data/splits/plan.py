"""The split plan: which rows every fit of an evaluation trains and tests on. It is drawn once."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

import numpy as np

from cvtrack.common.hashing import short_hash

FINAL = 0
"""The fold number of the search on all rows. Outer folds count from 1."""

OTHER_FOLDS = "the other outer folds"
"""The `inner_description` of a fold whose inner folds are the remaining outer ones."""

NO_ROWS = np.array([], dtype=int)

TrainTest = tuple[np.ndarray, np.ndarray]
"""The positions of a split's training rows and test rows."""


@dataclass(frozen=True)
class RowSet:
    """A list of row positions, packed so that thousands are cheap to keep, send and store."""

    key: str
    size: int
    packed: bytes = field(compare=False, repr=False)
    """The differences between successive positions, as little-endian int32, zlib-compressed."""

    @classmethod
    def of(cls, positions: np.ndarray) -> "RowSet":
        steps = np.diff(positions, prepend=0).astype("<i4").tobytes()
        return cls(short_hash(steps, 24), len(positions), zlib.compress(steps, 1))

    def positions(self) -> np.ndarray:
        steps = zlib.decompressobj().decompress(self.packed, 4 * self.size + 1)
        return np.cumsum(np.frombuffer(steps, "<i4", self.size), dtype=np.intp)


@dataclass(frozen=True)
class InnerFold:
    train: RowSet
    test: RowSet
    turn: int
    """Orders a trial's inner folds. Searches that share a fit give it the same turn."""
    seed: int


@dataclass(frozen=True)
class Fold:
    """An outer fold, or the final search, which has no test rows."""

    number: int
    repeat: int
    train: RowSet
    test: RowSet
    inner: tuple[InnerFold, ...]
    split_seed: int
    inner_split_seed: int
    inner_description: str

    @property
    def name(self) -> str:
        return fold_name(self.number)

    def inner_order(self, trial: int) -> list[int]:
        """Return the order in which a trial visits the inner folds.

        Each trial starts on another fold, so that no one fold decides all pruning.
        """
        n_turns = len(self.inner)
        if self.inner_description == OTHER_FOLDS:
            n_turns += 1  # this fold's own turn is left out
        turns = [(inner.turn - trial) % n_turns for inner in self.inner]
        return sorted(range(len(turns)), key=turns.__getitem__)


@dataclass(frozen=True)
class SplitPlan:
    folds: tuple[Fold, ...]
    final: Fold
    rows: RowSet
    """All that are evaluated, in time order. Under a window, the final model trains on fewer."""
    holdout: RowSet
    description: str
    """The outer splitter, as text."""

    def __iter__(self) -> Iterator[Fold]:
        """Yield the final search, then the outer folds."""
        yield self.final
        yield from self.folds

    @cached_property
    def is_forward(self) -> bool:
        """Whether the outer folds move through the rows, so that no fold trains on the last."""

        def is_trained_on(tested: Fold) -> bool:
            rows = tested.test.positions()
            return any(np.isin(rows, fold.train.positions()).any() for fold in self.folds)

        ends = self.folds[0], self.folds[-1]
        return len(self.folds) > 1 and not all(map(is_trained_on, ends))

    @cached_property
    def tests_overlap(self) -> bool:
        """Whether some row is tested more than once within a repeat."""
        for _, folds in groupby(self.folds, lambda fold: fold.repeat):
            rows = np.concatenate([fold.test.positions() for fold in folds])
            if len(np.unique(rows)) < len(rows):
                return True
        return False


@dataclass(frozen=True)
class Split:
    """One outer fold. All rows are positions in the input.

    It unpacks as `(train, test)`, so a list of them can be passed as `outer`, or as the `cv` of
    a scikit-learn function.
    """

    _fold: Fold

    @property
    def train(self) -> np.ndarray:
        """The training rows."""
        return self._fold.train.positions()

    @property
    def test(self) -> np.ndarray:
        """The test rows."""
        return self._fold.test.positions()

    @property
    def inner(self) -> list[TrainTest]:
        """The training and validation rows of each inner fold."""
        return [(inner.train.positions(), inner.test.positions()) for inner in self._fold.inner]

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter((self.train, self.test))

    def __repr__(self) -> str:
        fold = self._fold
        return (
            f"Split(train={fold.train.size} rows, test={fold.test.size} rows, "
            f"inner={len(fold.inner)} pairs)"
        )


def fold_name(number: int) -> str:
    return "final" if number == FINAL else f"fold {number}"
