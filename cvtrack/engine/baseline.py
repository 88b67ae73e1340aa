"""The constant prediction that every model is set against."""

from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor

from cvtrack.data.target import Target
from cvtrack.stats.metrics import Metric


class _AlwaysPositive(DummyClassifier):
    """Its probabilities are still the class shares."""

    def predict(self, X: Any) -> np.ndarray:
        return np.full(len(self.predict_proba(X)), self.constant)


def best_constant(metric: Metric, target: Target) -> Any:
    """A weaker one would be beaten by noise: predicting the majority class can have an F1 of 0."""
    if not target.classes:
        return DummyRegressor(strategy="median" if "absolute" in metric.name else "mean")
    if metric.suits == "binary" and metric.response == "prediction" and target.positive is not None:
        return _AlwaysPositive(constant=target.classes[target.positive])
    return DummyClassifier()
