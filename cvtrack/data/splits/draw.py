"""Drawing the split plan."""

import re
import warnings
from collections.abc import Callable, Iterator
from copy import copy, deepcopy
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit

from cvtrack.common.seeds import derive_seed
from cvtrack.data.containers import length_of, take, take_each
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.forward import ForwardSplit
from cvtrack.data.splits.holdout import draw_holdout
from cvtrack.data.splits.leave_one_out import BalancedLeaveOneOut
from cvtrack.data.splits.plan import (
    FINAL,
    NO_ROWS,
    OTHER_FOLDS,
    Fold,
    InnerFold,
    RowSet,
    SplitPlan,
    TrainTest,
)
from cvtrack.data.splits.shuffled import BalancedKFold, SingleSplit
from cvtrack.data.splits.splitters import (
    Folds,
    SplitRule,
    check_can_stratify,
    gap_of,
    seeded_splitter,
)
from cvtrack.exceptions import InputError

MAX_FOLDS = 20_000
MAX_INNER_FOLDS = 1_000_000


def draw_plan(
    data: Dataset,
    outer: SplitRule,
    inner: SplitRule | None,
    seed: int,
    holdout: float | None = None,
) -> SplitPlan:
    """Draw the holdout, the outer folds and, unless `inner` is None, the inner folds."""
    holdout_rows, too_near = draw_holdout(data, holdout, gap_of(outer))
    rows = np.delete(np.arange(len(data)), np.concatenate([holdout_rows, too_near]))
    folds = list(_outer_folds(outer, data, rows, seed))

    if data.time is not None:
        rows = rows[np.argsort(data.time[rows], kind="stable")]
    final = _fold(FINAL, 1, (_within_window(outer, data, rows), NO_ROWS), folds[0].split_seed)

    if inner is not None:
        check_can_stratify("inner", inner, data)
        limit = MAX_INNER_FOLDS // len(folds)
        if isinstance(inner, Folds) and _can_reuse_outer_folds(outer, inner, data):
            folds = list(_with_other_folds_as_inner(folds, int(inner.folds) + 1))
        else:
            folds = [_with_inner_folds(fold, inner, data, seed, limit) for fold in folds]
        final = _with_inner_folds(final, inner, data, seed, limit)
    return SplitPlan(
        tuple(folds), final, RowSet.of(rows), RowSet.of(holdout_rows), _describe(outer, data)
    )


def _within_window(outer: SplitRule, data: Dataset, rows: np.ndarray) -> np.ndarray:
    """Return the latest of some rows in time order: as many as an outer fold may train on."""
    if isinstance(outer, Folds) and outer.window:
        return rows[data.timeline(rows).latest_start(outer.window) :]
    if isinstance(outer, TimeSeriesSplit) and outer.max_train_size:
        return rows[-outer.max_train_size :]
    return rows


def _fold(number: int, repeat: int, split: TrainTest, seed: int) -> Fold:
    train, test = map(RowSet.of, split)
    return Fold(number, repeat, train, test, (), seed, seed, "none")


def _outer_folds(outer: SplitRule, data: Dataset, rows: np.ndarray, seed: int) -> Iterator[Fold]:
    times_tested = np.zeros(len(data), dtype=int)
    scored = data.labelled(rows)
    repeat = 1
    splits = _draw("outer", outer, data, rows, partial(derive_seed, seed, "outer"), MAX_FOLDS)
    for number, (split, split_seed) in enumerate(splits, 1):
        yield _fold(number, repeat, split, split_seed)
        # A repeat ends when every row has been tested once, whichever splitter drew it.
        times_tested[split[1]] += 1
        if (times_tested[scored] == 1).all():
            times_tested[:] = 0
            repeat += 1


