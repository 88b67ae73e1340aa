"""With a grid and no pruning, cvtrack is `cross_validate(GridSearchCV(...))`."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn import config_context
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import (
    fbeta_score,
    get_scorer,
    get_scorer_names,
    make_scorer,
    mean_absolute_error,
    mean_pinball_loss,
)
from sklearn.naive_bayes import MultinomialNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler, TargetEncoder
from sklearn.svm import SVC
from xgboost import XGBClassifier

from cvtrack.metrics.builtin import BUILTIN_METRICS
from tests.support.models import C_GRID, labelled, logistic, measured
from tests.support.running import untracked

EXACT = {"sampler": "grid", "prune": False}
SHUFFLED = {"shuffle": True, "random_state": 1}
GROUPS = np.random.default_rng(0).permutation(np.arange(60) % 6)


def assert_same(result, model, X, y, space, outer, inner, scoring, groups=None):
    search = ms.GridSearchCV(model, space, cv=inner, scoring=scoring, error_score="raise")
    params = {} if groups is None else {"groups": groups}
    oracle = ms.cross_validate(
        search,
        X,
        y,
        cv=outer,
        scoring=scoring,
        groups=groups,
        params=params,
        return_estimator=True,
        return_train_score=True,
    )
    sign = -1 if str(scoring).startswith("neg_") else 1
    assert list(result.folds["params"]) == [item.best_params_ for item in oracle["estimator"]]
    assert list(sign * result.folds["score"]) == pytest.approx(oracle["test_score"], abs=1e-9)
    assert list(sign * result.folds["train_score"]) == pytest.approx(oracle["train_score"], abs=1e-9)
    assert list(sign * result.folds["inner_score"]) == pytest.approx(
        [item.best_score_ for item in oracle["estimator"]], abs=1e-9
    )
    window = getattr(outer, "max_train_size", None)
    final = search.fit(X[-window:], y[-window:]) if window else search.fit(X, y, **params)
    assert result.best_params == final.best_params_
    assert np.array_equal(result.model.predict(X), final.predict(X))


@pytest.mark.parametrize(
    ("outer", "inner", "roles"),
    [
        (ms.KFold(3), ms.KFold(2), {}),
        (ms.KFold(3, **SHUFFLED), ms.KFold(3, **SHUFFLED), {}),
        (ms.StratifiedKFold(3, **SHUFFLED), ms.StratifiedKFold(2, **SHUFFLED), {}),
        (
            ms.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0),
            ms.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
            {},
        ),
        (
            ms.ShuffleSplit(3, test_size=0.3, random_state=0),
            ms.StratifiedShuffleSplit(2, test_size=0.3, random_state=0),
            {},
        ),
        (ms.GroupKFold(3), ms.GroupKFold(2), {"groups": GROUPS}),
        (ms.StratifiedGroupKFold(3, **SHUFFLED), ms.StratifiedGroupKFold(2, **SHUFFLED), {"groups": GROUPS}),
        (ms.LeaveOneGroupOut(), ms.LeaveOneGroupOut(), {"groups": np.array(list("dcab"))[GROUPS % 4]}),
        (ms.TimeSeriesSplit(3, gap=2), ms.TimeSeriesSplit(2, test_size=3), {"time": np.arange(60)}),
        (ms.TimeSeriesSplit(2, max_train_size=18), ms.TimeSeriesSplit(2, test_size=4), {"time": np.arange(60)}),
        ([(np.arange(40)[::-1], np.arange(40, 60)), (np.arange(25, 60), np.arange(25))], ms.KFold(2), {}),
    ],
    ids=lambda given: type(given).__name__,
)
def test_every_scheme(outer, inner, roles):
    X, y = labelled(60)
    result = untracked(logistic(), X, y, space=C_GRID, outer=outer, inner=inner, scoring="accuracy", **roles, **EXACT)
    assert_same(result, logistic(), X, y, C_GRID, outer, inner, "accuracy", roles.get("groups"))


def test_leave_one_out_in_both_loops():
    X, y = measured(9)
    space, scoring = {"alpha": [0.1, 10.0]}, "neg_mean_squared_error"
    result = untracked(Ridge(), X, y, space=space, outer="loo", inner="loo", scoring=scoring, **EXACT)
    assert_same(result, Ridge(), X, y, space, ms.LeaveOneOut(), ms.LeaveOneOut(), scoring)


def test_fold_counts_with_time_are_time_series_splits_of_the_sorted_rows():
    X, y = measured(80)
    order, space = np.random.default_rng(0).permutation(80), {"alpha": [0.1, 30.0]}
    outer = {"folds": 3, "gap": 2, "window": 30}
    result = untracked(
        Ridge(), X[order], y[order], time=order, space=space, outer=outer, inner=2, scoring="r2", **EXACT
    )
    search = ms.GridSearchCV(Ridge(), space, cv=ms.TimeSeriesSplit(2, gap=2, max_train_size=30))
    expected = ms.cross_val_score(search, X, y, cv=ms.TimeSeriesSplit(3, gap=2, max_train_size=30))
    assert list(result.folds["score"]) == pytest.approx(expected, abs=1e-9)


def texts(X, y):
    words = np.array(["low", "mid", "high"])[np.digitize(X, [-0.5, 0.5])]
    return [" ".join(f"{word}{at}" for at, word in enumerate(row)) for row in words], np.array(["no", "yes"])[y]


def categories(X, y):
    return pd.DataFrame({"a": np.round(X[:, 0] * 2).astype(str), "b": np.round(X[:, 1]).astype(str)}), y


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "space", "form"),
    [
        (SVC(), {"C": [0.1, 10], "kernel": ["rbf", "linear"]}, None),
        (RandomForestClassifier(5, random_state=0), {"max_depth": [1, None]}, None),
        (LGBMClassifier(n_estimators=5, verbose=-1, random_state=0, n_jobs=1), {"min_child_samples": [3, 10]}, None),
        (XGBClassifier(n_estimators=5, random_state=0, n_jobs=1), {"max_depth": [1, 3]}, None),
        (MLPClassifier(max_iter=15, random_state=0), {"hidden_layer_sizes": [(3,), (4, 2)]}, None),
        (
            Pipeline([("words", TfidfVectorizer()), ("model", MultinomialNB())]),
            {"words__ngram_range": [(1, 1), (1, 2)], "model__alpha": [0.1, 3]},
            texts,
        ),
        (LogisticRegression(), {"class_weight": [None, {0: 1, 1: 4}]}, lambda X, y: (sparse.coo_matrix(X), y)),
        (
            Pipeline([("encode", TargetEncoder(cv=ms.KFold(3, **SHUFFLED))), ("model", LogisticRegression())]),
            C_GRID,
            categories,
        ),
        (
            Pipeline(
                [
                    ("a", MinMaxScaler()),
                    ("none", "passthrough"),
                    ("select", SelectKBest()),
                    ("b", StandardScaler(copy=False)),
                    ("model", SVC()),
                ]
            ),
            {"select__k": [1, 3], "model__C": [0.1, 10]},
            None,
        ),
    ],
    ids=["svm", "forest", "lightgbm", "xgboost", "network", "text", "sparse", "target encoding", "tuned step"],
)
def test_every_kind_of_model(model, space, form):
    X, y = form(*labelled()) if form else labelled()
    outer, inner = ms.StratifiedKFold(2, **SHUFFLED), ms.StratifiedKFold(2, **SHUFFLED)
    result = untracked(model, X, y, space=space, outer=outer, inner=inner, scoring="roc_auc", **EXACT)
    assert_same(result, model, X, y, space, outer, inner, "roc_auc")


def scorer_named(name):
    return get_scorer(f"neg_{name}" if BUILTIN_METRICS[name].loss else name)


@pytest.mark.parametrize("kind", ["binary", "classification", "regression"])
def test_every_known_metric_with_weights(kind):
    X, y = {"binary": labelled(), "classification": load_iris(return_X_y=True), "regression": measured()}[kind]
    model, y = (Ridge(), y + 20) if kind == "regression" else (LogisticRegression(C=0.01), y)
    suits = {"binary": ("binary", "classification")}.get(kind, (kind,))
    names = [name for name, metric in BUILTIN_METRICS.items() if set(metric.tasks) & set(suits)]
    names = [name for name in names if "ovo" not in name and "likelihood" not in name]  # scorers without weights
    names = [name for name in names if {name, f"neg_{name}"} & set(get_scorer_names())]
    weight = np.random.default_rng(0).uniform(0.1, 3, len(y))
    result = untracked(model, X, y, scoring=names, outer=2, sample_weight=weight)
    for (train, test), (_, fold) in zip(result.splits, result.folds.iterrows(), strict=True):
        fitted = clone(model).fit(X[train], y[train], sample_weight=weight[train])
        for name in names:
            expected = BUILTIN_METRICS[name].sign * scorer_named(name)(
                fitted, X[test], y[test], sample_weight=weight[test]
            )
            assert fold[f"test_{name}"] == pytest.approx(expected, abs=1e-9), name


@pytest.mark.parametrize("positive", [None, "common"])
def test_text_labels_have_a_named_positive_class(positive):
    X, y = labelled(200)
    y = np.where((y == 1) & (X[:, 2] > 0), "alarm", "common")
    names = ["recall", "f1", "average_precision", "roc_auc"]
    result = untracked(logistic(), X, y, scoring=names, outer=2, positive=positive)
    assert result.positive == (positive or "alarm")
    assert f"positive class: {result.positive}" in str(result)
    expected = ms.cross_validate(logistic(), X, y == result.positive, cv=result.splits, scoring=names)
    for name in names:
        assert list(result.folds[f"test_{name}"]) == pytest.approx(expected[f"test_{name}"], abs=1e-6)


def test_own_scorers_see_the_whole_pipeline_and_losses_stay_positive():
    X, y = measured()
    model, space = Pipeline([("scale", MinMaxScaler()), ("model", Ridge())]), {"model__alpha": [0.01, 100.0]}
    pinball = make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False)
    scoring = {"pinball": pinball, "top": lambda fitted, X, y: fitted["scale"].data_max_[0] + X[0, 0]}
    result = untracked(model, X, y, space=space, scoring=scoring, outer=ms.KFold(3), inner=ms.KFold(2), **EXACT)
    expected = ms.cross_val_score(ms.GridSearchCV(model, space, cv=2, scoring=pinball), X, y, cv=3, scoring=pinball)
    assert list(result.folds["score"]) == pytest.approx(-expected, abs=1e-9)
    assert list(result.folds["test_top"]) == pytest.approx([X[a, 0].max() + X[b[0], 0] for a, b in result.splits])


def test_scorer_objects_keep_their_plain_names():
    scoring = [get_scorer("neg_log_loss"), make_scorer(fbeta_score, beta=2), "neg_brier_score"]
    result = untracked(logistic(), *labelled(), scoring=scoring, outer=2)
    assert list(result.summary["metric"][:3]) == ["log_loss", "fbeta_score", "brier_score"]
    assert (result.summary["estimate"] > 0).all()


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("wrapped", [False, True])
def test_weights_reach_the_fit_and_both_scores(routing, wrapped):
    X, y = measured()
    weight = np.where(np.arange(len(y)) % 10 == 0, 20.0, 1.0)

    def by_hand(train, test):
        scale = StandardScaler().fit(X[train])
        fitted = Ridge(alpha=5).fit(scale.transform(X[train]), y[train], sample_weight=weight[train])
        return mean_absolute_error(y[test], fitted.predict(scale.transform(X[test])), sample_weight=weight[test])

    with config_context(enable_metadata_routing=routing):
        last = Ridge().set_fit_request(sample_weight=True) if routing and wrapped else Ridge()
        model = Pipeline(
            [("scale", StandardScaler()), ("model", TransformedTargetRegressor(last) if wrapped else last)]
        )
        space = {"model__regressor__alpha" if wrapped else "model__alpha": [5]}
        result = untracked(model, X, y, space=space, sample_weight=weight, scoring="mean_absolute_error", **EXACT)
    assert list(result.folds["score"]) == pytest.approx([by_hand(*split) for split in result.splits], abs=1e-9)
    inner = [np.mean([by_hand(*pair) for pair in split.inner]) for split in result.splits]
    assert list(result.folds["inner_score"]) == pytest.approx(inner, abs=1e-9)


def test_a_transformer_that_requests_weights_gets_them():
    X, y = measured()
    weight = np.exp(X[:, 0])
    with config_context(enable_metadata_routing=True):
        steps = StandardScaler().set_fit_request(sample_weight=True), Ridge().set_fit_request(sample_weight=True)
        result = untracked(Pipeline(list(zip("ab", steps, strict=True))), X, y, sample_weight=weight, outer=2)
    assert result.model["a"].mean_ == pytest.approx(np.average(X, weights=weight, axis=0))


def test_sorted_labels_are_stratified():
    result = untracked(logistic(), *load_iris(return_X_y=True), outer=3)
    assert result.metric == "accuracy"
    assert result.score > 0.9
