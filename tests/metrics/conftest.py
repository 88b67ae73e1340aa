import numpy as np
import pytest
from scipy.special import softmax

from cvtrack.metrics.predictions import Predictions
from cvtrack.metrics.scored import ScoredModel
from tests.support.tasks import task_with


def _simulate(n=60, n_classes=2, n_folds=3, seed=0, skill=1.0, model=0, **roles):
    """Out-of-fold predictions of a made-up model. `seed` fixes the rows, and `model` the errors."""
    rows, errors = np.random.default_rng(seed), np.random.default_rng([seed, model + 1])
    fold = np.arange(n) * n_folds // n + 1
    if n_classes:
        target = task_with(n_classes)
        y = np.where(
            np.arange(n) % 4 == 3, rows.integers(0, n_classes, n), (np.arange(n) - np.arange(n) // 4) % n_classes
        )
        # Rounding makes ties, which ranking metrics must handle.
        decision = (skill * np.eye(n_classes)[y] + errors.normal(size=(n, n_classes))).round(1)
        proba = softmax(decision, axis=1)
        responses = {"prediction": proba.argmax(axis=1), "proba": proba, "decision": decision}
    else:
        target, y = task_with(0), rows.gamma(3, size=n)
        responses = {"prediction": y * np.exp(errors.normal(size=n) * 0.3 / skill)}
    return target, Predictions(fold, np.ones(n, int), np.arange(n), y, responses, **roles)


def _score(metric, target, predictions):
    """Adds the fold scores, from scikit-learn."""
    folds = [predictions.take(predictions.fold == fold) for fold in np.unique(predictions.fold)]
    scores = [
        metric.value(target, fold.y, fold.responses, fold.weight)
        if metric.needs == "one value" or len(set(fold.y)) > 1
        else np.nan
        for fold in folds
    ]
    n_rows = len(set(predictions.row))
    n_test = np.array([len(fold.y) for fold in folds])
    n_train = np.maximum(n_rows - n_test, 1)
    return ScoredModel(
        metric,
        target,
        predictions,
        np.array(scores),
        n_train,
        n_test,
        n_rows,
        is_forward=predictions.time is not None,
        is_fixed=len(folds) == 1,
    )


@pytest.fixture(scope="session")
def simulate():
    return _simulate


@pytest.fixture(scope="session")
def score():
    return _score
