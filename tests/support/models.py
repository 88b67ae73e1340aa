"""Small data, and estimators that spy or misbehave on request."""

import os
import time
import warnings

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

C_GRID = {"model__C": [0.01, 0.3, 10.0]}


def labelled(n=120, seed=0, width=4):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, width))
    return X, (X[:, 0] + X[:, 1] / 2 + rng.normal(size=n) > 0).astype(int)


def measured(n=120, seed=0, width=4):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, width))
    return X, X[:, 0] * 2 + X[:, 1] + rng.normal(size=n)


def logistic():
    return Pipeline([("scale", StandardScaler()), ("model", LogisticRegression())])


class Moody(ClassifierMixin, BaseEstimator):
    """Predicts from the first column. It acts on its `mood`, on any number of rows or only on `rows`."""

    def __init__(self, mood="calm", rows=None, shift=0.0):
        self.mood, self.rows, self.shift = mood, rows, shift

    def fit(self, X, y):
        mood = self.mood if self.rows in (None, len(X)) else "calm"
        if mood == "raise":
            raise ArithmeticError("the real cause")
        if mood == "warn":
            warnings.warn("a grumble", stacklevel=1)
        if mood == "print":
            print("chatter")
        if mood == "hang":
            time.sleep(600)
        if mood == "crash":
            os._exit(9)
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[(np.asarray(X)[:, 0] > self.shift).astype(int)]


SEEN = []
"""What spies saw in this process: (kind, rows fitted on, rows then applied to)."""


class SpyStep(TransformerMixin, BaseEstimator):
    """Takes the last column as the row's number."""

    def __init__(self, tag="step"):
        self.tag = tag

    def fit(self, X, y=None):
        self.rows_ = X[:, -1].astype(int)
        SEEN.append((f"fit {self.tag}", self.rows_, None))
        return self

    def fit_transform(self, X, y=None):
        self.fit(X)
        return X

    def transform(self, X):
        SEEN.append((f"apply {self.tag}", self.rows_, X[:, -1].astype(int)))
        return X


class SpyModel(ClassifierMixin, BaseEstimator):
    def __init__(self, shift=0.0):
        self.shift = shift

    def fit(self, X, y):
        self.rows_, self.classes_ = X[:, -1].astype(int), np.unique(y)
        self.middle_ = X[np.asarray(y) == self.classes_[1], 0].mean()
        SEEN.append(("fit model", self.rows_, None))
        return self

    def predict(self, X):
        SEEN.append(("apply model", self.rows_, X[:, -1].astype(int)))
        return self.classes_[(X[:, 0] > self.middle_ + self.shift).astype(int)]


def numbered(X):
    return np.column_stack([X, np.arange(len(X))])
