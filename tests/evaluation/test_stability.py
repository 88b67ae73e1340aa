from dataclasses import replace

import numpy as np
import pytest
from optuna.distributions import FloatDistribution
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from cvtrack.config.space import Choices
from cvtrack.evaluation.stability import stability
from tests.support.running import untracked

X, y = make_regression(80, 3, noise=5, bias=100, random_state=0)


def test_ranges_agree_on_the_scale_that_was_searched_and_choices_when_equal():
    space = {"alpha": FloatDistribution(1e-5, 1e5, log=True), "solver": ["svd", "lsqr"]}
    record = untracked(Ridge(), X, y, space=space, trials=2).record
    chosen = [(1e-4, "svd"), (0.2, "svd"), (1.0, "lsqr"), (9.0, "svd"), (11.0, "lsqr"), (3.0, "lsqr")]
    params = [{"alpha": alpha, "solver": solver} for alpha, solver in chosen]
    searches = record.searches[record.searches["model"] == "Ridge"].assign(params=params)
    alpha, solver = stability(replace(record, searches=searches)).to_numpy().tolist()
    assert alpha == ["Ridge", "alpha", 5, 1.0, 1e-4, 11.0, 0.6, 3.0]
    assert solver == pytest.approx(["Ridge", "solver", 5, "svd", np.nan, np.nan, 0.6, "lsqr"], nan_ok=True)


def test_objects_nested_choices_and_several_models():
    nested = Choices((True, False), {0: {"model__alpha": FloatDistribution(0.01, 100, log=True)}})
    pipeline = Pipeline([("scale", StandardScaler()), ("model", Ridge())])
    space = {"model__fit_intercept": nested, "scale": [StandardScaler(), MinMaxScaler()]}
    table = stability(untracked({"fixed": Ridge(), "tuned": (pipeline, space)}, X, y, trials=8).record)
    assert set(table["model"]) == {"tuned"}
    rows = table.set_index("parameter")
    assert rows.loc["model__fit_intercept", ["typical", "agreement", "final"]].tolist() == [True, 1, True]
    assert rows.loc["model__alpha", "low"] <= rows.loc["model__alpha", "typical"] <= rows.loc["model__alpha", "high"]
    assert rows.loc["scale", "typical"] in ("StandardScaler()", "MinMaxScaler()")


def test_without_tuning_there_are_no_rows():
    table = stability(untracked(Ridge(), X, y).record)
    assert (len(table), list(table.columns)) == (
        0,
        ["model", "parameter", "folds", "typical", "low", "high", "agreement", "final"],
    )
