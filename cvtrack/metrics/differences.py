"""Differences between models that were tested on the same rows in the same folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isnan, sqrt

from cvtrack.metrics.intervals import (
    Estimate,
    IntervalMethod,
    comparable_fold_scores,
    corrected_t,
    estimate,
    needs_corrected_t,
    widest,
    with_interval,
)
from cvtrack.metrics.scored import ScoredModel
from cvtrack.metrics.spread import cannot_vary, possible_gain, spreads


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
        if isnan(self.value):
            return f"No verdict on {self.first} and {self.second}: {self.metric} is undefined."
        figures = f"{self.metric} of {self.first} minus {self.second} is {self.value:+.3g}"
        if isnan(self.low):
            return f"No verdict on {self.first} and {self.second}: {figures}, with {self.method}."
        figures += f", likely between {self.low:+.3g} and {self.high:+.3g}"
        if self.better is None:
            return f"No difference shown between {self.first} and {self.second}: {figures}."
        worse = self.second if self.better == self.first else self.first
        return f"{self.better} beats {worse}: {figures}."


def differences(
    scored: Mapping[str, ScoredModel],
    pairs: Sequence[tuple[str, str]],
    method: IntervalMethod = "jackknife",
    level: float = 0.95,
) -> list[Difference]:
    """Return a difference for each pair.

    The intervals between models hold together at `level`, by Bonferroni's rule. The one against
    the baseline answers a question of its own, as the headline's interval does.
    """
    n_rivalries = sum(not scored[second].is_baseline for _, second in pairs)
    found = []
    for first, second in pairs:
        metric = scored[first].metric
        comparisons = 1 if scored[second].is_baseline else n_rivalries
        gap = _estimate_difference(
            scored[first], scored[second], method, 1 - (1 - level) / comparisons
        )
        better = None
        if (gap.low > 0 or gap.high < 0) and metric.ideal is None:
            better = first if gap.value * metric.sign > 0 else second
        how = gap.method
        if not isnan(gap.low):
            how = f"paired {how}"
            if comparisons > 1:
                how += f", corrected for {comparisons} comparisons"
        found.append(
            Difference(first, second, metric.name, gap.value, gap.low, gap.high, how, better)
        )
    return found


def _estimate_difference(
    first: ScoredModel, second: ScoredModel, method: IntervalMethod, level: float
) -> Estimate:
    metric = first.metric
    width = metric.bounds[1] - metric.bounds[0]
    if not first.jackknife or not second.jackknife or needs_corrected_t(first, method):
        by_fold = first.fold_scores - comparable_fold_scores(second)
        return corrected_t(by_fold, first, level).clipped(-width, width)

    if cannot_vary(second):  # so the model's own interval is that of the difference
        own, fixed = estimate(first, method, level), second.jackknife.value
        return Estimate(own.value - fixed, own.low - fixed, own.high - fixed, own.method)

    value, estimates = first.jackknife.value - second.jackknife.value, []
    for spread in spreads(first, second):
        # Models that agree on every tested row may still differ on about one row in as many.
        size = spread.effective_rows if spread.variance else spread.effective_units
        least_error = width / size if metric.is_bounded else 0
        margin = spread.quantile(level) * sqrt(spread.variance + least_error**2)
        estimates.append(with_interval(value, (value - margin, value + margin), spread))
    found = widest(estimates).extended(metric.sign * possible_gain(first))
    return found.extended(-metric.sign * possible_gain(second)).clipped(-width, width)
