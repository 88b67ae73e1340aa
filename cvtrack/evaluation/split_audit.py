"""The audit that every split passes before the first fit, whoever drew it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.leaks import find_leaks
from cvtrack.data.splits.plan import Fold, SplitPlan, TrainTest
from cvtrack.exceptions import InputError
from cvtrack.metrics.metric import Metric


def audited(plan: SplitPlan, data: Dataset, metrics: Sequence[Metric]) -> SplitPlan:
    """Return the plan without those inner folds whose targets cannot give the first metric.

    Raise `InputError` for a split that leaks, or if a metric means nothing on the rows.
    """
    is_closed = np.ones(len(data), dtype=bool)
    is_closed[plan.rows.positions()] = False
    is_tested = np.zeros(len(data), dtype=bool)
    for fold in plan.folds:
        split = fold.train.positions(), fold.test.positions()
        is_tested[split[1]] = True
        if count := sum(is_closed[side].sum() for side in split):
            raise InputError(
                f"Outer {fold.name} uses {count:,} rows that `holdout` seals. Give `outer` a fold "
                "count."
            )
        problem = _problem(data, split, "outer")
        if problem := problem or _training_problem(data, split[0], "outer", metrics):
            raise InputError(f"Outer {fold.name}: {problem}")
    # An estimate can pool the folds, so a metric need not be defined on each alone.
    for metric in metrics:
        if problem := _test_problem(data, np.flatnonzero(is_tested), "outer", metric):
            raise InputError(f"The outer loop: {problem}")
    folds = tuple(_with_usable_inner_folds(fold, data, metrics[0]) for fold in plan.folds)
    return replace(plan, folds=folds, final=_with_usable_inner_folds(plan.final, data, metrics[0]))


def _with_usable_inner_folds(fold: Fold, data: Dataset, metric: Metric) -> Fold:
    usable, problems = [], []
    for number, inner in enumerate(fold.inner, 1):
        place = f"Inner fold {number} of {fold.name}"
        split = inner.train.positions(), inner.test.positions()
        if problem := _problem(data, split, "inner"):
            raise InputError(f"{place}: {problem}")
        problem = _training_problem(data, split[0], "inner", [metric])
        if problem := problem or _test_problem(data, split[1], "inner", metric):
            problems.append(f"{place}: {problem}")
        else:
            usable.append(inner)
    if problems and not usable:
        raise InputError(problems[0])
    return replace(fold, inner=tuple(usable))


def _test_problem(data: Dataset, rows: np.ndarray, loop: str, metric: Metric) -> str | None:
    return data.task.test_problem(data, rows, loop, metric.name, metric.needs)


def _problem(data: Dataset, split: TrainTest, loop: str) -> str | None:
    """Return why a split is unsound, whatever the targets are."""
    train, test = split
    if not len(train) or not len(test):
        return (
            f"it has {len(train):,} training rows and {len(test):,} test rows. "
            f"{_remedy_for_empty(data)}"
        )
    if leak := _leak(data, split, loop):
        return leak
    if data.weight is not None and not (data.weight[train].any() and data.weight[test].any()):
        return (
            "all rows on one side have weight 0. Remove the rows without weight, or use "
            "fewer folds."
        )
    return None


def _training_problem(
    data: Dataset, rows: np.ndarray, loop: str, metrics: Sequence[Metric]
) -> str | None:
    by_class = next((metric.name for metric in metrics if metric.response != "prediction"), None)
    return data.task.training_problem(data, data.labelled(rows), loop, by_class)


def _remedy_for_empty(data: Dataset) -> str:
    if data.time is None:
        return "Use fewer folds."
    remedy = "Use fewer folds, a shorter gap or a longer window."
    if data.groups is not None:
        remedy += (
            " A tested group is never trained on: to forecast groups already seen, leave "
            "`groups` out."
        )
    return remedy


def _leak(data: Dataset, split: TrainTest, loop: str) -> str | None:
    leaks = find_leaks(split, data.groups, data.time)
    if leaks.shared_rows:
        return (
            f"{leaks.shared_rows:,} rows are both trained on and tested. Give splits whose two "
            "sides share no row."
        )
    if leaks.shared_groups:
        return (
            f"{leaks.shared_groups:,} groups have rows on both sides, so the score would be too "
            f"good. Give `{loop}` a fold count, or a splitter that keeps groups together, such as "
            "GroupKFold."
        )
    if leaks.late_training_rows:
        return (
            f"{leaks.late_training_rows:,} of {len(split[0]):,} training rows are not earlier than "
            f"the first test row, so the model would see the future. Give `{loop}` a fold count, "
            "which splits forward in time whatever the order of the rows."
        )
    return None
