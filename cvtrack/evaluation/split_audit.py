"""The audit that every split passes before the first fit, whoever drew it."""

from collections.abc import Iterator, Sequence

import numpy as np

from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.plan import Plan
from cvtrack.exceptions import InputError
from cvtrack.metrics.metric import Metric


def audit(plan: Plan, data: Dataset, metrics: Sequence[Metric]) -> None:
    """Raise on the first split that would leak, or on which a metric would mean nothing."""
    closed = np.ones(len(data), dtype=bool)
    closed[plan.final.train.positions()] = False
    # Other metrics are estimated from the pooled predictions, so that one outer fold need not stand
    # alone.
    by_fold = [metric for metric in metrics if metric.needs == "every class"]
    for fold in plan.folds:
        train, test = fold.train.positions(), fold.test.positions()
        if count := closed[train].sum() + closed[test].sum():
            raise InputError(
                f"Outer {fold.name} uses {count:,} rows that `holdout` seals. Give `outer` a fold "
                "count."
            )
        for problem in (
            *_leaks(data, train, test, "outer"),
            *_gaps(data, train, test, metrics, by_fold, "outer"),
        ):
            raise InputError(f"Outer {fold.name}: {problem}")
    for fold in (*plan.folds, plan.final):
        for number, pair in enumerate(fold.inner, 1):
            train, test, first = pair.train.positions(), pair.test.positions(), metrics[:1]
            for problem in (
                *_leaks(data, train, test, "inner"),
                *_gaps(data, train, test, first, first, "inner"),
            ):
                raise InputError(f"Inner fold {number} of {fold.name}: {problem}")


def _leaks(data: Dataset, train: np.ndarray, test: np.ndarray, loop: str) -> Iterator[str]:
    if not len(train) or not len(test):
        remedy = "Use fewer folds."
        if data.time is not None:
            remedy = "Use fewer folds, a shorter gap or a longer window."
            if data.groups is not None:
                remedy += (
                    " A tested group is never trained on: to forecast groups already seen, leave "
                    "`groups` out."
                )
        yield f"it has {len(train):,} training rows and {len(test):,} test rows. {remedy}"
        return
    if shared := _shared(train, test):
        yield (
            f"{shared:,} rows are both trained on and tested. Give splits whose two sides share no "
            "row."
        )
    if data.groups is not None and (shared := _shared(data.groups[train], data.groups[test])):
        yield (
            f"{shared:,} groups have rows on both sides, so the score would be too good. "
            f"Give `{loop}` a fold count, or a splitter that keeps groups together, such as "
            "GroupKFold."
        )
    if data.time is not None and (late := (data.time[train] >= data.time[test].min()).sum()):
        yield (
            f"{late:,} of {len(train):,} training rows are not earlier than the first test row, so "
            f"the model would see the future. Give `{loop}` a fold count, which splits forward in "
            "time whatever the order of the rows."
        )


def _shared(first: np.ndarray, second: np.ndarray) -> int:
    return len(np.unique(second[np.isin(second, first)]))


def _gaps(
    data: Dataset,
    train: np.ndarray,
    test: np.ndarray,
    used: Sequence[Metric],
    alone: Sequence[Metric],
    loop: str,
) -> Iterator[str]:
    """`used` metrics are computed from this split, and `alone` ones must be defined on its test rows alone."""
    if not len(train) or not len(test):
        return
    if data.weight is not None and not (data.weight[train].any() and data.weight[test].any()):
        yield (
            "all rows on one side have weight 0. Remove the rows without weight, or use fewer "
            "folds."
        )
        return
    if not data.target.classes:
        for metric in alone:
            if metric.needs != "nothing" and np.ptp(data.codes[test]) == 0:
                yield (
                    f"{metric.name} is undefined on its {len(test)} test rows, which have one "
                    f"target value. Use fewer {loop} folds, or tune on mean_squared_error."
                )
        return
    trained, tested = (
        np.bincount(
            data.codes[rows],
            None if data.weight is None else data.weight[rows],
            len(data.target.classes),
        )
        > 0
        for rows in (train, test)
    )
    if trained.sum() < 2:
        yield _missing(
            data, trained, len(train), "training", "a classifier needs two classes", loop
        )
    for metric in used:
        if metric.response != "prediction" and not trained.all():
            yield _missing(
                data, trained, len(train), "training", f"{metric.name} needs every class", loop
            )
    for metric in alone:
        if tested.sum() < metric.least_values(data.target):
            yield _missing(
                data, tested, len(test), "test", f"{metric.name} is undefined without it", loop
            )


def _missing(data: Dataset, present: np.ndarray, size: int, side: str, why: str, loop: str) -> str:
    code = int(present.argmin())
    rows = data.codes == code
    groups = "" if data.groups is None else f" in {len(np.unique(data.groups[rows])):,} groups"
    return (
        f"none of its {size:,} {side} rows has the class {data.target.classes[code]!r}, and {why}. "
        f"That class has {rows.sum():,} rows{groups} in all. Use fewer {loop} folds, merge rare "
        "classes, or choose a metric that can do without, such as accuracy."
    )
