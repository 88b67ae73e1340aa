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

from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.holdout import set_aside, shuffled_strata
from cvtrack.data.splits.leaks import find_leaks
from cvtrack.data.splits.plan import TrainTest
from cvtrack.data.splits.splitters import ForwardSplit

DEFAULT_FOLDS = 5
WATCHED_SHARE = 0.1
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

    def add(self, rows: np.ndarray, train: np.ndarray) -> np.ndarray:
        """Note `rows[train]`, and return `train`, reordered if its labels match another's."""
        random = np.random.RandomState(self.seed)
        for _ in range(_MAX_REORDERINGS):
            alike = self.matches(len(train), self.data.codes[rows[train]])
            if any(np.array_equal(known, rows[train]) for known in alike):
                return train
            if not alike:
                break
            train = random.permutation(train)
        self._by_size[len(train)].append(rows[train])
        return train

    def _could_be(self, rows: np.ndarray, y: Any) -> bool:
        seen = np.asarray(y)
        if seen.shape not in ((len(rows),), (len(rows), 1)):
            return True
        return self.data.task.could_be_relabelled(self.data.codes[rows], seen.ravel())


class InternalSplitter:
    """Stands in for the `cv` that the estimator named `owner` was given."""

    def __init__(self, given: Any, owner: str, has_inner_splitters: bool, known: KnownRows) -> None:
        self._given = given
        self._owner = owner
        self._has_inner_splitters = has_inner_splitters
        self._known = known

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[TrainTest]:
        matches = self._known.matches(X.shape[0] if hasattr(X, "shape") else len(X), y)
        if len(matches) != 1:
            raise ValueError(
                f"{self._owner} splits rows that something around it has resampled, so their "
                "groups and times are unknown. Take it out of the resampling estimator, or use one "
                "without `cv` there."
            )
        [rows] = matches
        splits = self._draw(self._known.data.take(rows), X, y)
        if self._has_inner_splitters:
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
    splits = ForwardSplit(n_folds, gap or 0).split(data.time, data.groups)
    return [split for split in splits if _is_usable(split, data)]


def _is_usable(split: TrainTest, data: Dataset) -> bool:
    return all(len(np.unique(data.codes[side])) >= data.task.min_distinct_values for side in split)


def _too_few_rows(owner: str, data: Dataset) -> ValueError:
    return ValueError(
        f"{owner} cannot split its {len(data):,} training rows again: too few groups, times or "
        "rows of a class are left on one side. Use fewer folds around it, a larger validation "
        "share, or a model without its own split."
    )
