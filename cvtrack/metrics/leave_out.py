"""A metric on all tested rows, and then without each unit in turn, as the jackknife needs it."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from math import nan

import numpy as np

from cvtrack.data.containers import take
from cvtrack.data.tasks.task import Task
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.predictions import Predictions, equal_runs
from cvtrack.metrics.units import Units

_MAX_QUICK_TRIAL_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class TestedRows:
    """The input of a metric's leave-out form.

    Such a form returns `1 + units.count` values, with NaN where the metric is undefined.
    """

    task: Task
    y: np.ndarray
    response: np.ndarray
    sample_weight: np.ndarray | None
    fold: np.ndarray
    units: Units
    paired: bool = False
    """Whether another model's values on the same rows will be subtracted from these."""

    @cached_property
    def weight(self) -> np.ndarray:
        """The sample weights, or ones."""
        if self.sample_weight is None:
            return np.ones(len(self.y))
        return self.sample_weight.astype(float)

    def means(self, values: np.ndarray) -> np.ndarray:
        """Return the weighted mean of a value for each row: of all rows, then without each unit."""
        return self.units.sums(self.weight * values) / self.units.sums(self.weight)


def leave_out(
    metric: Metric, task: Task, tested: Predictions, units: Units, paired: bool = False
) -> np.ndarray:
    """Return a metric's value on all rows, and then without each unit."""
    if task.parts and metric.averages_targets:
        alone = metric_by_target(metric)
        by_part = [
            leave_out(alone, part, tested.of_part(task, position), units, paired)
            for position, part in enumerate(task.parts)
        ]
        return np.mean(by_part, axis=0)

    response = tested.responses[metric.response]
    rows = TestedRows(task, tested.y, response, tested.weight, tested.fold, units, paired)
    with np.errstate(divide="ignore", invalid="ignore"):
        if metric.quick_leave_out:
            return metric.quick_leave_out(rows)
        masks = [np.full(len(rows.y), True), *(units.block != unit for unit in range(units.count))]
        with warnings.catch_warnings(action="ignore"):  # the fits have given each of these already
            return np.array([_value_on(metric, rows, mask) for mask in masks])


def metric_by_target(metric: Metric) -> Metric:
    """Return the metric that scores each of several targets alone."""
    from cvtrack.metrics.builtin import BUILTIN_METRICS

    return BUILTIN_METRICS.get(metric.by_target, metric)


def score_folds(metric: Metric, task: Task, tested: Predictions) -> np.ndarray:
    """Return a metric's value on each fold's predictions, or NaN where it is undefined."""
    return np.array(
        [
            metric.value(task, fold.y, fold.responses, fold.weight)
            if metric.is_defined_on(task, fold.y)
            else nan
            for fold in map(tested.take, equal_runs(tested.fold))
        ]
    )


def quick_value(
    metric: Metric, task: Task, y: np.ndarray, response: np.ndarray, weight: np.ndarray | None
) -> float:
    """Return a metric's value by our own sums, or NaN to leave the case to its `function`.

    On few rows, scikit-learn's input checks take ten times as long as its sums.
    """
    if not task.is_one_of(metric.quick_trial_tasks):
        return nan
    if len(y) > _MAX_QUICK_TRIAL_ROWS or not np.isfinite(response).all():
        return nan
    if metric.response == "proba" and not 0 <= response.min() <= response.max() <= 1:
        return nan
    zeros = np.zeros(len(y), dtype=int)
    tested = Predictions(zeros, zeros, zeros, y, {metric.response: response}, weight)
    return float(leave_out(metric, task, tested, Units("rows", zeros, zeros, 1))[0])


def _value_on(metric: Metric, rows: TestedRows, mask: np.ndarray) -> float:
    """Compute a metric afresh on some rows: pooled, or as a mean over the folds that define it."""
    positions = np.flatnonzero(mask)
    parts = [positions]
    if not metric.pooled:
        parts = [positions[fold] for fold in equal_runs(rows.fold[positions])]
    values = [
        metric.value(
            rows.task,
            rows.y[part],
            {metric.response: rows.response[part]},
            take(rows.sample_weight, part),
        )
        for part in parts
        if metric.is_defined_on(rows.task, rows.y[part])
    ]
    return float(np.mean(values)) if values else nan
