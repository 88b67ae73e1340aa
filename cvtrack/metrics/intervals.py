"""The estimate of a metric and its approximate 95% interval, from out-of-fold predictions and no further fits."""

from dataclasses import dataclass
from math import nan, sqrt
from typing import Literal

import numpy as np

from cvtrack.data.tasks.task import Target
from cvtrack.metrics.jackknife import Spread, is_bounded, spreads, student
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.predictions import Scored
from cvtrack.metrics.ranking import is_ranking, stretches

Method = Literal["jackknife", "corrected_t"]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    method: str
    """How the interval was made. Where its ends are NaN, why there is none."""


def estimate(
    metric: Metric, target: Target, scored: Scored, method: Method = "jackknife"
) -> Estimate:
    """`method` is a wish: where it cannot give an interval the other one is tried, and the result says which."""
    if uses_folds(metric, scored, scored.fold_scores, method):
        found = corrected_t(scored.fold_scores, scored)
        low, high = np.clip([found.low, found.high], *metric.bounds).tolist()
        return Estimate(found.value, low, high, found.method)
    candidates = []
    for spread in spreads(metric, target, scored.predictions):
        value = float(scored.fold_scores.mean()) if is_ranking(metric) else spread.value
        if not is_bounded(metric) and value in metric.bounds:
            candidates.append(
                no_interval(
                    value, "no tested row has any error, so its size on new rows is unknown"
                )
            )
        else:
            candidates.append(from_spread(value, _ends(metric, value, spread), spread))
    return widest(candidates)


def uses_folds(metric: Metric, scored: Scored, fold_scores: np.ndarray, method: Method) -> bool:
    if metric.function is None:
        return True
    if not np.isfinite(fold_scores).all() or _tied(fold_scores):
        return False
    tested = scored.predictions
    return method == "corrected_t" or any(
        np.bincount(tested.row[each]).max() > 1 for each in stretches(tested.repeat)
    )


def corrected_t(fold_scores: np.ndarray, scored: Scored, comparisons: int = 1) -> Estimate:
    """Nadeau and Bengio's corrected resampled t."""
    count, value = len(fold_scores), float(fold_scores.mean())
    if not np.isfinite(value):
        return no_interval(value, "the scorer is undefined on some fold")
    if count < 2:
        return no_interval(value, "this scorer is known only by fold, and there is one fold")
    if _tied(fold_scores):
        return no_interval(value, "this scorer is known only by fold, and the folds do not vary")
    tested_share = len(scored.predictions.row) / scored.n_train.sum()
    reach = (
        student(count - 1, comparisons)
        * float(fold_scores.std(ddof=1))
        * sqrt(1 / count + tested_share)
    )
    return Estimate(value, value - reach, value + reach, "corrected t over folds")


def _tied(fold_scores: np.ndarray) -> bool:
    return bool(np.ptp(fold_scores) <= 1e-12 * abs(fold_scores).max())


def no_interval(value: float, why: str) -> Estimate:
    return Estimate(value, nan, nan, f"no interval: {why}")


def from_spread(value: float, ends: tuple[float, float], spread: Spread) -> Estimate:
    if not np.isfinite(value):
        return no_interval(nan, "the metric is undefined on the tested rows")
    if np.isnan(spread.variance) or not np.isfinite(ends).all():
        return no_interval(
            value, f"too few {spread.units} were tested, or the score rests on one of them"
        )
    return Estimate(value, float(ends[0]), float(ends[1]), f"jackknife over {spread.units}")


def widest(candidates: list[Estimate]) -> Estimate:
    """Rows can hang together by group and by time at once. The interval must allow for the stronger tie."""
    return max(candidates, key=lambda each: np.nan_to_num(each.high - each.low, nan=np.inf))


def _ends(metric: Metric, value: float, spread: Spread) -> tuple[float, float]:
    """Each kind of metric is taken to a scale on which its error is near normal, and its range is kept."""
    floor, ceiling = metric.bounds
    if is_bounded(metric):
        span = ceiling - floor
        low, high = _wilson(
            min(max((value - floor) / span, 0), 1), spread.variance / span**2, spread
        )
        return min(floor + span * low, value), max(floor + span * high, value)
    with np.errstate(over="ignore"):
        if metric.loss:
            factor = np.exp(spread.quantile() * sqrt(spread.variance) / value)
            return value / factor, value * factor
        # Near zero, R² varies less from row to row than it does from one fitted model to the next.
        least = max(4 / spread.rows, 1 / spread.independent)
        factor = np.exp(spread.quantile() * np.hypot(sqrt(spread.variance) / (1 - value), least))
        return 1 - (1 - value) * factor, 1 - (1 - value) / factor


def _wilson(share: float, variance: float, spread: Spread) -> tuple[float, float]:
    binomial = share * (1 - share)
    trials = (
        min(spread.rows, binomial / variance)
        if variance > 0 and binomial > 0
        else spread.independent
    )
    pull = spread.quantile() ** 2 / trials
    centre, reach = share + pull / 2, sqrt(pull * binomial + pull**2 / 4)
    return max((centre - reach) / (1 + pull), 0), min((centre + reach) / (1 + pull), 1)
