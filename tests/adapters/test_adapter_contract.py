"""What every adapter must do. A new one needs only an entry in `EXAMPLES`."""

import numpy as np
import pytest
from sklearn.base import clone

from cvtrack.adapters.registry import ADAPTERS, adapter_for
from tests.support.models import labelled
from tests.support.running import untracked

X, Y = labelled(300)
EXAMPLES = {  # for each library: a module, a classifier that draws at random, and its arguments
    "sklearn": ("sklearn.ensemble", "HistGradientBoostingClassifier", {"max_iter": 9, "max_features": 0.5}),
    "lightgbm": ("lightgbm", "LGBMClassifier", {"n_estimators": 9, "colsample_bytree": 0.5, "verbose": -1}),
    "xgboost": ("xgboost", "XGBClassifier", {"n_estimators": 9, "subsample": 0.5}),
    "catboost": ("catboost", "CatBoostClassifier", {"iterations": 9, "verbose": False}),
}

pytestmark = pytest.mark.parametrize("adapter", ADAPTERS, ids=lambda adapter: adapter.package)


@pytest.fixture
def model(adapter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module, name, arguments = EXAMPLES[adapter.package]
    return getattr(pytest.importorskip(module), name)(**arguments)


def test_it_serves_its_estimators_and_their_subclasses(adapter, model):
    assert adapter_for(model) is adapter
    assert adapter_for(type("Mine", (type(model),), {})()) is adapter


def test_it_knows_a_fitted_estimator(adapter, model):
    assert not adapter.is_fitted(model)
    assert adapter.is_fitted(model.fit(X, Y))


def test_the_seed_decides_the_scores(model):
    first, again, other = (
        untracked(model, X, Y, outer=[(range(200), range(200, 300))], seed=seed) for seed in (0, 0, 1)
    )
    assert first.score == again.score != other.score


def test_staged_outputs_equal_smaller_fits(adapter, model):
    if not (ensemble := adapter.ensemble(model)):
        pytest.skip("it has no staged outputs")
    model.set_params(random_state=0)
    assert ensemble.is_exact(model, len(X))
    staged = ensemble.staged_outputs(clone(model).fit(X, Y), "predict_proba", X, (4, 9))
    for size, output in zip((4, 9), staged, strict=True):
        np.testing.assert_allclose(
            output, clone(model).set_params(**{ensemble.size_param: size}).fit(X, Y).predict_proba(X)
        )
