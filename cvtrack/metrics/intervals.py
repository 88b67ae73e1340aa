"""A metric's estimate and its approximate 95% confidence interval, from stored predictions."""

from dataclasses import dataclass, replace
from math import inf, isfinite, nan, sqrt
from typing import Literal

import numpy as np

from cvtrack.data.tasks.task import Task
from cvtrack.metrics.jackknife import Spread, spreads, t_quantile
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.predictions import ScoredModel, equal_runs

IntervalMethod = Literal["jackknife", "corrected_t"]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    method: str
    """How the interval was made or, where its ends are NaN, why there is none."""

    def clipped(self, lowest: float, highest: float) -> "Estimate":
        low, high = np.clip([self.low, self.high], lowest, highest).tolist()
        return replace(self, low=low, high=high)


def estimate(
    metric: Metric, task: Task, scored: ScoredModel, method: IntervalMethod = "jackknife"
) -> Estimate:
    """Return a model's score with its interval.

    Where `method` cannot give an interval, the other method is tried. The result says which it was.
    """
    if needs_corrected_t(metric, scored, scored.fold_scores, method):
        return corrected_t(scored.fold_scores, scored).clipped(*metric.bounds)
    estimates = []
    for spread in spreads(metric, task, scored.predictions):
        value = spread.value if metric.pooled else float(scored.fold_scores.mean())
        if not metric.is_bounded and value in metric.bounds:
            reason = "no tested row has any error, so its size on new rows is unknown"
            estimates.append(_without_interval(value, reason))
        else:
            estimates.append(jackknife_estimate(value, _interval(metric, value, spread), spread))
    return widest(estimates)


def needs_corrected_t(
    metric: Metric, scored: ScoredModel, fold_scores: np.ndarray, method: IntervalMethod
) -> bool:
    """Return whether the interval must come from the fold scores, and not from the jackknife."""
    if metric.function is None:
        return True
    if not np.isfinite(fold_scores).all() or _are_tied(fold_scores):
        return False
    tested = scored.predictions
    repeats = (tested.row[repeat] for repeat in equal_runs(tested.repeat))
    return method == "corrected_t" or any(np.bincount(rows).max() > 1 for rows in repeats)


def corrected_t(fold_scores: np.ndarray, scored: ScoredModel, comparisons: int = 1) -> Estimate:
    """Return the mean fold score, with Nadeau and Bengio's corrected resampled t interval."""
    n_folds, value = len(fold_scores), float(fold_scores.mean())
    if not np.isfinite(value):
        return _without_interval(value, "the scorer is undefined on some fold")
    if n_folds < 2:
        return _without_interval(value, "this scorer is known only by fold, and there is one fold")
    if _are_tied(fold_scores):
        return _without_interval(
            value, "this scorer is known only by fold, and the folds do not vary"
        )
    test_to_train = len(scored.predictions.row) / scored.n_train.sum()
    deviation = float(fold_scores.std(ddof=1))
    margin = t_quantile(n_folds - 1, comparisons) * deviation * sqrt(1 / n_folds + test_to_train)
    return Estimate(value, value - margin, value + margin, "corrected t over folds")


def jackknife_estimate(value: float, interval: tuple[float, float], spread: Spread) -> Estimate:
    """Return a value with this interval, or with the reason why the interval cannot be used."""
    if not np.isfinite(value):
        return _without_interval(nan, "the metric is undefined on the tested rows")
    if np.isnan(spread.variance) or not np.isfinite(interval).all():
        reason = f"too few {spread.units} were tested, or the score rests on one of them"
        return _without_interval(value, reason)
    low, high = map(float, interval)
    return Estimate(value, low, high, f"jackknife over {spread.units}")


def widest(estimates: list[Estimate]) -> Estimate:
    """Return the estimate with the widest interval, since rows can depend by group and by time."""
    return max(estimates, key=lambda estimate: np.nan_to_num(estimate.high - estimate.low, nan=inf))


def _are_tied(fold_scores: np.ndarray) -> bool:
    return bool(np.ptp(fold_scores) <= 1e-12 * abs(fold_scores).max())


def _without_interval(value: float, reason: str) -> Estimate:
    return Estimate(value, nan, nan, f"no interval: {reason}")


def _interval(metric: Metric, value: float, spread: Spread) -> tuple[float, float]:
    """Return an interval within the metric's bounds, on a scale where its error is near normal."""
    lowest, highest = metric.bounds
    standard_error = sqrt(spread.variance)
    if metric.is_bounded:
        width = highest - lowest
        share = min(max((value - lowest) / width, 0), 1)
        low, high = _wilson_interval(share, spread.variance / width**2, spread)
        return min(lowest + width * low, value), max(lowest + width * high, value)

    with np.errstate(over="ignore"):
        if isfinite(lowest):
            distance = value - lowest
            factor = np.exp(spread.quantile() * standard_error / distance)
            return lowest + distance / factor, lowest + distance * factor
        if isfinite(highest):
            # Near zero, R² varies less from row to row than from one fitted model to the next.
            least_error = max(4 / spread.effective_rows, 1 / spread.effective_units)
            distance = highest - value
            factor = np.exp(spread.quantile() * np.hypot(standard_error / distance, least_error))
            return highest - distance * factor, highest - distance / factor
    margin = spread.quantile() * standard_error
    return value - margin, value + margin


def _wilson_interval(share: float, variance: float, spread: Spread) -> tuple[float, float]:
    """Return Wilson's interval, for as many trials as would give a share this variance."""
    binomial_variance = share * (1 - share)
    if variance > 0 and binomial_variance > 0:
        n_trials = min(spread.effective_rows, binomial_variance / variance)
    else:
        n_trials = spread.effective_units
    shrinkage = spread.quantile() ** 2 / n_trials
    centre = share + shrinkage / 2
    margin = sqrt(shrinkage * binomial_variance + shrinkage**2 / 4)
    return max((centre - margin) / (1 + shrinkage), 0), min((centre + margin) / (1 + shrinkage), 1)
