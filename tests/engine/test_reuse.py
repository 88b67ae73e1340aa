"""Reuse changes no number. Plain scikit-learn, which reuses nothing, is the oracle."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from optuna.distributions import FloatDistribution, IntDistribution
from sklearn import ensemble
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_classifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from threadpoolctl import threadpool_info
from xgboost import XGBClassifier, XGBRegressor

from cvtrack.adapters.registry import ADAPTERS, adapter_for
from cvtrack.engine.fit.pipeline_cache import PrefixCache
from cvtrack.engine.journal import Journal
from cvtrack.engine.workers import local as workers
from cvtrack.metrics.builtin import BUILTIN_METRICS
from cvtrack.metrics.leave_out import quick_value
from tests.support.models import SEEN, SpyModel, SpyStep, labelled, measured, numbered
from tests.support.running import untracked
from tests.support.tasks import ONE_TARGET_METRICS, class_counts, task_with


def assert_trials_are_scikit_learns(result, model, X, y, scoring):
    sign = -1 if scoring.startswith("neg_") else 1
    for trial in result.trials.query("fold > 0 and state == 'COMPLETE'").to_dict("records"):
        inner = result.splits[trial["fold"] - 1].inner
        expected = sign * cross_val_score(clone(model).set_params(**trial["params"]), X, y, cv=inner, scoring=scoring)
        assert [trial[f"inner_{at + 1}"] for at in range(len(inner))] == pytest.approx(expected, abs=1e-9)


def spied(**arguments):
    X, y = labelled(300)
    model = Pipeline([("early", SpyStep("early")), ("tuned", SpyStep()), ("model", SpyModel())])
    space = {"tuned__tag": ["a", "b"], "model__shift": FloatDistribution(-1, 1)}
    SEEN.clear()
    result = untracked(model, numbered(X), y, **{"space": space, "trials": 14, "outer": 3, "inner": 2} | arguments)
    return result, Counter((kind, fitted.tobytes()) for kind, fitted, _ in SEEN if kind.startswith("fit"))


def test_each_prefix_is_fitted_once_for_each_split():
    _, fits = spied()
    assert {count for (kind, _), count in fits.items() if kind != "fit model"} == {1}
    # Three shared inner splits, two for the final search, three refits and the final fit.
    assert sum(kind == "fit early" for kind, _ in fits) == 3 + 2 + 2 * 3 + 1


@pytest.mark.parametrize("cache_bytes", [0, 25_000])
def test_results_are_the_same_with_reuse_off_or_a_cache_too_small(monkeypatch, cache_bytes):
    on, fits_on = spied()
    monkeypatch.setattr(workers, "cache_bytes", lambda n_workers: cache_bytes)
    monkeypatch.setattr(Journal, "get", lambda self, key: None)
    monkeypatch.setattr("cvtrack.engine.search.nested._shared_tests", lambda plan: {})
    off, fits_off = spied()
    pd.testing.assert_frame_equal(
        on.trials.drop(columns="seconds"), off.trials.drop(columns="seconds"), check_exact=True
    )
    assert fits_off.total() > 1.5 * fits_on.total()


def test_a_cache_that_holds_half_of_a_cycle_still_hits():
    cache, made = PrefixCache(5 * 81_000), []
    for key in list("abcdefghij") * 30:
        cache.get((key,), lambda: made.append(1) or np.zeros(10_000), keep=True)
    assert 10 < len(made) < 270


def test_searches_share_fits_and_repeat_none():
    result, fits = spied(space={"model__shift": [-0.5, 0.0]}, prune=False)
    assert len(result.trials) == 4 * 14
    assert sum(count for (kind, _), count in fits.items() if kind == "fit model") == 2 * (3 + 2) + 2 * 3 + 1
    assert result.timing.fits_reused == 4 * 14 * 2 - 2 * (3 + 2)


def test_all_metrics_come_from_one_prediction():
    spied(space=None, scoring=["accuracy", "f1", "balanced_accuracy"])
    assert sum(kind == "apply model" for kind, *_ in SEEN) == 3 * 3  # test and train, and test for the reduced fit


def double_in_place(X):
    X *= 2
    return X


@pytest.mark.parametrize("frame", [False, True])
def test_steps_that_work_in_place_do_not_spoil_the_cache(frame):
    X, y = measured()
    X = pd.DataFrame(X) if frame else X
    steps = [
        ("scale", StandardScaler()),
        ("double", FunctionTransformer(double_in_place)),
        ("model", Ridge(copy_X=False)),
    ]
    model = Pipeline(steps).set_output(transform="pandas" if frame else "default") if not frame else Pipeline(steps)
    space = {"double__validate": [False, True], "model__alpha": [1.0, 50.0]}
    result = untracked(model, X, y, space=space, sampler="grid", prune=False, outer=3, inner=2, scoring="r2")
    assert_trials_are_scikit_learns(result, model, X, y, "r2")


class Noisy(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.scale_ = np.random.uniform(size=X.shape[1])
        return self

    def transform(self, X):
        return X * self.scale_ + np.random.normal(size=X.shape)


def test_the_global_generator_is_seeded_and_left_as_found(monkeypatch):
    model = Pipeline([("noise", Noisy()), ("model", LogisticRegression())])
    arguments = {"space": {"model__C": [0.1, 1]}, "sampler": "grid", "outer": 2, "inner": 2}
    np.random.seed(5)
    first = untracked(model, *labelled(), **arguments)
    assert np.random.random() == np.random.RandomState(5).random()
    monkeypatch.setattr(workers, "cache_bytes", lambda n_workers: 0)
    assert untracked(model, *labelled(), **arguments).trials["score"].equals(first.trials["score"])


def test_a_function_that_varies_without_suggesting_is_not_mistaken_for_a_repeat():
    result = untracked(lambda trial: Ridge(alpha=10.0**trial.number), *measured(), trials=3, prune=False, outer=2)
    assert result.trials.query("fold == 1")["score"].nunique() == 3


ENSEMBLES = [
    *(
        getattr(ensemble, family + task)(random_state=0)
        for family in ("RandomForest", "ExtraTrees", "HistGradientBoosting")
        for task in ("Classifier", "Regressor")
    ),
    ensemble.GradientBoostingClassifier(random_state=0, subsample=0.7),
    ensemble.GradientBoostingRegressor(random_state=0, subsample=0.7),
    *(kind(random_state=0, colsample_bytree=0.6, verbose=-1, n_jobs=1) for kind in (LGBMClassifier, LGBMRegressor)),
    *(kind(random_state=0, subsample=0.7, n_jobs=1) for kind in (XGBClassifier, XGBRegressor)),
]


@pytest.mark.parametrize("model", ENSEMBLES, ids=lambda model: type(model).__name__)
def test_the_first_members_of_an_ensemble_predict_as_a_smaller_fit(model):
    X, y = labelled() if is_classifier(model) else measured()
    kind = adapter_for(model).ensemble(model)
    assert kind.is_exact(model, len(X))
    small, large = (clone(model).set_params(**{kind.size_param: size}).fit(X, y) for size in (4, 9))
    for method in [item for item in ("predict", "predict_proba", "decision_function") if hasattr(small, item)]:
        at_four, at_nine = kind.staged_outputs(large, method, X, (4, 9))
        assert np.array_equal(at_four, getattr(small, method)(X))
        assert np.array_equal(at_nine, getattr(large, method)(X))


def test_every_allowed_ensemble_has_that_test():
    assert 2 * sum(len(adapter.ensembles) for adapter in ADAPTERS) == len({type(model) for model in ENSEMBLES})


@pytest.mark.parametrize(
    "model",
    [
        LGBMClassifier(boosting_type="dart"),
        LGBMClassifier(boosting="dart"),
        LGBMClassifier(num_iterations=7),
        XGBClassifier(booster="dart"),
        XGBClassifier(booster="gblinear"),
        ensemble.HistGradientBoostingClassifier(early_stopping=True),
        ensemble.GradientBoostingClassifier(n_iter_no_change=2),
    ],
)
def test_ensembles_whose_prefixes_are_not_exact_are_left_out(model):
    assert not adapter_for(model).ensemble(model).is_exact(model, 100)


def test_a_booster_keeps_its_best_size_and_is_refitted_plainly():
    X, y = labelled(200)
    model = LGBMClassifier(learning_rate=0.5, random_state=0, verbose=-1, n_jobs=1)
    space = {"n_estimators": IntDistribution(2, 40, step=2)}
    result = untracked(model, X, y, space=space, scoring="neg_log_loss", trials=4, outer=2, inner=2, sampler="random")
    full = untracked(
        model, X, y, space=space, scoring="neg_log_loss", trials=4, outer=2, inner=2, sampler="random", prune=False
    )
    assert_trials_are_scikit_learns(result, model, X, y, "neg_log_loss")
    assert (result.folds["inner_score"] < full.folds["inner_score"]).all()
    assert all(params["n_estimators"] % 2 == 0 for params in result.trials["params"])
    for split, fold in zip(result.splits, result.folds.itertuples(), strict=True):
        plain = cross_val_score(clone(model).set_params(**fold.params), X, y, cv=[split], scoring="neg_log_loss")
        assert fold.score == pytest.approx(-plain[0], abs=1e-9)


def test_a_forest_is_screened_small_and_wins_only_in_full():
    X, y = labelled(300)
    model = ensemble.RandomForestClassifier(40, random_state=0)
    space = {"min_samples_leaf": [8, 9, 100, 200]}
    result = untracked(model, X, y, space=space, scoring="roc_auc", sampler="grid", outer=2, inner=2)
    screened = result.trials.query("state == 'PRUNED' and inner_1.isna() and inner_2.isna()")
    assert len(screened) >= 3
    assert_trials_are_scikit_learns(result, model, X, y, "roc_auc")


def test_workers_hold_every_thread_pool_to_the_threads_option(monkeypatch):
    def widest_pool(estimator, X, y):
        return max(pool["num_threads"] for pool in threadpool_info())

    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.setenv(name, "8")
    result = untracked(LGBMClassifier(n_estimators=2, verbose=-1), *labelled(), scoring=widest_pool, outer=2, n_jobs=1)
    assert (result.score, result.model.n_jobs) == (1, 1)


@pytest.mark.parametrize("threads", [1, 3])
def test_fits_in_this_process_keep_to_the_threads_option_and_leave_the_pools_as_they_were(threads):
    def openmp_threads(estimator, X, y):
        return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "openmp")

    before = threadpool_info()
    result = untracked(KNeighborsClassifier(), *labelled(), scoring=openmp_threads, outer=2, threads=threads)
    assert result.score == threads
    assert threadpool_info() == before


@pytest.mark.parametrize("name", ONE_TARGET_METRICS)
def test_quick_scores_are_scikit_learns(name):
    metric, rng = BUILTIN_METRICS[name], np.random.default_rng(0)
    for classes in class_counts(metric):
        target = task_with(classes, positive=0)
        y, response = rng.integers(classes, size=(2, 900)) if classes else rng.uniform(1, 9, (2, 900))
        if metric.response != "prediction":
            response = rng.integers(1, 40, (900, classes))
            response = response / response.sum(axis=1, keepdims=True)
        for weight in (None, None if "ovo" in name else rng.uniform(size=900)):
            quick = quick_value(metric, target, y, response, weight)
            assert np.isnan(quick) or quick == pytest.approx(
                metric.value(target, y, {metric.response: response}, weight), abs=1e-12
            )
    assert np.isnan(quick_value(metric, target, y, response * np.nan, None))
