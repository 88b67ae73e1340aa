"""The user's code gets `X`, `y` and metadata as `cross_validate` would hand them over."""

import json
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from sklearn.svm import SVC

import cvtrack
from cvtrack.evaluation.prepare import prepare
from cvtrack.exceptions import InputError
from tests.support.models import labelled, measured
from tests.support.running import cli, untracked

X, Y = measured(60)
LABELS = labelled(60)[1]
FRAME = pd.DataFrame(X, index=np.arange(60)[::-1] // 2).add_prefix("x")
FOLDS = list(KFold(3).split(X))
ROW = np.arange(60)
SEEN = []
HERE = {"n_jobs": 0, "track": "outer"}


@pytest.fixture(autouse=True)
def _forget():
    SEEN.clear()


def picture(values):
    text = values.toarray().tolist() if sparse.issparse(values) else np.asarray(values).tolist()
    return type(values), repr(getattr(values, "dtype", None)), list(getattr(values, "axes", [[]])[0]), text


class Witness(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        SEEN.append((picture(X), picture(y)))
        self.is_fitted_ = True
        return self

    def predict(self, X):
        return np.zeros(len(picture(X)[-1]))


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (X.astype("float32"), Y.astype("float32")[:, None]),
        (FRAME, pd.Series(Y, np.arange(60) + 100)),
        (FRAME, pd.DataFrame({"y": Y}, FRAME.index)),
        (X.tolist(), Y.tolist()),
        (sparse.coo_matrix(X), pd.Series(LABELS, dtype="Int8")),
        (X, pd.Series(LABELS, dtype=pd.CategoricalDtype([1, 7, 0], ordered=True))),
        (pl.from_pandas(FRAME), pl.Series("y", Y)),
        (pa.Table.from_pandas(FRAME, preserve_index=False), pa.array(Y)),
        (X, np.column_stack([Y, Y]).astype("float32")),
    ],
)
def test_fits_and_scorers_get_what_scikit_learn_gives_them(X, y):
    def scorer(model, X, y):
        SEEN.append((picture(X), picture(y)))
        return 0.0

    model = (
        Witness()
        if np.ndim(y) < 2 or np.shape(y)[1] == 1
        else type("Two", (Witness,), {"predict": lambda _, X: X[:, :2]})()
    )
    cross_validate(model, X, y, cv=FOLDS, scoring=scorer, error_score="raise")
    expected = SEEN.copy()
    SEEN.clear()
    untracked(model, X, y, outer=FOLDS, scoring=scorer)
    assert all(call in SEEN for call in expected)


