"""Scorers as users write them, which cvtrack knows nothing about."""

import numpy as np
from sklearn.metrics import make_scorer


def f2(y, predicted):
    return 5 * (y * predicted).sum() / (4 * y.sum() + predicted.sum())


def ppv(y, predicted):
    return y[predicted == 1].sum() / (predicted == 1).sum()


def total_profit(y, predicted):
    return (predicted * np.where(y == 1, 4, -1)).sum()


def top_fifth(y, proba):
    """The share of the events that lie in the riskiest fifth of the rows. Tied rows share the last places."""
    cut = np.quantile(proba, 0.8, method="inverted_cdf")
    share_of_ties = (len(y) / 5 - (proba > cut).sum()) / (proba == cut).sum()
    return (y[proba > cut].sum() + share_of_ties * y[proba == cut].sum()) / y.sum()


def asymmetric_loss(y, predicted):
    return np.maximum(3 * (y - predicted), predicted - y).mean()


def upper_quartile_error(y, predicted):
    return np.quantile(abs(y - predicted), 0.75, method="inverted_cdf")


def within_one(estimator, X, y):
    return np.mean(abs(y - estimator.predict(X)) < 1)


OF_CLASSES = (
    make_scorer(f2),
    make_scorer(ppv),
    make_scorer(total_profit),
    make_scorer(top_fifth, response_method="predict_proba"),
)
OF_QUANTITIES = (
    make_scorer(asymmetric_loss, greater_is_better=False),
    make_scorer(upper_quartile_error, greater_is_better=False),
    within_one,
)
