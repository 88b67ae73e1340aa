import sys

import numpy as np
import optuna
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import r2_score
from sklearn.naive_bayes import GaussianNB

from cvtrack.config.builtin_models import BUILTIN_MODELS, builtin_model, default_models, with_preprocessing
from cvtrack.data.dataset import make_dataset
from cvtrack.exceptions import InputError


def table(n=240):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "size": rng.normal(5_000, 1_000, n),
            "shop": rng.choice(["north", "south", "east"], n),
            "member": pd.array(rng.random(n) > 0.5),
            "empty": np.nan,
        }
    )
    signal = (X["size"] - 5_000) / 1_000 + 2 * (X["shop"] == "south")
    X.loc[:2, ["size", "shop", "member"]] = None
    return X, signal


def corner(space, end):
    """The lowest (0) or highest (-1) value of every parameter."""
    is_range = optuna.distributions.BaseDistribution
    return {path: ([v.low, v.high] if isinstance(v, is_range) else v)[end] for path, v in space.items()}


def seeded(model):
    return model.set_params(**{path: 0 for path in model.get_params() if path.endswith("random_state")})


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", BUILTIN_MODELS)
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_every_model_learns_from_a_raw_table_and_fits_at_both_ends_of_its_space(name, task):
    X, signal = table()
    y = signal * 1e6 + 1e9 if task == "regression" else pd.cut(signal, [-9, 0, 1.5, 9], labels=list("zay")).astype(str)
    model, space = builtin_model(name, make_dataset(X, y, task))
    assert model.steps[-1][0] == "model"

    predicted = seeded(clone(model)).fit(X[:180], y[:180]).predict(X[180:])
    assert (r2_score(y[180:], predicted) if task == "regression" else np.mean(predicted == y[180:])) > 0.7
    for end in (0, -1):
        assert len(seeded(clone(model)).set_params(**corner(space, end)).fit(X[:60], y[:60]).predict(X)) == len(X)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", [name for name in BUILTIN_MODELS if name != "knn"])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_weights_given_to_the_last_step_reach_the_fit(name, task):
    X = pd.DataFrame({"x": np.tile([0.0, 1.0], 100)})
    y = pd.Series(np.repeat([0, 1], 100))
    model, _ = builtin_model(name, make_dataset(X, y, task))
    for heavy in (0, 1):
        fitted = seeded(clone(model)).fit(X, y, model__sample_weight=np.where(y == heavy, 20.0, 1.0))
        assert np.abs(fitted.predict(X) - heavy).max() < 0.4


@pytest.mark.parametrize("name", BUILTIN_MODELS)
def test_no_model_splits_its_rows_in_secret(name):
    X, signal = table()
    model, space = builtin_model(name, make_dataset(X, signal > 1, "classification"))
    settings = {**model.get_params(), **space}
    assert not [p for p, v in settings.items() if ("early_stopping" in p or p.endswith("__cv")) and v]


def test_any_estimator_can_stand_behind_the_default_preprocessing():
    X, signal = table()
    model = with_preprocessing(GaussianNB(), make_dataset(X, signal > 1, "classification")).fit(X, signal > 1)
    assert model.score(X, signal > 1) > 0.8
    assert isinstance(model["model"], GaussianNB)


def test_the_default_is_a_linear_model_and_one_kind_of_trees():
    X, signal = table()
    assert default_models(make_dataset(X, signal, "regression")) == ("linear", "boosting")
    assert default_models(make_dataset(X, pd.Series(range(240)) % 20, "classification")) == ("linear", "forest")


def test_a_misspelt_or_missing_model_gets_a_remedy(monkeypatch):
    X, signal = table()
    data = make_dataset(X, signal, "regression")
    with pytest.raises(InputError, match="Did you mean 'forest'"):
        builtin_model("forrest", data)
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(InputError, match="pip install lightgbm"):
        builtin_model("lightgbm", data)
    with pytest.raises(InputError, match="at least one feature column"):
        builtin_model("svm", make_dataset(X[[]], signal, "regression"))
