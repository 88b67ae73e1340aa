"""A metric on all tested rows, and then without each unit in turn, as the jackknife needs it."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from math import nan

import numpy as np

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
    units: Units

    @cached_property
    def weight(self) -> np.ndarray:
        """The sample weights, or ones."""
        if self.sample_weight is None:
            return np.ones(len(self.y))
        return self.sample_weight.astype(float)

    def means(self, values: np.ndarray) -> np.ndarray:
        """Return the weighted mean of a value for each row: of all rows, then without each unit."""
        return self.units.sums(self.weight * values) / self.units.sums(self.weight)


def leave_out(metric: Metric, task: Task, tested: Predictions, units: Units) -> np.ndarray:
    """Return a metric's mean over the folds that define it: on all rows, then without each unit.

    Each fold counts in proportion to what is left of it, so one that loses its only positive drops
    out and does no harm.
    """
    folds = equal_runs(tested.fold)
    with np.errstate(divide="ignore", invalid="ignore"):
        if len(folds) == 1:
            return _leave_out_pooled(metric, task, tested, units)
        totals, weights = np.zeros((2, units.count + 1))
        for entries in folds:
            fold, own_units = tested.take(entries), units.take(entries)
            if metric.has_no_value(task, fold.y, fold.responses):
                continue
            values = _leave_out_pooled(metric, task, fold, own_units)
            weight = np.where(np.isfinite(values), _share_left(task, fold, own_units), 0)
            totals += np.where(weight > 0, weight * values, 0)
            weights += weight
        return totals / weights


def metric_by_target(metric: Metric) -> Metric:
    """Return the metric that scores each of several targets alone."""
    from cvtrack.metrics.builtin import BUILTIN_METRICS

    return BUILTIN_METRICS.get(metric.by_target, metric)


def value_or_nan(metric: Metric, task: Task, tested: Predictions) -> float:
    """Return a metric's value on some predictions, or NaN where it is undefined."""
    if metric.has_no_value(task, tested.y, tested.responses):
        return nan
    with warnings.catch_warnings(action="ignore"):  # the fits have given each of these already
        if metric.replay:
            return metric.replay(tested)
        return metric.value(task, tested.y, tested.responses, tested.weight)


def score_folds(metric: Metric, task: Task, tested: Predictions) -> np.ndarray:
    """Return a metric's value on each fold's predictions, or NaN where it is undefined."""
    return np.array(
        [value_or_nan(metric, task, tested.take(fold)) for fold in equal_runs(tested.fold)]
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


def _leave_out_pooled(metric: Metric, task: Task, tested: Predictions, units: Units) -> np.ndarray:
    if task.parts and metric.averages_targets:
        alone = metric_by_target(metric)
        by_part = [
            _leave_out_pooled(alone, part, tested.of_part(task, position), units)
            for position, part in enumerate(task.parts)
        ]
        return np.mean(by_part, axis=0)
    if metric.quick_leave_out:
        response = tested.responses[metric.response]
        return metric.quick_leave_out(TestedRows(task, tested.y, response, tested.weight, units))

    values = np.full(units.count + 1, value_or_nan(metric, task, tested))
    for unit in np.unique(units.block):
        rest = tested.take(units.block != unit)
        values[unit + 1] = value_or_nan(metric, task, rest) if len(rest.y) else nan
    return values


def _share_left(task: Task, fold: Predictions, units: Units) -> np.ndarray:
    """Return how much of a fold's evidence is left without each unit: of two classes, the pairs."""
    kinds = task.limiting_rows(fold.y) or [np.ones(len(fold.y))]
    left = np.prod([units.sums(fold.weight_or_ones * rows) for rows in kinds], axis=0)
    return np.where(units.sums(None) > 1, left / left[0], 0)
