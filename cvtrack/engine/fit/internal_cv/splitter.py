"""Drawing the splits inside one fit.

A splitter is told nothing about its rows but their features, which earlier steps have changed, and
their labels. It recognises them by those labels, among the rows of the fit and the training sides
that splitters around it gave out. Rows that it does not recognise fail the fit.
"""

import warnings
from collections import defaultdict
from copy import copy
from inspect import signature
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing  # public, despite its name

from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.holdout import set_aside, shuffled_units
from cvtrack.data.splits.splitters import ForwardSplit

FOLDS = 5
WATCHED_SHARE = 0.1
_REORDERINGS = 20
Pair = tuple[np.ndarray, np.ndarray]


class Known:
    """The lists of rows that an estimator inside one fit can be fitted on."""

    def __init__(self, data: Dataset, seed: int, gap: Any) -> None:
        self.data, self.seed, self.gap = data, seed, gap
        self.over = False
        self._by_size: dict[int, list[np.ndarray]] = defaultdict(
            list, {len(data): [np.arange(len(data))]}
        )

    def close(self) -> None:
        """A fitted step can stay in the cache for long, and should keep no rows alive."""
        self.over, self.data = True, self.data.take(np.arange(0))
        self._by_size.clear()

    def matches(self, n_rows: int, y: Any) -> list[np.ndarray]:
        return [rows for rows in self._by_size[n_rows] if self._could_be(rows, y)]

    def hand_out(self, rows: np.ndarray, train: np.ndarray) -> np.ndarray:
        """Note a training side. If its labels read like another's, it is reordered until they do not."""
        random = np.random.RandomState(self.seed)
        for _ in range(_REORDERINGS):
            alike = self.matches(len(train), self.data.codes[rows[train]])
            if any(np.array_equal(it, rows[train]) for it in alike):
                return train
            if not alike:
                break
            train = random.permutation(train)
        self._by_size[len(train)].append(rows[train])
        return train

    def _could_be(self, rows: np.ndarray, y: Any) -> bool:
        """Wrappers rename classes, merge them, or rescale a quantity."""
        seen, ours = np.asarray(y), self.data.codes[rows]
        if seen.shape not in ((len(rows),), (len(rows), 1)):
            return True
        seen = seen.ravel()
        if self.data.target.classes:
            return len(np.unique(ours * len(rows) + pd.factorize(seen)[0])) == len(np.unique(ours))
        steps = np.diff(seen[np.argsort(ours)].astype(float))
        return bool((steps >= 0).all() or (steps <= 0).all())


class OwnSplitter:
    """Stands in for the `cv` that an estimator was given."""

    def __init__(self, given: Any, owner: str, nests: bool, known: Known) -> None:
        self._given, self._owner, self._nests, self._known = given, owner, nests, known

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Any:
        known = self._known
        found = known.matches(X.shape[0] if hasattr(X, "shape") else len(X), y)
        if len(found) != 1:
            raise ValueError(
                f"{self._owner} splits rows that something around it has resampled, so their "
                "groups and times are unknown. Take it out of the resampling estimator, or use one "
                "without `cv` there."
            )
        [rows] = found
        pairs = self._pairs(known.data.take(rows), X, y)
        return iter(
            [(known.hand_out(rows, train) if self._nests else train, test) for train, test in pairs]
        )

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        if X is not None:
            return len(list(self.split(X, y)))
        if hasattr(self._given, "split"):
            return getattr(self._given, "n_splits", FOLDS)
        return 1 if _is_share(self._given) else self._given or FOLDS

    def _pairs(self, data: Dataset, X: Any, y: Any) -> list[Pair]:
        given, seed, gap = self._given, self._known.seed, self._known.gap
        if hasattr(given, "split"):
            with warnings.catch_warnings(
                action="ignore"
            ):  # about groups that go unused, which the audit counts
                return [self._audited(data, *pair) for pair in given.split(X, y, data.groups)]
        if _is_share(given):
            return [_one_pair(data, given, seed, gap, self._owner)]
        pairs = (
            _by_group(data, given or FOLDS, seed)
            if data.time is None
            else _forward(data, given or FOLDS, gap)
        )
        if not pairs:
            raise ValueError(_too_few(self._owner, data))
        return pairs

    def _audited(self, data: Dataset, train: np.ndarray, test: np.ndarray) -> Pair:
        shared = data.groups is not None and np.isin(data.groups[test], data.groups[train]).any()
        if shared or (data.time is not None and data.time[train].max() >= data.time[test].min()):
            fault = (
                "puts a group on both sides"
                if shared
                else "trains on rows that are not earlier than its test rows"
            )
            raise ValueError(f"The `cv` of {self._owner} {fault}. Give it a fold count.")
        return train, test

    def __deepcopy__(self, memo: Any) -> "OwnSplitter":
        return self  # every clone must know what the others were given

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Once the fit is over it is pickled as the user's own `cv`, so the model carries no code or row of ours."""
        return (copy, (self._given,)) if self._known.over else super().__reduce_ex__(protocol)


