"""Drawing the split plan."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from cvtrack.common.seeds import derive
from cvtrack.data.dataset import Dataset, take
from cvtrack.data.splits.holdout import seal
from cvtrack.data.splits.plan import FINAL, OTHER_FOLDS, Fold, Pair, Plan
from cvtrack.data.splits.rows import NO_ROWS, Rows
from cvtrack.data.splits.splitters import Folds, ForwardSplit, splitter_for
from cvtrack.exceptions import InputError

MAX_FOLDS = 20_000
MAX_INNER_FOLDS = 1_000_000


def draw_plan(
    data: Dataset, outer: Any, inner: Any, seed: int, holdout: float | None = None
) -> Plan:
    """`outer` and `inner` come from `make_scheme`. Without `inner` there are no inner folds."""
    sealed, too_near = seal(data, holdout, getattr(outer, "gap", None))
    rows = np.delete(np.arange(len(data)), np.concatenate([sealed, too_near]))
    folds: list[Fold] = []
    tested = np.zeros(len(data), dtype=int)
    repeat = 1
    for train, test, split_seed in _draw("outer", outer, data, rows, (seed, "outer"), MAX_FOLDS):
        folds.append(
            Fold(
                len(folds) + 1,
                repeat,
                Rows.of(train),
                Rows.of(test),
                (),
                split_seed,
                split_seed,
                "none",
            )
        )
        tested[test] += 1
        if (tested[rows] == 1).all():  # a whole pass, which is how repeats show in any splitter
            tested[:], repeat = 0, repeat + 1

    in_order = rows if data.time is None else rows[np.argsort(data.time[rows], kind="stable")]
    final = Fold(
        FINAL,
        1,
        Rows.of(in_order),
        Rows.of(NO_ROWS),
        (),
        folds[0].split_seed,
        folds[0].split_seed,
        "none",
    )
    if inner is not None:
        most = MAX_INNER_FOLDS // len(folds)
        if _can_share(outer, inner, data):
            count = inner.folds + 1
            folds = [
                it
                for at in range(0, len(folds), count)
                for it in _with_other_folds(folds[at : at + count])
            ]
        else:
            folds = [_with_inner(fold, inner, data, seed, most) for fold in folds]
        final = _with_inner(final, inner, data, seed, most)
    return Plan(tuple(folds), final, Rows.of(sealed), _describe(outer, data))


def _with_inner(fold: Fold, inner: Any, data: Dataset, seed: int, most: int) -> Fold:
    if not fold.train.size:  # the audit explains this better
        return fold
    drawn = _draw(
        f"inner ({fold.name})",
        inner,
        data,
        fold.train.positions(),
        (seed, "inner", fold.number),
        most,
    )
    pairs = tuple(
        Pair(Rows.of(a), Rows.of(b), turn, used) for turn, (a, b, used) in enumerate(drawn)
    )
    return replace(
        fold, inner=pairs, inner_split_seed=pairs[0].seed, inner_scheme=_describe(inner, data)
    )


def _can_share(outer: Any, inner: Any, data: Dataset) -> bool:
    """Whether the other outer folds are just the kind of inner folds that were asked for."""
    if (
        not isinstance(inner, Folds)
        or inner.folds == "loo"
        or inner.repeats > 1
        or data.time is not None
    ):
        return False
    given, wanted = (splitter_for(scheme, data, 0)[0] for scheme in (outer, inner))
    return type(given) is type(wanted) and given.shuffle and given.n_splits == inner.folds + 1


def _with_other_folds(folds: list[Fold]) -> Iterator[Fold]:
    """A fit without folds i and j serves both searches: i's is scored on j, and j's on i."""

    @cache
    def without(i: int, j: int) -> Rows:
        train = folds[i].train.positions()
        return Rows.of(train[~np.isin(train, folds[j].test.positions())])

    for i, fold in enumerate(folds):
        others = [j for j in range(len(folds)) if j != i]
        pairs = [
            Pair(without(*sorted((i, j))), folds[j].test, (i + j) % len(folds), fold.split_seed)
            for j in others
        ]
        yield replace(fold, inner=tuple(pairs), inner_scheme=OTHER_FOLDS)


def _draw(
    loop: str, scheme: Any, data: Dataset, rows: np.ndarray, path: tuple[Any, ...], most: int
) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """Split `rows`, giving positions in the input and the seed that was used."""
    count, repeats = 0, scheme.repeats if isinstance(scheme, Folds) else 1
    for repeat in range(1, repeats + 1):
        splitter, seed = splitter_for(scheme, data, derive(path[0], *path[1:], repeat))
        try:
            for train, test in _split(splitter, data, rows, most // repeats):
                count += 1
                if count > most:
                    raise ValueError(f"There are more than {most:,} of them, which is the limit.")
                yield train, test, seed
        except (ValueError, TypeError, IndexError) as error:
            raise InputError(
                f"Cannot draw the {loop} splits of {len(rows):,} rows with {_describe(scheme, data)}: {error} "
                + (
                    "Pass `groups`."
                    if "'groups'" in str(error)
                    else "Use fewer folds, or a scheme that suits the data."
                )
            ) from error
    if not count:
        raise InputError(
            f"There are no {loop} splits. If they came from a generator, it was already used up."
        )


def _split(
    splitter: Any, data: Dataset, rows: np.ndarray, most: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    if isinstance(splitter, list):
        return (
            (_positions(train, len(data)), _positions(test, len(data))) for train, test in splitter
        )
    groups = take(data.groups, rows)
    if isinstance(splitter, ForwardSplit):
        splits = splitter.split(take(data.time, rows), groups)
    else:
        # scikit-learn's splitters only count the rows of X, and they are quicker with codes than with labels.
        plain = type(splitter).__module__.startswith("sklearn.")
        X, y = (rows, data.codes[rows]) if plain else (take(data.X, rows), data.labels(rows))
        if not plain and data.group_labels is not None:
            groups = data.group_labels[groups]
        if plain and (count := splitter.get_n_splits(X, y, groups)) > most:
            raise ValueError(f"That is {count:,} splits, and the limit is {most:,}.")
        with warnings.catch_warnings(
            action="ignore"
        ):  # about groups that go unused, which the audit counts
            splits = splitter.split(X, y, groups)
    return ((rows[train], rows[test]) for train, test in _quietly(splits))


def _quietly(splits: Any) -> Iterator[Any]:
    """Splitters warn of small classes, which the audit judges by what the metric needs."""
    remaining = iter(splits)
    while True:
        # Never yield inside the block: an error in the caller would leave it open, and all warnings silenced.
        with warnings.catch_warnings(action="ignore"):
            split = next(remaining, None)
        if split is None:
            return
        yield split


def _positions(given: Any, n_rows: int) -> np.ndarray:
    rows = np.asarray(given)
    if rows.dtype == bool and rows.shape == (n_rows,):
        return np.flatnonzero(rows)
    if rows.ndim != 1 or (
        rows.size and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n_rows)
    ):
        raise ValueError(f"Each must be a (train, test) pair of positions from 0 to {n_rows - 1}.")
    return rows.astype(np.intp)


def _describe(scheme: Any, data: Dataset) -> str:
    if isinstance(scheme, list):
        return "explicit splits"
    splitter = splitter_for(scheme, data, 0)[0]
    text = re.sub(r"random_state=[^,]*, | object at 0x\w+", "", " ".join(repr(splitter).split()))[
        :200
    ]
    return (
        f"{text}, {scheme.repeats} repeats"
        if isinstance(scheme, Folds) and scheme.repeats > 1
        else text
    )
