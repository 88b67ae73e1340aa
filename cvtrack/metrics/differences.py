"""Differences between models that were tested on the same rows in the same folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isnan, sqrt

from cvtrack.data.tasks.task import Task
from cvtrack.metrics.intervals import (
    Estimate,
    IntervalMethod,
    corrected_t,
    jackknife_estimate,
    needs_corrected_t,
    widest,
)
from cvtrack.metrics.jackknife import spreads
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.predictions import ScoredModel


@dataclass(frozen=True)
class Difference:
    """The difference between two models' scores, with its confidence interval."""

    first: str
    second: str
    metric: str
    value: float
    """The first model's score minus the second's, also for a loss."""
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
    task: Task,
    scored: Mapping[str, ScoredModel],
    pairs: Sequence[tuple[str, str]],
    method: IntervalMethod = "jackknife",
) -> list[Difference]:
    """Return a difference for each pair, with intervals that all hold together at about 95%."""
    found = []
    for first, second in pairs:
        gap = _estimate_difference(metric, task, scored[first], scored[second], method, len(pairs))
        better = None
        if gap.low > 0 or gap.high < 0:
            better = first if gap.value * metric.sign > 0 else second
        how = gap.method
        if not isnan(gap.low):
            how = f"paired {how}"
            if len(pairs) > 1:
                how += f", corrected for {len(pairs)} comparisons"
        found.append(
            Difference(first, second, metric.name, gap.value, gap.low, gap.high, how, better)
        )
    return found


def _estimate_difference(
    metric: Metric,
    task: Task,
    first: ScoredModel,
    second: ScoredModel,
    method: IntervalMethod,
    comparisons: int,
) -> Estimate:
    by_fold = first.fold_scores - second.fold_scores
    width = metric.bounds[1] - metric.bounds[0]
    if needs_corrected_t(metric, first, by_fold, method):
        return corrected_t(by_fold, first, comparisons).clipped(-width, width)

    estimates = []
    for spread in spreads(metric, task, first.predictions, second.predictions):
        value = spread.value if metric.pooled else float(by_fold.mean())
        # Models that agree on every tested row may still differ on about one row in as many.
        size = spread.effective_rows if spread.variance else spread.effective_units
        least_error = width / size if metric.is_bounded else 0
        margin = spread.quantile(comparisons) * sqrt(spread.variance + least_error**2)
        estimates.append(jackknife_estimate(value, (value - margin, value + margin), spread))
    return widest(estimates).clipped(-width, width)
