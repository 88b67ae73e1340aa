"""A metric's estimate and its approximate confidence interval, from stored predictions."""

from dataclasses import dataclass, replace
from math import inf, isfinite, nan, sqrt
from typing import Any, Literal

import numpy as np

from cvtrack.metrics.jackknife import Jackknife, ranks_at_random, value_of_chance
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.pooling import Basis
from cvtrack.metrics.scored import ScoredModel
from cvtrack.metrics.spread import (
    Spread,
    cannot_vary,
    possible_gain,
    reduced_gap,
    spreads,
    t_quantile,
)

IntervalMethod = Literal["jackknife", "corrected_t"]

CORRECTED_T = "corrected t over folds"

_FEW_ERRORS = 4


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    method: str
    """How the interval was made or, where its ends are NaN, why there is none."""
    basis: Basis = "fold mean"
    """How the folds were combined."""

    def clipped(self, lowest: float, highest: float) -> "Estimate":
        low, high = np.clip([self.low, self.high], lowest, highest).tolist()
        return replace(self, low=low, high=high)

    def extended(self, by: float) -> "Estimate":
        """Return the estimate with one end moved outwards: the high one, if `by` is positive."""
        return replace(self, low=self.low + min(by, 0), high=self.high + max(by, 0))


def estimate(
    scored: ScoredModel, method: IntervalMethod = "jackknife", level: float = 0.95
) -> Estimate:
    """Return a model's score with its interval.

    Where `method` cannot give an interval, the other method is tried. The result says which it was.
    """
    metric = scored.metric
    if needs_corrected_t(scored, method) or not scored.jackknife:
        return corrected_t(comparable_fold_scores(scored), scored, level).clipped(*metric.bounds)

    value = scored.jackknife.value
    if cannot_vary(scored) and isfinite(value):
        found = _without_interval(value, "the baseline's score does not vary")
    elif not metric.is_bounded and value == metric.bounds[not metric.loss]:
        found = _without_interval(
            value, "no tested row has any error, so its size on new rows is unknown"
        )
    else:
        found = _jackknife_estimate(scored, value, level).extended(
            metric.sign * possible_gain(scored)
        )
        if scored.reduced and scored.trains_against_tested_class:
            # The reduced fits have the same class shares in every fold, and so lack that bias.
            fair = replace(scored, stored_jackknife=_swapped(scored.jackknife))
            fair_value = value - metric.sign * reduced_gap(scored)
            other = _jackknife_estimate(fair, fair_value, level)
            found = replace(found, low=min(found.low, other.low), high=max(found.high, other.high))
    return replace(found.clipped(*metric.bounds), basis=scored.jackknife.basis)


def needs_corrected_t(scored: ScoredModel, method: IntervalMethod) -> bool:
    """Return whether the interval must come from the fold scores, and not from the jackknife."""
    if not scored.metric.scores_predictions and not scored.stored_jackknife:
        return True
    if method != "corrected_t" and (scored.overlap == 1 or scored.predictions.time is not None):
        return False
    if not all(scored.metric.is_defined_on(scored.task, fold.y) for fold in scored.folds):
        return False
    return bool(np.isfinite(scored.fold_scores).all()) and not _are_tied(scored.fold_scores)


def comparable_fold_scores(scored: ScoredModel) -> np.ndarray:
    """Return the fold scores or, for a baseline that must rank at random, those of chance."""
    if not ranks_at_random(scored):
        return scored.fold_scores
    return np.array([value_of_chance(scored.metric, scored.task, fold) for fold in scored.folds])


def corrected_t(fold_scores: np.ndarray, scored: ScoredModel, level: float) -> Estimate:
    """Return the mean fold score, with Nadeau and Bengio's corrected resampled t interval."""
    n_folds, value = len(fold_scores), float(fold_scores.mean())
    if not np.isfinite(value):
        return _without_interval(value, "the scorer is undefined on some fold")
    if n_folds < 2:
        return _without_interval(value, "this scorer is known only by fold, and there is one fold")
    if _are_tied(fold_scores):
        return _without_interval(
            value, "the score is known only by fold, and the folds do not vary"
        )
    test_to_train = scored.n_test.sum() / scored.n_train.sum()
    deviation = float(fold_scores.std(ddof=1))
    margin = t_quantile(n_folds - 1, level) * deviation * sqrt(1 / n_folds + test_to_train)
    return Estimate(value, value - margin, value + margin, CORRECTED_T)


