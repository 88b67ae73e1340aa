"""A metric on all tested rows, and then without each unit in turn, from one pass over the rows.

Every function here returns those `1 + units.count` values, with NaN where the metric is undefined.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import xlogy

from cvtrack.data.tasks.task import Target
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.predictions import Predictions
from cvtrack.metrics.ranking import is_ranking, ranking_values
from cvtrack.metrics.units import Units

_FEW_ROWS = 50_000


def _log_loss(y: np.ndarray, proba: np.ndarray) -> np.ndarray:
    given = (
        np.where(y, proba[:, 1], 1 - proba[:, 1])
        if proba.shape[1] == 2
        else proba[np.arange(len(y)), y]
    )
    eps = np.finfo(proba.dtype).eps
    return -np.log(given.clip(eps, 1 - eps))


def _brier(y: np.ndarray, proba: np.ndarray) -> np.ndarray:
    if proba.shape[1] == 2:
        return (proba[:, 1] - y) ** 2
    return np.einsum("ij,ij->i", proba, proba, dtype=float) - 2 * proba[np.arange(len(y)), y] + 1


_ROW_VALUES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "accuracy": np.equal,
    "log_loss": _log_loss,
    "brier_score": _brier,
    "mean_squared_error": lambda y, p: (y - p) ** 2,
    "mean_squared_log_error": lambda y, p: (np.log1p(y) - np.log1p(p)) ** 2,
    "mean_absolute_error": lambda y, p: abs(y - p),
    "mean_absolute_percentage_error": lambda y, p: (
        abs(y - p) / np.maximum(abs(y), np.finfo(float).eps)
    ),
    "mean_poisson_deviance": lambda y, p: 2 * (xlogy(y, y / p) - y + p),
    "mean_gamma_deviance": lambda y, p: 2 * (np.log(p / y) + y / p - 1),
}


def leave_out(
    metric: Metric, target: Target, tested: Predictions, units: Units, paired: bool = False
) -> np.ndarray:
    """With `paired`, R² keeps its denominator fixed: two models share it, so it cannot decide between them."""
    y, response = tested.y, tested.responses[metric.response]
    weight = np.ones(len(y)) if tested.weight is None else tested.weight.astype(float)

    def mean(values: np.ndarray) -> np.ndarray:
        return units.sums(weight * values) / units.sums(weight)

    def variance(values: np.ndarray) -> np.ndarray:
        # Centring on a value from the middle of the data keeps the digits, and keeps a constant's
        # variance at zero.
        centred = values - np.median(values)
        return mean(centred**2) - mean(centred) ** 2

    with np.errstate(divide="ignore", invalid="ignore"):
        if (plain := metric.name.removeprefix("root_")) in _ROW_VALUES:
            means = mean(_ROW_VALUES[plain](y, response))
            return means if plain == metric.name else np.sqrt(means)
        if metric.name in ("r2", "explained_variance"):
            unexplained = (
                mean((y - response) ** 2) if metric.name == "r2" else variance(y - response)
            )
            return 1 - unexplained / (variance(y)[0] if paired else variance(y))
        if metric.name == "median_absolute_error":
            errors = abs(y - response)
            median = metric.value(target, y, tested.responses, tested.weight)
            # The plain jackknife fails for a median. The share of errors above it is a mean, which
            # it handles, and the slope of the errors' quantiles turns that share back into their
            # unit (Woodruff's method).
            above = mean(np.sign(errors - median) / 2)
            reach = min(0.4, len(y) ** -0.5 + 2 * np.sqrt(units.count * above[1:].var()))
            if not np.isfinite(above).all():
                return np.append(median, np.full(units.count, np.nan))
            low, high = np.quantile(
                errors, [0.5 - reach, 0.5 + reach], weights=weight, method="inverted_cdf"
            )
            return median + (above - above[0]) * (high - low) / (2 * reach)
        if is_ranking(metric):
            return ranking_values(metric, target, tested, weight, units)
        return _from_counts(metric.name, target, y, response, weight, units)


def quick_value(
    metric: Metric, target: Target, y: np.ndarray, response: np.ndarray, weight: np.ndarray | None
) -> float:
    """On few rows, scikit-learn's checks take ten times as long as its sums. NaN leaves the case to scikit-learn."""
    if (
        len(y) > _FEW_ROWS
        or (len(target.classes) > 2 and is_ranking(metric))
        or not np.isfinite(response).all()
    ):
        return np.nan
    if metric.name in ("median_absolute_error", "average_precision"):
        return np.nan
    same = np.zeros(len(y), dtype=int)
    tested = Predictions(same, same, same, y, {metric.response: response}, weight)
    return float(leave_out(metric, target, tested, Units("rows", same, same, 1))[0])


def _from_counts(
    name: str,
    target: Target,
    y: np.ndarray,
    predicted: np.ndarray,
    weight: np.ndarray,
    units: Units,
) -> np.ndarray:
    """The metrics that need only each class's counts of true, predicted and rightly predicted rows."""
    width = len(target.classes)
    true, said = units.sums(weight, y, width), units.sums(weight, predicted, width)
    right = units.sums(weight * (y == predicted), y, width)
    if name == "balanced_accuracy":
        return _ratio(right, true).sum(axis=1) / (true > 0).sum(axis=1)
    if name == "matthews_corrcoef":
        total = true.sum(axis=1, keepdims=True)
        # Each by its own total, so that a constant prediction has a share of exactly one.
        true, right, said = true / total, right / total, said / said.sum(axis=1, keepdims=True)
        scale = np.sqrt((1 - (true**2).sum(axis=1)) * (1 - (said**2).sum(axis=1)))
        return _ratio(right.sum(axis=1) - (true * said).sum(axis=1), scale)

    kind, _, average = name.partition("_")
    out_of = {
        "precision": said,
        "recall": true,
        "f1": (true + said) / 2,
        "jaccard": true + said - right,
    }[kind]
    if average == "micro":
        return _ratio(right.sum(axis=1), out_of.sum(axis=1))
    scores = _ratio(right, out_of)
    if not average:
        return scores[:, target.positive]
    share = (
        true
        if average == "weighted"
        else units.sums(None, y, width) + units.sums(None, predicted, width) > 0
    )
    return (scores * share).sum(axis=1) / share.sum(axis=1)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Zero where there is nothing to divide by, as in scikit-learn."""
    return np.where(bottom > 0, top / bottom, 0.0)
