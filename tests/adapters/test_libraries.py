"""What is particular to each library."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

import cvtrack
from cvtrack.evaluation.prepare import prepare
from cvtrack.exceptions import InputError
from tests.support.models import labelled, measured
from tests.support.running import ROOT, cli, python, untracked

X, Y = labelled(200)
ROW = np.arange(200)
RARE = (Y & (ROW % 3 == 0)).astype(int)


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_catboost_stops_early_on_named_categories_with_weights():
    table = pd.DataFrame(X).add_prefix("x").assign(shop=["a", "b"] * 100)
    model = CatBoostClassifier(
        iterations=200, learning_rate=0.5, depth=2, early_stopping_rounds=3, cat_features=["shop"], verbose=False
    )
    result = untracked(
        model, table, Y, space={"l2_leaf_reg": [1, 3]}, trials=2, outer=2, inner=2, sample_weight=ROW % 3 + 1
    )
    assert result.model.tree_count_ < 50
    assert model.get_params()["cat_features"] == ["shop"]


@pytest.mark.parametrize(
    ("model", "path"), [(XGBClassifier(n_estimators=2), "eta"), (LGBMClassifier(n_estimators=2, verbose=-1), "max_bin")]
)
def test_a_native_parameter_can_be_tuned(model, path):
    assert untracked(model, X, Y, space={path: [9]}, trials=1, outer=2).best_params == {path: 9}


def test_xgboosts_own_seed_stands():
    scores = {
        untracked(
            XGBClassifier(n_estimators=3, subsample=0.5, seed=4), X, Y, outer=[(ROW[:99], ROW[99:])], seed=seed
        ).score
        for seed in (0, 1)
    }
    assert len(scores) == 1


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: make_pipeline(StandardScaler(), RandomOverSampler(random_state=0), model),
        lambda model: CalibratedClassifierCV(model.set_params(early_stopping_rounds=2), cv=2),
        lambda model: TunedThresholdClassifierCV(model, cv=2),
        lambda model: GridSearchCV(model, {"max_depth": [1, 2]}, cv=2),
        lambda model: BaggingClassifier(model, 2, random_state=0),
    ],
)
def test_xgboost_takes_text_labels(wrap):
    model = wrap(XGBClassifier(n_estimators=4, random_state=0))
    codes, text = (
        untracked(model, X, y, outer=2, scoring=["accuracy", "roc_auc"]) for y in (Y, np.array(["a", "b"])[Y])
    )
    assert text.summary["estimate"].tolist() == pytest.approx(codes.summary["estimate"].tolist())
    assert set(text.model.predict(X)) == {"a", "b"}


def test_xgboost_takes_a_fold_that_lacks_a_rare_class():
    y = np.where(ROW == 0, 1, Y * 2)
    result = untracked(XGBClassifier(), X, y, space={"n_estimators": [2, 4]}, trials=2, outer=2, inner=2)
    assert set(result.trials["state"]) <= {"COMPLETE", "PRUNED"}
    assert result.score > 0.6


def test_a_sampler_pipeline_scores_as_in_scikit_learn():
    model = make_pipeline(StandardScaler(), SMOTE(random_state=0), LogisticRegression())
    result = untracked(model, X, RARE, scoring="f1")
    np.testing.assert_allclose(result.folds["score"], cross_val_score(model, X, RARE, cv=result.splits, scoring="f1"))


class Checking(ClassifierMixin, BaseEstimator):
    """Fails unless each row comes with its own weight and offset."""

    def fit(self, X, y, sample_weight=None, offset=None):
        assert np.array_equal(X[:, 0] + 1, sample_weight)
        assert np.array_equal(X[:, 0] * 2, offset)
        self.classes_, self.share_ = np.unique(y), np.mean(y)
        return self

    def predict(self, X):
        return np.ones(len(X), dtype=int)

    def decision_function(self, X):
        return X[:, 0] % 2.0


@pytest.mark.parametrize("routing", [False, True])
def test_weights_and_metadata_follow_their_rows_through_samplers(routing):
    with config_context(enable_metadata_routing=routing):
        last = Checking().set_fit_request(sample_weight=True, offset=True) if routing else Checking()
        model = make_pipeline(RandomOverSampler(sampling_strategy=0.5), RandomUnderSampler(), last)
        result = untracked(model, ROW[:, None], RARE, sample_weight=ROW + 1, metadata={"offset": ROW * 2})
    assert result.model[-1].share_ == 0.5


@pytest.mark.parametrize("given", [{"sample_weight": ROW + 1}, {"metadata": {"offset": ROW}}])
def test_a_sampler_that_makes_rows_is_refused_by_name(given):
    with pytest.raises(InputError, match="SMOTE makes new rows"):
        prepare(make_pipeline(SMOTE(), Checking()), X, RARE, **given)


@pytest.mark.parametrize("first", [StandardScaler(with_mean=False, with_std=False), RandomOverSampler()])
def test_weights_reach_a_pipeline_inside_a_calibrator(first):
    model = CalibratedClassifierCV(make_pipeline(first, Checking()), cv=2)
    metadata = {"checking__offset": ROW * 2}
    result = untracked(model, ROW[:, None], RARE, sample_weight=ROW + 1, metadata=metadata, scoring="accuracy")
    assert not result.warnings
    assert type(result.model.calibrated_classifiers_[0].estimator) is type(model.estimator)


@pytest.mark.parametrize(
    ("model", "y", "given", "cause"),
    [
        (CalibratedClassifierCV(KNeighborsClassifier()), Y, {"sample_weight": ROW}, "cannot be fitted with weights"),
        (XGBClassifier(), Y + 1, {"metadata": {"base_margin": ROW}}, "takes `base_margin` only with the labels 0"),
    ],
)
def test_what_a_wrapper_would_drop_is_refused(model, y, given, cause):
    with pytest.raises(InputError, match=cause):
        prepare(model, X, y, **given)


def test_steps_can_hold_a_sampler(store):
    pd.DataFrame(X).add_prefix("x").assign(y=RARE).to_csv("t.csv", index=False)
    first = "{choices: [passthrough, {class: imblearn.over_sampling.SMOTE}]}"
    steps = f"[{first}, {{class: sklearn.linear_model.LogisticRegression}}]"
    Path("e.yaml").write_text(
        f"data: t.csv\ntarget: y\nscoring: recall\nsampler: grid\nmodels: {{mine: {{steps: {steps}}}}}"
    )
    result = json.loads(cli("run", "e.yaml", "--n-jobs=0", "--track=outer", "--json").stdout)
    assert "SMOTE" in result["best_params"]["step"]
    assert cvtrack.reproduce(result["run_id"], n_jobs=0).verdict == "identical"


def test_a_skorch_regressor_learns_from_a_column_and_leaves_torch_as_it_was():
    skorch, torch = pytest.importorskip("skorch"), pytest.importorskip("torch")
    features, y = (values.astype("float32") for values in measured(300))

    class Net(torch.nn.Linear):
        def forward(self, X):
            assert torch.get_num_threads() == 3
            return super().forward(X)

    model = skorch.NeuralNetRegressor(Net, module__in_features=4, module__out_features=1, lr=0.1, verbose=0)
    state, n_threads = torch.get_rng_state(), torch.get_num_threads()
    result = untracked(
        model,
        features,
        y[:, None],
        space={"optimizer__momentum": [0.5]},
        trials=1,
        outer=2,
        inner=2,
        scoring="r2",
        threads=3,
    )
    assert result.score > 0.7
    assert (torch.equal(state, torch.get_rng_state()), torch.get_num_threads()) == (True, n_threads)


def test_torch_is_seeded_even_if_a_fit_is_the_first_to_import_it():
    pytest.importorskip("torch")
    code = """
from sklearn.dummy import DummyRegressor
from tests.support.running import untracked
class Late(DummyRegressor):
    def predict(self, X):
        import torch
        return torch.rand(len(X)).numpy()
print(len({untracked(Late(), [[0]] * 20, range(20), outer=2).score for _ in range(2)}))
"""
    assert python("-c", code, cwd=ROOT).stdout == "1\n"