@pytest.mark.parametrize(("index", "advises_loc"), [(ROW, True), (ROW // 2, False)])
def test_the_advice_for_a_reordered_index_pairs_the_right_rows(index, advises_loc):
    with pytest.raises(InputError, match="another order") as refusal:
        untracked(Ridge(), FRAME.set_axis(index), pd.Series(Y, index)[::-1])
    assert ("y.loc[X.index]" in str(refusal.value)) == advises_loc


def doubled(table):
    return table.with_columns(pl.col("x0") * 2).to_numpy()


def test_a_polars_pipeline_is_analysed_served_and_reproduced_from_a_file(store):
    table, model = pl.from_pandas(FRAME), make_pipeline(FunctionTransformer(doubled), Ridge())
    result = cvtrack.run(model, table, Y, analyses={"importance": 1}, **HERE)
    assert result.analyses["importance"]["feature"][0] == "x0"
    np.testing.assert_allclose(mlflow.pyfunc.load_model(result.model_uri).predict(FRAME), result.model.predict(table))
    FRAME.assign(y=Y).to_parquet("t.parquet")
    assert cvtrack.reproduce(result.run_id, data="t.parquet", trust=True, **HERE).verdict == "identical"


def test_frozen_estimators_are_used_as_they_are():
    scaler, ridge = StandardScaler().fit(X * 3), Ridge().fit(*measured(60, seed=1))
    for model in (make_pipeline(FrozenEstimator(scaler), Ridge()), FrozenEstimator(ridge)):
        result = untracked(model, X, Y, outer=FOLDS, scoring="r2")
        np.testing.assert_allclose(result.folds["score"], cross_val_score(model, X, Y, cv=FOLDS))


def test_a_precomputed_kernel_is_tuned_held_out_served_and_reproduced(store):
    features, y = labelled()
    options = {"space": {"C": [0.01, 1]}, "sampler": "grid", "holdout": 0.2, "groups": np.arange(120) // 2} | HERE
    plain = cvtrack.run(SVC(kernel="linear"), features, y, **options)
    kernel = features @ features.T
    result = cvtrack.run(SVC(kernel="precomputed"), kernel, y, analyses={"permutation_test": 1}, **options)
    np.testing.assert_allclose(result.folds["score"], plain.folds["score"])
    assert len(result.analyses["permutation_test"]) == 2
    assert cvtrack.holdout(result.run_id, kernel, y, groups=options["groups"]).score == pytest.approx(
        cvtrack.holdout(plain.run_id, features, y, groups=options["groups"]).score
    )
    trained = np.union1d(*result.splits[0])
    served = mlflow.pyfunc.load_model(result.model_uri).predict(kernel[:9, trained])
    np.testing.assert_array_equal(served, plain.model.predict(features[:9]))
    assert cvtrack.reproduce(result.run_id, kernel, y, groups=options["groups"], **HERE).verdict == "identical"


@pytest.mark.parametrize(
    ("model", "features", "cause"),
    [
        (SVC(kernel="precomputed"), X, "60 by 60"),
        ({"a": SVC(kernel="precomputed"), "b": SVC()}, X @ X.T, "cannot be both"),
        ({"a": (SVC(), {"kernel": ["precomputed", "rbf"]})}, X @ X.T, "cannot be both"),
    ],
)
def test_features_and_kernels_are_not_confused(model, features, cause):
    with pytest.raises(InputError, match=cause):
        prepare(model, features, LABELS)


@pytest.mark.parametrize("names", [np.array([0, 1, -1]), np.array(["no", "yes", -1], dtype=object)])
def test_unlabelled_rows_are_trained_on_and_never_scored(names, store):
    features, codes = labelled()
    is_unlabelled = np.arange(120) % 3 == 0
    y = names[np.where(is_unlabelled, 2, codes)]
    models = {"semi": SelfTrainingClassifier(LogisticRegression()), "plain": LogisticRegression()}
    if names.dtype != object:
        models["spreading"] = LabelSpreading()
    result = cvtrack.run(models, features, y, scoring="accuracy", holdout=0.1, **HERE)
    assert result.record.info.task.classes == tuple(names[:2])
    assert not is_unlabelled[result.predictions["row"]].any()
    for name, model in models.items():
        expected = []
        for train, test in result.splits:
            assert is_unlabelled[train].any()
            rows = train[~is_unlabelled[train]] if name == "plain" else train
            expected.append((clone(model).fit(features[rows], y[rows]).predict(features[test]) == y[test]).mean())
        np.testing.assert_allclose(result.folds.query("model == @name")["score"], expected)
    assert cvtrack.holdout(result.run_id, features, y).n_rows < 12
    assert cvtrack.reproduce(result.run_id, features, y, **HERE).verdict == "identical"


def test_minus_one_is_a_class_for_other_models():
    assert untracked(LogisticRegression(), X, LABELS * 2 - 1).record.info.task.classes == (-1, 1)


class Step(TransformerMixin, BaseEstimator):
    def fit(self, X, y, offset=None):
        SEEN.append(("step", X[:, 0], offset, None))
        self.is_fitted_ = True
        return self

    def transform(self, X):
        return X


class Offset(RegressorMixin, BaseEstimator):
    def __init__(self, shift=0):
        self.shift = shift

    def fit(self, X, y, offset=None, power=None):
        SEEN.append(("model", X[:, 0], offset, power))
        self.mean_ = np.mean(y) + self.shift
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


def assert_followed_their_rows(receivers):
    assert {name for name, _, offset, _ in SEEN if offset is not None} == receivers
    for _, rows, offset, _ in SEEN:
        assert offset is None or np.array_equal(rows * 2, offset)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(("key", "receivers"), [("offset", {"step", "model"}), ("model__offset", {"model"})])
def test_metadata_reaches_each_fit_with_its_own_rows(routing, key, receivers):
    model = Pipeline([("step", Step()), ("model", Offset())])
    with config_context(enable_metadata_routing=routing):
        untracked(model, ROW[:, None], Y, space={"model__shift": [0, 1]}, trials=2, metadata={key: ROW * 2, "power": 3})
    assert_followed_their_rows(receivers)
    assert {power for name, *_, power in SEEN if name == "model"} == {3}


def test_metadata_reaches_into_wrappers():
    untracked(
        TransformedTargetRegressor(make_pipeline(Step(), Offset())), ROW[:, None], Y, metadata={"offset": ROW * 2}
    )
    assert_followed_their_rows({"step", "model"})


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: GridSearchCV(model, {"shift": [0]}, cv=2)])
def test_a_request_names_the_key(wrap):
    with config_context(enable_metadata_routing=True):
        model = make_pipeline(Step().set_fit_request(offset=False), wrap(Offset().set_fit_request(offset="exposure")))
        untracked(model, ROW[:, None], Y, metadata={"exposure": list(ROW * 2)})
    assert_followed_their_rows({"model"})


def profit(y_true, y_pred, amount):
    return float(np.mean(np.where(y_pred == y_true, amount, -amount)))


def test_a_profit_metric_gets_each_loans_amount(store):
    amount = pd.Series(ROW + 100.0)
    with config_context(enable_metadata_routing=True):
        scorer = make_scorer(profit).set_score_request(amount=True)
        expected = cross_val_score(LogisticRegression(), X, LABELS, cv=FOLDS, scoring=scorer, params={"amount": amount})
    scoring = {"made": make_scorer(profit), "plain": lambda model, X, y, amount: profit(y, model.predict(X), amount)}
    result = untracked(
        LogisticRegression(),
        X,
        LABELS,
        outer=FOLDS,
        scoring=scoring,
        metadata={"amount": amount},
        analyses={"importance": 1},
    )
    np.testing.assert_allclose(result.folds[["test_made", "test_plain"]].T, [expected, expected])
    assert "importance" in result.analyses

    metadata = {"amount": amount}
    result = cvtrack.run(
        LogisticRegression(), X, LABELS, scoring=make_scorer(profit), metadata=metadata, holdout=0.2, **HERE
    )
    assert np.isfinite(cvtrack.holdout(result.run_id, X, LABELS, metadata=metadata, trust=True).score)
    assert cvtrack.reproduce(result.run_id, X, LABELS, metadata=metadata, trust=True, **HERE).verdict == "identical"
    with pytest.raises(cvtrack.ChangedDataError, match="The metadata 'amount' has other values"):
        cvtrack.reproduce(result.run_id, X, LABELS, metadata={"amount": amount + 1}, trust=True)


def test_metadata_from_a_table_is_no_feature(store):
    FRAME.assign(y=LABELS, loan=ROW + 100).to_csv("t.csv", index=False)
    scoring = f"{{class: sklearn.metrics.make_scorer, params: {{score_func: {{function: {__name__}.profit}}}}}}"
    Path("e.yaml").write_text(f"data: t.csv\ntarget: y\nmodels: linear\ntrials: 2\ntrack: outer\nscoring: [{scoring}]")
    done = cli("run", "e.yaml", "--metadata", "amount=loan", "--n-jobs", 0, "--json")
    result = cvtrack.load(json.loads(done.stdout)["run_id"])
    assert (result.metric, list(result.model.feature_names_in_)) == ("profit", list(FRAME))
    assert cvtrack.reproduce(result.run_id, trust=True, **HERE).verdict == "identical"


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        ({"ofset": ROW}, "ofset` is taken by no"),
        ({"other__offset": ROW}, "taken by no"),
        ({"step__power": ROW}, "taken by no"),
        ({"sample_weight": ROW}, "would not reach the metrics"),
        ([ROW], "Give a dict"),
    ],
)
def test_metadata_that_would_be_lost_is_refused(metadata, cause):
    with pytest.raises(InputError, match=cause):
        prepare(make_pipeline(Step(), Offset()), X, Y, metadata=metadata)
