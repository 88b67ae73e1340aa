"""Every estimator of scikit-learn's gets the fold scores of `cross_val_score`, on every kind of input that it takes."""

import inspect
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import KFold, cross_val_score
from sklearn.utils import all_estimators, get_tags

from tests.support.running import untracked

RNG = np.random.default_rng(0)
X = RNG.integers(0, 6, size=(90, 4)) + RNG.random((90, 4)) / 10
QUANTITIES = X[:, :2] + RNG.random((90, 2)) * 3 + 1
FOLDS = list(KFold(2, shuffle=True, random_state=0).split(X))
QUICK = {
    "n_estimators": 4,
    "max_iter": 15,
    "random_state": 0,
    "n_components": 1,
    "radius": 9.0,
    "max_subpopulation": 50,
    "out_of_bounds": "clip",
}


def make(kind):
    """An instance that is quick to fit, and seeded."""
    inner = LogisticRegression() if "Regress" not in kind.__name__ else Ridge()
    required = {"estimator": inner, "estimators": [("only", inner)]}
    parameters = inspect.signature(kind).parameters
    arguments = {name: value for name, value in required.items() if name in parameters}
    if kind.__name__ in ("RANSACRegressor", "OrthogonalMatchingPursuitCV"):
        return kind() if "Pursuit" in kind.__name__ else kind(random_state=0)
    return kind(**arguments, **{name: value for name, value in QUICK.items() if name in parameters})


def inputs(model):
    """Each kind of input that an estimator's tags or parameters offer, as (name, model, X, y)."""
    tags, classifies = get_tags(model), is_classifier(model)
    y = np.digitize(QUANTITIES[:, 0], [4, 6]) if classifies else QUANTITIES[:, 0]
    several = (QUANTITIES > 5).astype(int) if classifies else QUANTITIES
    features = X[:, 0] if tags.input_tags.one_d_array else X
    if tags.target_tags.single_output and "Chain" not in type(model).__name__:
        y = (y > 0).astype(int) if classifies and not tags.classifier_tags.multi_class else y
        yield "array", model, features, y
        yield "pandas", model, pd.DataFrame(features).add_prefix("x"), pd.Series(y.astype(str) if classifies else y)
        if tags.input_tags.sparse:
            yield "sparse", model, sparse.csc_array(X), y
    if tags.target_tags.multi_output or (classifies and tags.classifier_tags.multi_label):
        yield "several targets", model, X, several
    for name, matrix in {"kernel": X @ X.T / 50, "metric": pairwise_distances(X)}.items():
        if name in model.get_params(deep=False):
            precomputed = clone(model).set_params(**{name: "precomputed"})
            with suppress(AttributeError):  # a Gaussian process takes only kernel objects
                if get_tags(precomputed).input_tags.pairwise:
                    yield "precomputed", precomputed, matrix, y


def cases():
    for name, kind in all_estimators(["classifier", "regressor"]):
        for input_kind, *case in inputs(make(kind)):
            yield pytest.param(*case, id=f"{name}, {input_kind}")


@pytest.mark.parametrize(("model", "X", "y"), cases())
def test_fold_scores_equal_scikit_learns(model, X, y):
    scoring = "accuracy" if is_classifier(model) else "r2"
    with warnings.catch_warnings(action="ignore"):
        expected = cross_val_score(model, X, y, cv=FOLDS, scoring=scoring, error_score="raise")
    result = untracked(model, X, y, outer=FOLDS, scoring=scoring)
    np.testing.assert_allclose(result.folds["score"], expected, rtol=1e-9)
