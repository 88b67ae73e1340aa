"""What every adapter must do. A new one needs only an entry in `EXAMPLES`.

The tests of skorch are skipped unless it and torch are installed.
"""

import pickle
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import cvtrack
from cvtrack.adapters.registry import ADAPTERS, adapter_for
from cvtrack.evaluation.prepare import prepare
from cvtrack.exceptions import InputError
from tests.support.models import labelled
from tests.support.running import untracked

X, Y = labelled(900)
X = np.column_stack([X, np.arange(900) / 1024]).astype("float32")  # the last column tells the row
PATIENT = np.arange(900) // 5
ONE_SPLIT = [(range(800), range(800, 900))]


def make(module, name, /, **arguments):
    return getattr(pytest.importorskip(module), name)(**arguments)


def network(**more):
    torch = pytest.importorskip("torch")
    module = partial(torch.nn.Linear, 5, 2)
    return make(
        "skorch",
        "NeuralNetClassifier",
        module=module,
        criterion=torch.nn.CrossEntropyLoss,
        max_epochs=3,
        verbose=0,
        **more,
    )


class Example(NamedTuple):
    """A library's estimator, which draws at random, and how to make it stop early and use all cores."""

    make: Callable
    stopping: Callable | None = None
    threads: Callable | None = None
    y: np.ndarray = Y


EXAMPLES = {
    "sklearn": Example(
        partial(make, "sklearn.ensemble", "HistGradientBoostingClassifier", max_iter=9, max_features=0.5),
        lambda: {"early_stopping": True},
    ),
    "lightgbm": Example(
        partial(make, "lightgbm", "LGBMClassifier", n_estimators=9, colsample_bytree=0.5, verbose=-1),
        lambda: {"early_stopping_rounds": 3},
        lambda model: model.n_jobs,
    ),
    "xgboost": Example(
        partial(make, "xgboost", "XGBClassifier", n_estimators=9, subsample=0.5),
        lambda: {"early_stopping_rounds": 3},
        lambda model: model.n_jobs,
    ),
    "catboost": Example(
        partial(make, "catboost", "CatBoostClassifier", iterations=9, depth=2, verbose=False),
        lambda: {"early_stopping_rounds": 3},
        lambda model: model.get_params()["thread_count"],
    ),
    "imblearn": Example(
        partial(make, "imblearn.ensemble", "BalancedRandomForestClassifier", n_estimators=9, n_jobs=-1),
        None,
        lambda model: model.n_jobs,
    ),
    "sksurv": Example(
        partial(make, "sksurv.ensemble", "RandomSurvivalForest", n_estimators=3, max_depth=2),
        threads=lambda model: model.n_jobs,
        y=np.rec.fromarrays([Y == 1, np.exp(-X[:, 0])]),
    ),
    "skorch": Example(network, lambda: {"callbacks": [make("skorch.callbacks", "EarlyStopping")]}),
}


def adapters_with(field):
    return [adapter for adapter in ADAPTERS if getattr(EXAMPLES[adapter.package], field)]


@pytest.fixture(params=ADAPTERS, ids=lambda adapter: adapter.package)
def adapter(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return request.param


def only(field):
    return pytest.mark.parametrize("adapter", adapters_with(field), ids=lambda adapter: adapter.package, indirect=True)


@pytest.fixture
def example(adapter):
    return EXAMPLES[adapter.package]


@pytest.fixture
def model(example):
    return example.make()


def test_it_serves_its_estimators_and_their_subclasses(adapter, model):
    assert adapter_for(model) is adapter
    assert adapter_for(object.__new__(type("Mine", (type(model),), {}))) is adapter


def test_it_knows_a_fitted_estimator(adapter, model, example):
    assert not adapter.is_fitted(model)
    assert adapter.is_fitted(model.fit(X, example.y))


def test_the_seed_decides_the_scores_and_nothing_is_written(model, example):
    first, again, other = (untracked(model, X, example.y, outer=ONE_SPLIT, seed=seed).score for seed in (0, 0, 1))
    assert first == again != other
    assert not list(Path().iterdir())


@only("threads")
def test_threads_are_held(model, example):
    assert example.threads(untracked(make_pipeline(model), X, example.y, outer=ONE_SPLIT, threads=2).model[-1]) == 2


def test_a_misspelt_parameter_is_refused(model, example):
    with pytest.raises(InputError, match="has no parameter 'tree_depth'"):
        prepare(model, X, example.y, space={"tree_depth": [2, 3]})


def test_staged_outputs_equal_smaller_fits(adapter, model):
    if not (ensemble := adapter.ensemble(model)):
        pytest.skip("it has no staged outputs")
    model.set_params(random_state=0)
    assert ensemble.is_exact(model, len(X))
    staged = ensemble.staged_outputs(clone(model).fit(X, Y), "predict_proba", X, (4, 9))
    for size, output in zip((4, 9), staged, strict=True):
        smaller = clone(model).set_params(**{ensemble.size_param: size})
        np.testing.assert_allclose(output, smaller.fit(X, Y).predict_proba(X))


def after_sampler(model, sampler="RandomOverSampler"):
    from imblearn import over_sampling, pipeline

    return pipeline.make_pipeline(
        FunctionTransformer(), getattr(over_sampling, sampler)(sampling_strategy="minority"), model
    )


WRAPPERS = {
    "alone": lambda model: model,
    "after a sampler": after_sampler,
    "calibrated": lambda model: CalibratedClassifierCV(make_pipeline(FunctionTransformer(), model), cv=2),
    "the credit model": lambda model: TunedThresholdClassifierCV(
        CalibratedClassifierCV(after_sampler(model), cv=2), cv=2
    ),
}


@only("stopping")
@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("role", [None, "groups", "time"])
def test_early_stopping_watches_rows_that_respect_the_roles(adapter, example, wrapper, role, monkeypatch):
    model, splits, fit_watching = example.make(**example.stopping()), [], type(adapter).fit_watching

    @wraps(fit_watching)
    def spy(self, estimator, train, watched):
        splits.append([(part.X[:, -1] * 1024).astype(int) for part in (train, watched)])
        return fit_watching(self, estimator, train, watched)

    monkeypatch.setattr(type(adapter), "fit_watching", spy)
    roles = {role: PATIENT} if role else {}
    result = untracked(WRAPPERS[wrapper](model), X, Y, outer=ONE_SPLIT, **roles)
    assert bool(splits) == bool(role or adapter.needs_watched_rows(model))
    for train, watched in splits:
        assert len(set(watched)) == len(watched)
        assert not set(train) & set(watched)
        assert not role or not set(PATIENT[train]) & set(PATIENT[watched])
        assert role != "time" or train.max() < watched.min()
    assert b"cvtrack" not in pickle.dumps(result.model)


def test_it_is_tracked_served_and_reproduced(model, example, store):
    import mlflow

    result = cvtrack.run(model, X, example.y, outer=2, n_jobs=1, track="outer")
    np.testing.assert_array_equal(mlflow.pyfunc.load_model(result.model_uri).predict(X), result.model.predict(X))
    again = cvtrack.reproduce(result.run_id, X, example.y, trust=True, n_jobs=0)
    assert (again.verdict, again.changes) == ("identical", [])