def _is_share(given: Any) -> bool:
    return isinstance(given, Real) and not isinstance(given, Integral)


def _by_group(data: Dataset, count: int, seed: int) -> list[Pair]:
    """Groups are dealt out stratum by stratum. StratifiedGroupKFold would often take longer than the fits."""
    unit, strata = shuffled_units(data, seed)
    order = np.concatenate(strata)
    if len(order) < 2:
        return []
    # Calibrating or scoring on a fold without the rarest class would mean nothing.
    count = min(count, max(2, len(strata[0]) if data.target.classes else len(order)))
    fold = (np.argsort(order) % count)[unit]
    return [(np.flatnonzero(fold != it), np.flatnonzero(fold == it)) for it in range(count)]


def _forward(data: Dataset, count: int, gap: Any) -> list[Pair]:
    """The gap, or a rare class, can leave the earliest folds with nothing to learn from."""
    assert data.time is not None
    count = min(count, len(np.unique(data.time)) - 1)
    pairs = ForwardSplit(count, gap or 0).split(data.time, data.groups) if count >= 2 else []
    return [pair for pair in pairs if _usable(data, pair)]


def _one_pair(data: Dataset, share: float, seed: int, gap: Any, owner: str) -> Pair:
    test, too_near = set_aside(data, share, seed, gap)
    pair = np.delete(np.arange(len(data)), np.concatenate([test, too_near])), test
    if not _usable(data, pair):
        raise ValueError(_too_few(owner, data))
    return pair


def _usable(data: Dataset, pair: Pair) -> bool:
    return all(len(np.unique(data.codes[side])) > bool(data.target.classes) for side in pair)


def _too_few(owner: str, data: Dataset) -> str:
    return (
        f"{owner} cannot split its {len(data):,} training rows again: too few groups, times or "
        "rows of a class are left on one side. Use fewer folds around it, a larger validation "
        "share, or a model without its own split."
    )


def fit_watching(
    step: Any, X: Any, weights: dict[str, Any], data: Dataset, seed: int, gap: Any
) -> Any:
    """Fit a predictor that stops early, on rows that we set aside."""
    size = getattr(step, "validation_fraction", WATCHED_SHARE)
    train, test = _one_pair(
        data, size if size < 1 else size / len(data), seed, gap, type(step).__name__
    )
    X_test, y_test = _safe_indexing(X, test), data.y.take(test)
    # scikit-learn, LightGBM and XGBoost each have their own names, and take those that they know.
    offered = {"X_val": X_test, "y_val": y_test, "eval_set": [(X_test, y_test)], "verbose": False}
    if (weight := weights.get("sample_weight")) is not None:
        offered |= {"sample_weight": weight[train], "sample_weight_val": weight[test]}
        offered |= {"eval_sample_weight": [weight[test]], "sample_weight_eval_set": [weight[test]]}
    arguments = {name: it for name, it in offered.items() if name in signature(step.fit).parameters}
    with warnings.catch_warnings():
        # LightGBM would rather have `eval_y`, but does not translate the labels in it.
        warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
        return step.fit(_safe_indexing(X, train), data.y.take(train), **arguments)
