"""Small evaluations that between them reach every part of the report, as arguments of `cvtrack.run`."""

import numpy as np
import pandas as pd
from optuna.distributions import FloatDistribution, IntDistribution
from sklearn.datasets import load_breast_cancer, load_iris, make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

MARKUP = "<img src=x onerror=alert(1)></text></svg>"
MARKDOWN = "**a** [b](c) `d` | $\\frac{$ 'e' \"f\" www.example.com"
ALPHA = {"alpha": FloatDistribution(1e-2, 1e3, log=True)}


def binary():
    X, y = load_breast_cancer(return_X_y=True)
    space = {"logisticregression__C": FloatDistribution(1e-4, 1e2, log=True)}
    space["logisticregression__class_weight"] = [None, "balanced"]
    y = pd.Series(np.where(y, "benign", "malignant"), name="diagnosis")
    model = make_pipeline(StandardScaler(), LogisticRegression())
    return {"model": model, "X": X[:, [1, 4, 5, 8, 9]], "y": y, "space": space, "scoring": "roc_auc", "trials": 8}


def several():
    X, y = load_iris(return_X_y=True)
    models = {
        "tree": (DecisionTreeClassifier(), {"max_depth": IntDistribution(1, 5)}),
        "neighbours": (KNeighborsClassifier(), {"n_neighbors": [1, 9, 45]}),
        "bayes": GaussianNB(),
    }
    y = pd.Series(np.array(["setosa", "versicolor", "virginica"])[y], name="species")
    return {
        "model": models,
        "X": X[:, :2],
        "y": y,
        "scoring": ["log_loss", "accuracy"],
        "trials": 3,
        "outer": 3,
        "inner": 2,
    }


def series():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    y = pd.Series(100 + X @ [20, 10, 0] + rng.normal(size=500) * np.linspace(3, 15, 500), name="sales")
    time, outer = pd.date_range("2024-01-01", periods=500), {"folds": 4, "gap": "14 days"}
    rest = {"scoring": "root_mean_squared_error", "trials": 4, "inner": 2, "holdout": 0.1}
    return {"model": Ridge(), "X": X, "y": y, "space": ALPHA, "time": time, "outer": outer} | rest


def grouped():
    X, y = make_classification(240, 5, flip_y=0.2, random_state=0)
    roles = {"groups": np.arange(240) % 40, "sample_weight": 1 + np.arange(240) % 3}
    return {"model": GaussianNB(), "X": X, "y": y, "scoring": "roc_auc", "outer": {"folds": 3, "repeats": 2}} | roles


def leave_one_out():
    rng = np.random.default_rng(0)
    return {"model": Ridge(), "X": rng.normal(size=(40, 2)), "y": rng.normal(size=40), "outer": "loo", "scoring": "r2"}


def many_classes():
    rng = np.random.default_rng(0)
    y = np.arange(600) % 30
    X = np.column_stack([y % 6, y // 6]) + rng.normal(0, 0.4, (600, 2))
    return {
        "model": GaussianNB(),
        "X": X,
        "y": [f"product line {item}" for item in y],
        "outer": 2,
        "scoring": "accuracy",
    }


def _odd_model(trial):
    trial.suggest_categorical("$a_$ <b>", ["$x_$", "<i>y</i>"])
    if trial.suggest_float("share", 0, 1) > 0.7:
        raise ValueError(MARKUP + MARKDOWN)
    return GaussianNB()


def odd_names():
    X, y = make_classification(80, 4, random_state=0)
    y = pd.Series(np.array(["$1_$ to $2", "<u>&amp;</u>"])[y], name=MARKUP + MARKDOWN)
    models = {MARKUP: _odd_model, MARKDOWN: GaussianNB()}
    return {"model": models, "X": X, "y": y, "name": MARKUP, "positive": y[0], "trials": 6, "outer": 2, "inner": 2}


CASES = {item.__name__: item for item in (binary, several, series, grouped, leave_one_out, many_classes, odd_names)}
