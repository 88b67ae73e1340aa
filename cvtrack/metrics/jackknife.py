"""How much a metric, or the difference between two models, owes to the rows that happened to be tested."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from cvtrack.data.tasks.task import Target
from cvtrack.metrics.leave_out import leave_out
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.predictions import Predictions
from cvtrack.metrics.ranking import stretches
from cvtrack.metrics.units import Units, dealt, units_of

INFLATION = 1.75
"""The jackknife holds the fitted models fixed, and so misses part of the variance. This factor is calibrated."""
UNSTEADINESS = 2
"""Where a score varies more between folds than their rows explain, the fitted models differ, or times change. The final
model is one more draw of that kind, so the surplus counts twice. This factor is calibrated too."""


@dataclass(frozen=True)
class Spread:
    units: str
    inflation: float
    value: float
    variance: float
    """NaN where some unit cannot be left out."""
    freedom: float
    rows: float
    """How many equally weighted rows the metric rests on."""
    independent: float
    """The same, counting a group or period once."""

    def quantile(self, comparisons: int = 1) -> float:
        return student(self.freedom, comparisons) * self.inflation**0.5


def student(freedom: float, comparisons: int = 1) -> float:
    """The quantile for two-sided 95% intervals that hold together, by Bonferroni's rule."""
    return float(stdtrit(freedom, 1 - 0.025 / comparisons))


def is_bounded(metric: Metric) -> bool:
    return bool(np.isfinite(metric.bounds).all())


def spreads(
    metric: Metric, target: Target, first: Predictions, second: Predictions | None = None
) -> list[Spread]:
    """A spread for each kind of unit. Repeats test the same rows again, so they are averaged and add no evidence."""
    found: dict[str, list[tuple[float, ...]]] = {}
    for repeat in stretches(first.repeat):
        models = [model.take(repeat) for model in (first, second) if model is not None]
        moments = {units: _moments(metric, target, models, units) for units in units_of(models[0])}
        surplus = _surplus(
            metric, target, models, max(variance for _, variance, _ in moments.values())
        )
        for units, (value, variance, freedom) in moments.items():
            sizes = np.min([_sizes(metric, target, model, units) for model in models], axis=0)
            found.setdefault(units.kind, []).append(
                (value, variance + UNSTEADINESS * surplus, freedom, *sizes)
            )
    # One fold tests one fitted model, so nothing is missed. Unbounded metrics still need the margin
    # for their tails.
    fixed = first.fold[0] == first.fold[-1] and second is None and is_bounded(metric)
    inflation = 1 if fixed else INFLATION
    return [
        Spread(kind, inflation, *np.mean(repeats, axis=0).tolist())
        for kind, repeats in found.items()
    ]


def _moments(
    metric: Metric, target: Target, models: list[Predictions], units: Units
) -> tuple[float, float, float]:
    """The value for one model, or the difference between two, with its variance and degrees of freedom."""
    each = [leave_out(metric, target, model, units, paired=len(models) > 1) for model in models]
    if metric.name.startswith("root_"):
        # To first order in the mean square, on which scale one large error cannot blow the interval
        # up.
        each = [it[0] + (it**2 - it[0] ** 2) / (2 * it[0]) if it[0] else it for it in each]
    with np.errstate(invalid="ignore"):
        values, count, scale = each[0] - sum(each[1:]), units.count, max(abs(it[0]) for it in each)
    if count < 2 or not np.isfinite(values).all():
        return values[0], np.nan, np.nan
    squares = (values[1:] - values[1:].mean()) ** 2
    if squares.max() <= (1e-13 * (1 if is_bounded(metric) else scale)) ** 2:
        return values[0], 0.0, count - 1
    # A few large losses make the variance itself uncertain. Fewer degrees of freedom say so.
    excess = 0.0 if is_bounded(metric) else ((squares / squares.sum()) ** 2).sum() - 1 / count
    return values[0], squares.sum() * (count - 1) / count, 2 / max(excess, 2 / (count - 1))


def _surplus(metric: Metric, target: Target, models: list[Predictions], explained: float) -> float:
    """The variance between folds that their units do not explain."""
    if (
        metric.name == "accuracy"
    ):  # it is covered well without, as no row can weigh more than another
        return 0.0
    _, between, _ = _moments(metric, target, models, dealt("folds", models[0].fold))
    return np.fmax(between - explained, 0)


def _sizes(
    metric: Metric, target: Target, tested: Predictions, units: Units
) -> tuple[float, float]:
    """The effective numbers of rows and of independent units. A metric of a rare class rests on that class."""
    weight = np.ones(len(tested.y)) if tested.weight is None else tested.weight.astype(float)

    def among(chosen: np.ndarray | slice) -> np.ndarray:
        each = weight[chosen]
        return np.array([_effective(each), _effective(np.bincount(units.source[chosen], each))])

    sizes = among(slice(None))
    if (
        metric.name == "precision"
        and (alarms := tested.responses["prediction"] == target.positive).any()
    ):
        sizes = among(alarms)
    elif metric.name == "recall":
        sizes = among(tested.y == target.positive)
    elif len(target.classes) == 2 and metric.needs != "nothing":
        sizes = np.min([sizes, 2 * among(tested.y == 0), 2 * among(tested.y == 1)], axis=0)
    return max(sizes[0], 1), max(sizes[1], 1)


def _effective(weight: np.ndarray) -> float:
    """Kish's effective sample size."""
    return weight.sum() ** 2 / (weight @ weight) if weight.any() else 0.0
