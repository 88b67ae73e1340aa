"""The prediction that every model is set against: the best that can be done without the features."""

import warnings
from dataclasses import replace
from math import inf, isqrt
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor

from cvtrack.common.randomness import global_generators_borrowed
from cvtrack.data.dataset import Dataset
from cvtrack.engine.fit.run_fit import score_estimator
from cvtrack.exceptions import USER_ERRORS, Terminated
from cvtrack.metrics.metric import Metric

_QUANTILES = (0.5, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_MOST_CLASSES = 10
_MOST_ROWS = 10_000


class _Always(DummyClassifier):
    """Predicts `constant`, while its probabilities are still the class shares."""

    def predict(self, X: Any) -> np.ndarray:
        return np.full(len(self.predict_proba(X)), self.constant)


class Guesser(DummyClassifier):
    """Draws each prediction from the class shares, which are also its probabilities."""

    def predict(self, X: Any) -> np.ndarray:
        draws = np.random.RandomState(self.random_state)
        return draws.choice(self.classes_, len(self.predict_proba(X)), p=self.class_prior_)


def best_baseline(metric: Metric, data: Dataset, rows: np.ndarray) -> Any:
    """A weaker one would be beaten by noise: the commonest class can have an F1 of 0."""
    if not data.target.classes:
        kinds = [
            DummyRegressor(),
            *(DummyRegressor(strategy="quantile", quantile=it) for it in _QUANTILES),
        ]
    else:
        kinds = [DummyClassifier(), *_commonest(data, rows)]
    if metric.response != "prediction" or metric.name in (
        "r2",
        "mean_squared_error",
        "root_mean_squared_error",
    ):
        return kinds[0]
    sample = data.take(np.random.RandomState(0).permutation(rows)[:_MOST_ROWS])
    with global_generators_borrowed():
        if data.target.classes and _guessing_pays(metric, sample):
            return Guesser()
        return max(kinds, key=lambda kind: _merit(kind, metric, sample))


def _commonest(data: Dataset, rows: np.ndarray) -> list[_Always]:
    codes = np.argsort(-np.bincount(data.codes[rows]), kind="stable")[:_MOST_CLASSES]
    return [_Always(constant=data.target.classes[code]) for code in codes]


def _guessing_pays(metric: Metric, sample: Dataset) -> bool:
    """As under F1 averaged over classes. Every truth meets every guess, so that luck has no say."""
    count = isqrt(len(sample))
    typical = np.argsort(sample.codes, kind="stable")[
        (2 * np.arange(count) + 1) * len(sample) // (2 * count)
    ]
    crossed = replace(sample.take(typical.repeat(count)), weight=None)
    guesses = _Always(
        constant=np.array(sample.target.classes)[np.tile(sample.codes[typical], count)]
    )
    to_beat = max(_merit(it, metric, crossed) for it in _commonest(sample, typical))
    return _merit(guesses, metric, crossed) > to_beat + 1e-9


def _merit(kind: Any, metric: Metric, sample: Dataset) -> float:
    try:
        with warnings.catch_warnings(action="ignore"):
            fitted = clone(kind).fit(sample.X, sample.y, sample_weight=sample.weight)
            return np.nan_to_num(
                metric.sign * score_estimator(fitted, metric, sample, seed=0), nan=-inf
            )
    except Terminated:
        raise
    except USER_ERRORS:  # a scorer may want more than a dummy has
        return -inf