def _with_inner_folds(fold: Fold, inner: SplitRule, data: Dataset, seed: int, limit: int) -> Fold:
    if not fold.train.size:  # the audit explains this better
        return fold
    seed_of_repeat = partial(derive_seed, seed, "inner", fold.number)
    # A bootstrap sample holds rows several times. All copies of one must stay on one side.
    rows = fold.train.positions()
    if data.groups is not None and np.ptp(data.groups[rows]) == 0:
        raise InputError(
            f"Outer {fold.name} trains on a single group, so no other is left to tune on. Evaluate "
            "one model with fixed parameters, or get a further group."
        )
    distinct = pd.unique(rows)
    splits = _draw(f"inner ({fold.name})", inner, data, distinct, seed_of_repeat, limit)

    def with_copies(train: np.ndarray) -> np.ndarray:
        return train if len(distinct) == len(rows) else rows[np.isin(rows, train)]

    inner_folds = tuple(
        InnerFold(RowSet.of(with_copies(train)), RowSet.of(test), turn, split_seed)
        for turn, ((train, test), split_seed) in enumerate(splits)
    )
    return replace(
        fold,
        inner=inner_folds,
        inner_split_seed=inner_folds[0].seed,
        inner_description=_describe(inner, data),
    )


def _can_reuse_outer_folds(outer: SplitRule, inner: Folds, data: Dataset) -> bool:
    """Return whether the other outer folds are just the kind of inner folds that were asked for."""
    if not isinstance(inner.folds, int) or inner.repeats > 1 or data.time is not None:
        return False
    given, _ = seeded_splitter(outer, data, 0)
    wanted, _ = seeded_splitter(inner, data, 0)
    return type(given) is type(wanted) and given.shuffle and given.n_splits == inner.folds + 1


def _with_other_folds_as_inner(folds: list[Fold], folds_per_repeat: int) -> Iterator[Fold]:
    """Give each fold the other folds of its repeat as inner folds.

    A fit without folds i and j then serves both searches: that of i scores it on j, and that of j
    scores it on i.
    """

    @cache
    def train_without(first: int, second: int) -> RowSet:
        train = folds[first].train.positions()
        return RowSet.of(train[np.isin(train, folds[second].train.positions())])

    for i, fold in enumerate(folds):
        start = i - i % folds_per_repeat
        inner_folds = tuple(
            InnerFold(
                train=train_without(min(i, j), max(i, j)),
                test=folds[j].test,
                turn=(i + j) % folds_per_repeat,
                seed=fold.split_seed,
            )
            for j in range(start, start + folds_per_repeat)
            if j != i
        )
        yield replace(fold, inner=inner_folds, inner_description=OTHER_FOLDS)


