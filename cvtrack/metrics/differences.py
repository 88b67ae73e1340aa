"""Differences between models that were tested on the same rows in the same folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isnan, sqrt

import numpy as np

from cvtrack.data.tasks.task import Target
from cvtrack.metrics.intervals import Estimate, Method, corrected_t, from_spread, uses_folds, widest
from cvtrack.metrics.jackknife import is_bounded, spreads
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.predictions import Scored
from cvtrack.metrics.ranking import is_ranking


@dataclass(frozen=True)
class Difference:
    first: str
    second: str
    metric: str
    value: float
    """First minus second, also for a loss."""
    low: float
    high: float
    method: str
    better: str | None
    """The better model's name, where the interval leaves out zero."""

    def __str__(self) -> str:
        figures = f"{self.metric} of {self.first} minus {self.second} is {self.value:+.3g}"
        if isnan(self.low):
            return f"No verdict on {self.first} and {self.second}: {figures}, with {self.method}."
        figures += f", likely between {self.low:+.3g} and {self.high:+.3g}"
        if self.better is None:
            return f"No difference shown between {self.first} and {self.second}: {figures}."
        worse = self.second if self.better == self.first else self.first
        return f"{self.better} beats {worse}: {figures}."


def differences(
    metric: Metric,
    target: Target,
    scored: Mapping[str, Scored],
    pairs: Sequence[tuple[str, str]],
    method: Method = "jackknife",
) -> list[Difference]:
    """A difference for each pair, with intervals widened so that all of them hold together at about 95%."""
    found = []
    for first, second in pairs:
        gap = _gap(metric, target, scored[first], scored[second], method, len(pairs))
        better = None
        if gap.low > 0 or gap.high < 0:
            better = first if gap.value * metric.sign > 0 else second
        how = f"paired {gap.method}" + (
            f", corrected for {len(pairs)} comparisons" if len(pairs) > 1 else ""
        )
        how = gap.method if isnan(gap.low) else how
        found.append(
            Difference(first, second, metric.name, gap.value, gap.low, gap.high, how, better)
        )
    return found


def _gap(
    metric: Metric, target: Target, first: Scored, second: Scored, method: Method, comparisons: int
) -> Estimate:
    by_fold = first.fold_scores - second.fold_scores
    span = metric.bounds[1] - metric.bounds[0]
    if uses_folds(metric, first, by_fold, method):
        found = corrected_t(by_fold, first, comparisons)
    else:
        candidates = []
        for spread in spreads(metric, target, first.predictions, second.predictions):
            value = float(by_fold.mean()) if is_ranking(metric) else spread.value
            # Models that agree on every tested row may still differ on about one row in as many.
            least = (
                span / (spread.rows if spread.variance else spread.independent)
                if is_bounded(metric)
                else 0
            )
            reach = spread.quantile(comparisons) * sqrt(spread.variance + least**2)
            candidates.append(from_spread(value, (value - reach, value + reach), spread))
        found = widest(candidates)
    low, high = np.clip([found.low, found.high], -span, span).tolist()
    return Estimate(found.value, low, high, found.method)
