"""Drawing the splits inside one fit.

A splitter sees only features, which earlier steps have changed, and labels. So it recognises its
rows by their labels, among the rows of the fit and the training sides that the splitters around it
gave out. Rows that it does not recognise fail the fit.
"""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd

from cvtrack.adapters.adapter import FitInput
from cvtrack.adapters.registry import adapter_for
from cvtrack.common.types import Estimator
from cvtrack.data.containers import length_of
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.forward import ForwardSplit
from cvtrack.data.splits.holdout import set_aside, shuffled_strata
from cvtrack.data.splits.leaks import find_leaks
from cvtrack.data.splits.plan import TrainTest

DEFAULT_FOLDS = 5
_MAX_REORDERINGS = 20


class KnownRows:
    """The lists of rows that an estimator inside one fit can be fitted on."""

    def __init__(self, data: Dataset, seed: int, gap: Any) -> None:
        self.data = data
        self.seed = seed
        self.gap = gap
        self.is_closed = False
        self._by_size: dict[int, list[np.ndarray]] = defaultdict(list)
        self._by_size[len(data)].append(np.arange(len(data)))

    def close(self) -> None:
        """Drop all rows. A fitted step can stay in the cache for long, and must not keep them."""
        self.is_closed = True
        self.data = self.data.take(np.arange(0))
        self._by_size.clear()

    def matches(self, n_rows: int, y: Any) -> list[np.ndarray]:
        """Return the known lists of `n_rows` rows whose labels could be `y`."""
        return [rows for rows in self._by_size[n_rows] if self._could_be(rows, y)]

    def find(self, given: FitInput) -> np.ndarray | None:
        """Return the rows that a fit was given, if groups or time matter and the rows are known."""
        if not self.data.has_dependent_rows:
            return None
        matches = self.matches(length_of(given.X) or 0, given.y)
        return matches[0] if len(matches) == 1 else None

    def data_of(self, given: FitInput, owner: str) -> tuple[np.ndarray, Dataset]:
        """Return the rows that the estimator `owner` is about to split, and their data."""
        rows = self.find(given)
        if rows is None:
            raise ValueError(
                f"{owner} splits rows that something around it has resampled, so their groups and "
                "times are unknown. Take it out of the resampling estimator, or use one without "
                "`cv` or early stopping there."
            )
        return rows, self.data.take(rows)

    def split_for_watching(self, estimator: Estimator, given: FitInput) -> TrainTest:
        """Return the rows that an estimator which stops early trains on, and those it watches."""
        owner = type(estimator).__name__
        if self.data.has_dependent_rows:
            _, data = self.data_of(given, owner)
        else:  # a wrapper may have resampled the rows, but only their labels matter
            labels = np.asarray(given.y)
            is_one_target = labels.size == len(labels) and not labels.dtype.names
            y = pd.Series(labels.ravel() if is_one_target else np.zeros(len(labels)))
            data = Dataset(None, y, self.data.task)
        size = adapter_for(estimator).watched_size(estimator)
        return single_split(
            data, size if size < 1 else size / len(data), self.seed, self.gap, owner
        )

    def note(self, rows: np.ndarray | None) -> None:
        """Note rows that something further inside may be fitted on, if they are known."""
        if rows is not None and not any(
            np.array_equal(rows, known) for known in self._by_size[len(rows)]
        ):
            self._by_size[len(rows)].append(rows)

    def add(self, rows: np.ndarray, train: np.ndarray) -> np.ndarray:
        """Note `rows[train]`, and return `train`, reordered if its labels match another's."""
        random = np.random.RandomState(self.seed)
        for _ in range(_MAX_REORDERINGS):
            alike = self.matches(len(train), self.data.labels(rows[train]))
            if any(np.array_equal(known, rows[train]) for known in alike):
                return train
            if not alike:
                break
            train = random.permutation(train)
        self._by_size[len(train)].append(rows[train])
        return train

    def _could_be(self, rows: np.ndarray, y: Any) -> bool:
        seen, codes, task = np.asarray(y), self.data.codes[rows], self.data.task
        if seen.shape in ((len(rows),), (len(rows), 1)):
            return task.could_be_relabelled(codes, seen.ravel())
        return seen.shape != codes.shape or np.array_equal(task.encode(seen), codes)