def _draw(
    loop: str,
    rule: SplitRule,
    data: Dataset,
    rows: np.ndarray,
    seed_of_repeat: Callable[[int], int],
    limit: int,
) -> Iterator[tuple[TrainTest, int]]:
    """Yield each split of `rows`, as positions in the input, with the seed that it was drawn by."""
    repeats = rule.repeats if isinstance(rule, Folds) else 1
    count = 0
    for repeat in range(1, repeats + 1):
        splitter, seed = seeded_splitter(rule, data, seed_of_repeat(repeat))
        try:
            for train, test in _split(splitter, data, rows, limit // repeats):
                split = train, data.labelled(test)
                if len(test) and not len(split[1]):
                    continue  # there is nothing to score
                count += 1
                if count > limit:
                    raise ValueError(f"There are more than {limit:,} of them, which is the limit.")
                yield split, seed
        except InputError:
            raise
        except (ValueError, TypeError, IndexError) as error:
            remedy = "Use fewer folds, or a scheme that suits the data."
            if getattr(rule, "horizon", None):
                remedy = "Change `folds`, `horizon` or `step`, or use a longer `window`."
            if "'groups'" in str(error):
                remedy = "Pass `groups`."
            raise InputError(
                f"Cannot draw the {loop} splits of {len(rows):,} rows with "
                f"{_describe(rule, data)}: {error} {remedy}"
            ) from error
    if not count:
        raise InputError(
            f"There are no {loop} splits. If they came from a generator, it was already used up."
        )


def _split(splitter: Any, data: Dataset, rows: np.ndarray, limit: int) -> Iterator[TrainTest]:
    if isinstance(splitter, list):
        for train, test in splitter:
            yield _as_positions(train, len(data)), _as_positions(test, len(data))
        return

    splitter = _for_rows(splitter, data, rows)
    groups = take(data.groups, rows)
    arguments: tuple[Any, ...]
    if isinstance(splitter, ForwardSplit):
        arguments = data.timeline(rows), groups
    elif isinstance(splitter, SingleSplit | BalancedKFold):
        arguments = (data.without_features().take(rows),)
    elif isinstance(splitter, BalancedLeaveOneOut):
        arguments = rows if groups is None else groups, data.codes[rows]
        _check_count(splitter.get_n_splits(*arguments), limit)
    elif type(splitter).__module__.startswith("sklearn."):
        # These only count the rows of X, and are quicker with codes than with labels.
        arguments = rows, data.fold_strata[rows], groups
        _check_count(splitter.get_n_splits(*arguments), limit)
    else:
        arguments = data.features(rows), data.labels(rows), take(data.group_labels, groups)
    for train, test in _split_quietly(splitter, arguments):
        yield rows[train], rows[test]


def _check_count(count: int, limit: int) -> None:
    if count > limit:
        raise ValueError(f"That is {count:,} splits, and the limit is {limit:,}.")


def _for_rows(splitter: Any, data: Dataset, rows: np.ndarray) -> Any:
    """Return a splitter for some rows alone, if it was built on one value for each row."""
    n_rows = len(data)
    if isinstance(splitter, PredefinedSplit):
        if len(splitter.test_fold) != n_rows:
            raise _wrong_length(len(splitter.test_fold), n_rows)
        return PredefinedSplit(splitter.test_fold[rows])
    if hasattr(splitter, "__dict__"):
        _check_length(splitter, data)
        state = take_each(vars(splitter), rows, n_rows)
        splitter = copy(splitter)
        vars(splitter).update(state)
    return splitter


def _check_length(splitter: Any, data: Dataset) -> None:
    """Refuse a splitter whose positions run to the end of its own values, and not of the rows."""
    lengths = set(map(length_of, vars(splitter).values())) - {None}
    if not lengths or len(data) in lengths:
        return
    groups = None if data.groups is None else take(data.group_labels, data.groups)
    arguments = data.given_X, data.given_y, groups
    sides = chain.from_iterable(_split_quietly(deepcopy(splitter), arguments))
    n_reached = max((np.max(side, initial=-1) + 1 for side in sides), default=0)
    if n_reached in lengths:
        raise _wrong_length(n_reached, len(data))


def _wrong_length(n_values: int, n_rows: int) -> InputError:
    return InputError(
        f"The splitter was built on {n_values:,} values, but `X` has {n_rows:,} rows. Build it on "
        "one value for each row."
    )


def _split_quietly(splitter: Any, arguments: tuple[Any, ...]) -> Iterator[Any]:
    """Yield a splitter's splits without its warnings about small classes and unused groups.

    The audit judges those by what the metric needs.
    """
    with warnings.catch_warnings(action="ignore"):
        splits = iter(splitter.split(*arguments))
    while True:
        # Never yield inside this block. An error in the caller would leave all warnings silenced.
        with warnings.catch_warnings(action="ignore"):
            split = next(splits, None)
        if split is None:
            return
        yield split


def _as_positions(given: Any, n_rows: int) -> np.ndarray:
    """Return one side of an explicit split, which is a mask or a list of positions."""
    rows = np.asarray(given)
    if rows.dtype == bool and rows.shape == (n_rows,):
        return np.flatnonzero(rows)
    if rows.ndim == 1 and not rows.size:
        return NO_ROWS
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n_rows:
        raise ValueError(f"Each must be a (train, test) pair of positions from 0 to {n_rows - 1}.")
    return rows.astype(np.intp)


def _describe(rule: SplitRule, data: Dataset) -> str:
    if isinstance(rule, list):
        return "explicit splits"
    if isinstance(rule, PredefinedSplit):  # whose own text lists its values
        return f"PredefinedSplit with {rule.get_n_splits()} folds"
    splitter, _ = seeded_splitter(rule, data, 0)
    text = " ".join(repr(splitter).split())
    text = re.sub(r"random_state=[^,]*, | object at 0x\w+", "", text)[:200]
    if isinstance(rule, Folds) and rule.repeats > 1:
        return f"{text}, {rule.repeats} repeats"
    return text