def with_interval(value: float, interval: tuple[float, float], spread: Spread) -> Estimate:
    """Return a value with this interval, or with the reason why the interval cannot be used."""
    if not np.isfinite(value):
        return _without_interval(nan, "the metric is undefined on these predictions")
    if np.isnan(spread.variance) or not np.isfinite(interval).all():
        reason = f"too few {spread.units} were tested, or the score rests on one of them"
        return _without_interval(value, reason)
    low, high = map(float, interval)
    return Estimate(value, low, high, f"jackknife over {spread.units}")


def widest(estimates: list[Estimate]) -> Estimate:
    """Return the estimate with the widest interval, since rows can depend by group and by time."""
    return max(estimates, key=lambda estimate: np.nan_to_num(estimate.high - estimate.low, nan=inf))


def _jackknife_estimate(scored: ScoredModel, value: float, level: float) -> Estimate:
    return widest(
        [
            with_interval(value, _interval(scored.metric, value, spread, level), spread)
            for spread in spreads(scored)
        ]
    )


def _swapped(jackknife: Jackknife) -> Jackknife:
    """Return the jackknife of the reduced fits."""
    left_out = [
        replace(part, values=part.reduced_values or part.values, reduced_values=part.values)
        for part in jackknife.left_out
    ]
    return replace(jackknife, left_out=left_out)


def _are_tied(fold_scores: np.ndarray) -> bool:
    return bool(np.ptp(fold_scores) <= 1e-12 * abs(fold_scores).max())


def _without_interval(value: float, reason: str) -> Estimate:
    return Estimate(value, nan, nan, f"no interval: {reason}")


def _interval(metric: Metric, value: float, spread: Spread, level: float) -> tuple[float, float]:
    """Return an interval within the metric's bounds, on a scale where its error is near normal."""
    lowest, highest = metric.bounds
    standard_error, quantile = sqrt(spread.variance), spread.quantile(level)
    if metric.is_bounded:
        width = highest - lowest
        share = min(max((value - lowest) / width, 0), 1)
        low, high = _share_interval(share, spread.variance / width**2, spread, quantile)
        return min(lowest + width * low, value), max(lowest + width * high, value)

    with np.errstate(over="ignore"):
        if isfinite(lowest) and value > lowest:
            distance = value - lowest
            factor = np.exp(quantile * standard_error / distance)
            return lowest + distance / factor, lowest + distance * factor
        if isfinite(highest) and value < highest:
            distance = highest - value
            factor = np.exp(quantile * standard_error / distance)
            return highest - distance * factor, highest - distance / factor
    margin = quantile * standard_error
    return value - margin, value + margin


def _share_interval(
    share: float, variance: float, spread: Spread, quantile: float
) -> tuple[float, float]:
    """Return Wilson's interval, for as many trials as would give a share this variance."""
    binomial_variance = share * (1 - share)
    if variance > 0 and binomial_variance > 0:
        # A handful of errors says little about their variance, so it is taken to be a count's.
        n_rows = spread.effective_rows
        n_trials = binomial_variance / max(
            variance, min(binomial_variance, _FEW_ERRORS / n_rows) / n_rows
        )
    else:
        n_trials = spread.effective_units
    return wilson_interval(share, n_trials, quantile)


def wilson_interval(share: Any, n_trials: Any, quantile: float) -> tuple[Any, Any]:
    """Return Wilson's interval for a share, or for each of an array of them."""
    shrinkage = quantile**2 / n_trials
    centre = share + shrinkage / 2
    margin = np.sqrt(shrinkage * share * (1 - share) + shrinkage**2 / 4)
    low, high = (centre - margin) / (1 + shrinkage), (centre + margin) / (1 + shrinkage)
    return np.maximum(low, 0), np.minimum(high, 1)