class InternalSplitter:
    """Stands in for the `cv` that the estimator named `owner` was given."""

    def __init__(self, given: Any, owner: str, is_split_again: bool, known: KnownRows) -> None:
        self._given = given
        self._owner = owner
        self._is_split_again = is_split_again
        self._known = known

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[TrainTest]:
        rows, data = self._known.data_of(FitInput(X, y, {}), self._owner)
        splits = self._draw(data, X, y)
        if self._is_split_again:
            splits = [(self._known.add(rows, train), test) for train, test in splits]
        return iter(splits)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        if X is not None:
            return len(list(self.split(X, y)))
        if hasattr(self._given, "split"):
            return getattr(self._given, "n_splits", DEFAULT_FOLDS)
        return 1 if _is_share(self._given) else self._given or DEFAULT_FOLDS

    def _draw(self, data: Dataset, X: Any, y: Any) -> list[TrainTest]:
        given, seed, gap = self._given, self._known.seed, self._known.gap
        if hasattr(given, "split"):
            # It may warn that it ignores the groups. The audit judges that.
            with warnings.catch_warnings(action="ignore"):
                return [self._audited(split, data) for split in given.split(X, y, data.groups)]
        if _is_share(given):
            return [single_split(data, given, seed, gap, self._owner)]
        if data.time is None:
            splits = _group_splits(data, given or DEFAULT_FOLDS, seed)
        else:
            splits = _forward_splits(data, given or DEFAULT_FOLDS, gap)
        if not splits:
            raise _too_few_rows(self._owner, data)
        return splits

    def _audited(self, split: TrainTest, data: Dataset) -> TrainTest:
        leaks = find_leaks(split, data.groups, data.time)
        if leaks.shared_groups:
            fault = "puts a group on both sides"
        elif leaks.late_training_rows:
            fault = "trains on rows that are not earlier than its test rows"
        else:
            return split
        raise ValueError(f"The `cv` of {self._owner} {fault}. Give it a fold count.")

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # every clone must know what the others were given

    def __reduce_ex__(self, protocol: Any) -> Any:
        """After the fit, pickle as the user's own `cv`, so that the model holds nothing of ours."""
        if self._known.is_closed:
            return copy, (self._given,)
        return super().__reduce_ex__(protocol)


def single_split(data: Dataset, share: float, seed: int, gap: Any, owner: str) -> TrainTest:
    """Return a split that tests on `share` of the rows, drawn as a holdout is."""
    test, too_near = set_aside(data, share, seed, gap)
    split = np.delete(np.arange(len(data)), np.concatenate([test, too_near])), test
    if not _is_usable(split, data):
        raise _too_few_rows(owner, data)
    return split


def _is_share(given: object) -> bool:
    return isinstance(given, Real) and not isinstance(given, Integral)


def _group_splits(data: Dataset, n_folds: int, seed: int) -> list[TrainTest]:
    """Deal the groups out, stratum by stratum. StratifiedGroupKFold can outlast the fits."""
    unit_of_row, strata = shuffled_strata(data, seed)
    units = np.concatenate(strata)
    if len(units) < 2:
        return []
    # Calibrating or scoring on a fold without the rarest class would mean nothing.
    scarcest = strata[0] if data.task.stratified else units
    n_folds = min(n_folds, max(2, len(scarcest)))
    fold_of_row = (np.argsort(units) % n_folds)[unit_of_row]
    return [
        (np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold))
        for fold in range(n_folds)
    ]


def _forward_splits(data: Dataset, n_folds: int, gap: Any) -> list[TrainTest]:
    """Split forward in time, without the early folds that the gap or a rare class makes useless."""
    assert data.time is not None
    n_folds = min(n_folds, len(np.unique(data.time)) - 1)
    if n_folds < 2:
        return []
    splits = ForwardSplit(n_folds, gap or 0).split(data.timeline(), data.groups)
    return [split for split in splits if _is_usable(split, data)]


def _is_usable(split: TrainTest, data: Dataset) -> bool:
    return all(
        data.one_target.take(side).nunique() >= data.task.min_distinct_values for side in split
    )


def _too_few_rows(owner: str, data: Dataset) -> ValueError:
    return ValueError(
        f"{owner} cannot split its {len(data):,} training rows again: too few groups, times or "
        "rows of a class are left on one side. Use fewer folds around it, a larger validation "
        "share, or a model without its own split."
    )
