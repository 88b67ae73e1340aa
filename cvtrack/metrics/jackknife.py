"""How much a metric, or the difference between two models, owes to the rows that were tested."""

from collections import defaultdict
from dataclasses import dataclass
from math import nan
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from cvtrack.data.tasks.task import Task
from cvtrack.metrics.leave_out import leave_out
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.predictions import Predictions, equal_runs
from cvtrack.metrics.units import Units, make_units, units_of

INFLATION = 1.75
"""A calibrated factor for the variance. The jackknife holds the models fixed, and misses some."""

FOLD_VARIATION_FACTOR = 2
"""A calibrated factor for the variance between folds that their rows do not explain.

It means that the fitted models differ, or that times change. The final model is one more draw of
that kind, so it counts twice.
"""


@dataclass(frozen=True)
class Spread:
    """A value with its jackknife variance, under one kind of unit."""

    units: str
    inflation: float
    value: float
    variance: float
    """NaN where some unit cannot be left out."""
    degrees_of_freedom: float
    effective_rows: float
    """How many equally weighted rows the metric rests on."""
    effective_units: float
    """The same, counting a group or period once."""

    def quantile(self, comparisons: int = 1) -> float:
        """Return the number of standard errors on each side of the interval."""
        return t_quantile(self.degrees_of_freedom, comparisons) * self.inflation**0.5


class _Moments(NamedTuple):
    value: float
    variance: float
    degrees_of_freedom: float


def t_quantile(degrees_of_freedom: float, comparisons: int = 1) -> float:
    """Return the quantile for two-sided 95% intervals that hold together, by Bonferroni's rule."""
    return float(stdtrit(degrees_of_freedom, 1 - 0.025 / comparisons))


def spreads(
    metric: Metric, task: Task, first: Predictions, second: Predictions | None = None
) -> list[Spread]:
    """Return a spread for each kind of unit: of one model, or of the first minus the second.

    Repeats test the same rows again, so they are averaged and add no evidence.
    """
    by_kind: dict[str, list[tuple[float, ...]]] = defaultdict(list)
    for repeat in equal_runs(first.repeat):
        models = [model.take(repeat) for model in (first, second) if model is not None]
        moments = {units: _moments(metric, task, models, units) for units in units_of(models[0])}
        explained = max(moment.variance for moment in moments.values())
        unexplained = _unexplained_fold_variance(metric, task, models, explained)
        for units, (value, variance, degrees_of_freedom) in moments.items():
            sizes = np.min(
                [_effective_sizes(metric, task, model, units) for model in models], axis=0
            )
            variance += FOLD_VARIATION_FACTOR * unexplained
            by_kind[units.kind].append((value, variance, degrees_of_freedom, *sizes))

    # One fold tests one fitted model, so the jackknife misses nothing. Unbounded metrics still
    # need the margin for their tails.
    is_one_fit = first.fold[0] == first.fold[-1] and second is None
    inflation = 1 if is_one_fit and metric.is_bounded else INFLATION
    return [
        Spread(kind, inflation, *np.mean(repeats, axis=0).tolist())
        for kind, repeats in by_kind.items()
    ]


def _moments(metric: Metric, task: Task, models: list[Predictions], units: Units) -> _Moments:
    by_model = [leave_out(metric, task, model, units, paired=len(models) > 1) for model in models]
    if metric.is_root:
        by_model = [_linear_in_square(values) for values in by_model]
    with np.errstate(invalid="ignore"):
        values = by_model[0] - sum(by_model[1:])
    value, left_out, n_units = values[0], values[1:], units.count
    if n_units < 2 or not np.isfinite(values).all():
        return _Moments(value, nan, nan)

    squares = (left_out - left_out.mean()) ** 2
    scale = 1 if metric.is_bounded else max(abs(values[0]) for values in by_model)
    if squares.max() <= (1e-13 * scale) ** 2:  # only rounding errors
        return _Moments(value, 0.0, n_units - 1)
    # A few large losses make the variance itself uncertain, which fewer degrees of freedom express.
    unevenness = 0.0 if metric.is_bounded else ((squares / squares.sum()) ** 2).sum() - 1 / n_units
    degrees_of_freedom = 2 / max(unevenness, 2 / (n_units - 1))
    return _Moments(value, squares.sum() * (n_units - 1) / n_units, degrees_of_freedom)


def _linear_in_square(roots: np.ndarray) -> np.ndarray:
    """Return roots to first order in their squares, where one large error cannot blow them up."""
    whole = roots[0]
    return whole + (roots**2 - whole**2) / (2 * whole) if whole else roots


def _unexplained_fold_variance(
    metric: Metric, task: Task, models: list[Predictions], explained: float
) -> float:
    if not metric.counts_fold_variation:
        return 0.0
    between_folds = _moments(metric, task, models, make_units("folds", models[0].fold)).variance
    return np.fmax(between_folds - explained, 0)


def _effective_sizes(
    metric: Metric, task: Task, tested: Predictions, units: Units
) -> tuple[float, float]:
    """Return the effective numbers of rows and of units. A rare class can limit them."""
    weight = tested.weight_or_ones

    def sizes_of(rows: np.ndarray | slice) -> np.ndarray:
        by_unit = np.bincount(units.source[rows], weight[rows])
        return np.array([_kish_size(weight[rows]), _kish_size(by_unit)])

    response = tested.responses[metric.response]
    decisive = metric.decisive_rows(task, tested.y, response) if metric.decisive_rows else None
    if decisive is not None and decisive.any():
        sizes = sizes_of(decisive)
    else:
        halves = [] if metric.needs == "one value" else task.limiting_rows(tested.y)
        sizes = np.min([sizes_of(slice(None)), *(2 * sizes_of(half) for half in halves)], axis=0)
    return max(sizes[0], 1), max(sizes[1], 1)


def _kish_size(weight: np.ndarray) -> float:
    """Return how many equally weighted items are worth as much as these."""
    return weight.sum() ** 2 / (weight @ weight) if weight.any() else 0.0
