"""The audit that every split passes before the first fit, whoever drew it."""

from collections.abc import Sequence

import numpy as np

from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.leaks import find_leaks
from cvtrack.data.splits.plan import SplitPlan, TrainTest
from cvtrack.exceptions import InputError
from cvtrack.metrics.metric import Metric


def audit(plan: SplitPlan, data: Dataset, metrics: Sequence[Metric]) -> None:
    """Raise `InputError` for the first split that leaks, or on which a metric means nothing."""
    is_closed = np.ones(len(data), dtype=bool)
    is_closed[plan.final.train.positions()] = False
    # A pooled metric need not be defined on each outer fold alone.
    by_fold = [metric for metric in metrics if not metric.pooled]
    for fold in plan.folds:
        split = fold.train.positions(), fold.test.positions()
        if count := sum(is_closed[side].sum() for side in split):
            raise InputError(
                f"Outer {fold.name} uses {count:,} rows that `holdout` seals. Give `outer` a fold "
                "count."
            )
        if problem := _problem(data, split, "outer", metrics, by_fold):
            raise InputError(f"Outer {fold.name}: {problem}")
    for fold in (*plan.folds, plan.final):
        for number, inner in enumerate(fold.inner, 1):
            split = inner.train.positions(), inner.test.positions()
            if problem := _problem(data, split, "inner", metrics[:1], metrics[:1]):
                raise InputError(f"Inner fold {number} of {fold.name}: {problem}")


def _problem(
    data: Dataset, split: TrainTest, loop: str, metrics: Sequence[Metric], by_fold: Sequence[Metric]
) -> str | None:
    """Return a split's first problem. Metrics `by_fold` must be defined on its test rows alone."""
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
    by_class = next((metric.name for metric in metrics if metric.response != "prediction"), None)
    problems = [
        data.task.training_problem(data, data.labelled(train), loop, by_class),
        *(
            data.task.test_problem(data, test, loop, metric.name, metric.needs)
            for metric in by_fold
        ),
    ]
    return next(filter(None, problems), None)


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
