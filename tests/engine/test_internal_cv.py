"""Column 0 of every table here is the row's number, so that a spy can tell which rows an estimator was given."""

import pickle
import pickletools

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn import config_context, ensemble, linear_model, model_selection
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import RFECV, SequentialFeatureSelector
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TimeSeriesSplit, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.svm import SVC
from xgboost import XGBClassifier

from cvtrack.data.dataset import make_dataset
from cvtrack.engine.fit.internal_cv.adapt import adapt_internal_cv
from cvtrack.engine.fit.internal_cv.fit_step import fit_step
from cvtrack.engine.fit.internal_cv.splitter import InternalSplitter
from cvtrack.engine.messages import FitContext
from cvtrack.evaluation.prepare import prepare
from cvtrack.exceptions import FitError, InputError
from tests.support.running import ROOT, blocks, untracked

N = 240
RANDOM = np.random.default_rng(0)
PATIENT = RANDOM.permutation(np.arange(N) // 5)
DAY = RANDOM.permutation(np.arange(N) // 2)
SICK = (PATIENT % 2).astype(int)
X = np.column_stack([np.arange(N), SICK + RANDOM.normal(size=N), RANDOM.normal(size=N)])
Y = np.where(SICK, "sick", "well")
ROLES = {"groups": {"groups": PATIENT}, "time": {"time": DAY, "outer": {"folds": 2, "gap": 6}}}
SEEN = []


@pytest.fixture(autouse=True)
def _nothing_seen():
    SEEN.clear()


class Watching(BaseEstimator):
    def __init__(self, tag=0):
        self.tag = tag

    def fit(self, X, y, sample_weight=None):
        self.rows_, self.classes_ = X[:, 0].astype(int), np.unique(y)
        self.coef_ = np.arange(X.shape[1], 0, -1)
        return self

    def _watch(self, X):
        SEEN.append((self.rows_, X[:, 0].astype(int)))
        return 1 / (1 + np.exp(-X[:, -1]))


class Spy(ClassifierMixin, Watching):
    def predict_proba(self, X):
        share = self._watch(X)
        return np.column_stack([1 - share, share])

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class RegressingSpy(RegressorMixin, Watching):
    def predict(self, X):
        return self._watch(X)


def fit(estimator, y=Y, task="classification", gap=None, X=X, **roles):
    """One fit on all rows, which predicts nothing but what the estimator's own splits ask for."""
    data = make_dataset(X, y, task, **roles)
    estimator = clone(estimator)
    adapt_internal_cv(estimator, data)
    weights = {} if data.weight is None else {"sample_weight": data.weight}
    context = FitContext(data, metrics=(), seed=0, threads=1, sklearn_config={}, gap=gap)
    fit_step(estimator, "fit", X, weights, np.arange(len(y)), context)
    return estimator


def assert_apart(role, gap=0):
    assert SEEN
    for train, test in SEEN:
        if role == "groups":
            assert not set(PATIENT[train]) & set(PATIENT[test])
        else:
            assert DAY[train].max() + gap < DAY[test].min()


def stack(estimator):
    return ensemble.StackingClassifier([("spy", estimator)], linear_model.LogisticRegression(), cv=3)


def search(estimator):
    return GridSearchCV(estimator, {}, cv=3, error_score="raise")


WRAPPERS = {
    "calibration": CalibratedClassifierCV(Spy()),
    "threshold": TunedThresholdClassifierCV(Spy(), thresholds=3),
    "threshold on one split": TunedThresholdClassifierCV(Spy(), cv=0.3, thresholds=3, refit=False),
    "RFECV": RFECV(Spy(), min_features_to_select=2),
    "search": GridSearchCV(Spy(), {"tag": [1, 2]}),
    "successive halving": model_selection.HalvingGridSearchCV(Spy(), {"tag": [1, 2]}, cv=2, return_train_score=False),
    "bagging, which resamples by weight": ensemble.BaggingClassifier(CalibratedClassifierCV(Spy(), cv=2), 2),
    "one against the rest": OneVsRestClassifier(search(Spy())),
    "three deep": search(CalibratedClassifierCV(search(Spy()), cv=2)),
    "in a grid": GridSearchCV(make_pipeline(Spy()), {"spy": [search(Spy())]}, cv=2, error_score="raise"),
}
PARTITIONING = {
    "stacking": stack(Spy()),
    "pooled calibration": CalibratedClassifierCV(Spy(), ensemble=False),
    "stacking, which renames the classes, around a search": stack(search(Spy())),
}


@pytest.mark.parametrize("name", [*WRAPPERS, *PARTITIONING])
def test_no_patient_is_on_both_sides_of_a_split_inside_the_model(name):
    model = (WRAPPERS | PARTITIONING)[name]
    fit(model, groups=PATIENT)
    assert_apart("groups")

    SEEN.clear()
    clone(model).fit(X, Y)
    with pytest.raises(AssertionError):  # the spy does see scikit-learn's own leak
        assert_apart("groups")


@pytest.mark.parametrize("name", WRAPPERS)
def test_splits_inside_the_model_go_forward_and_keep_the_gap(name):
    fit(WRAPPERS[name], time=DAY, gap=6)
    assert_apart("time", gap=3)  # six rows are three days


def test_groups_and_time_hold_together():
    time = PATIENT + DAY % 3
    fit(CalibratedClassifierCV(Spy()), groups=PATIENT, time=time)
    assert_apart("groups")
    assert all(time[train].max() < time[test].min() for train, test in SEEN)


def test_training_sides_with_the_same_labels_are_told_apart():
    patient = np.arange(N) // 10
    fit(search(search(Spy())), np.arange(N) % 2, groups=patient)  # every side reads 0, 1, 0, 1, ...
    assert len(SEEN) == 3 * 3 + 3 + 3
    assert not any(set(patient[train]) & set(patient[test]) for train, test in SEEN)


def test_a_rescaled_target_is_recognised():
    model = TransformedTargetRegressor(search(search(RegressingSpy())), transformer=StandardScaler())
    fit(model, X[:, 1], "regression", groups=PATIENT)
    assert_apart("groups")


def test_rows_that_cannot_be_recognised_fail_the_fit():
    with pytest.raises(ValueError, match="GridSearchCV splits rows that something around it has resampled"):
        fit(OneVsOneClassifier(search(Spy())), PATIENT % 3, groups=PATIENT)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize(
    "model",
    [
        linear_model.LogisticRegressionCV(Cs=1),
        linear_model.RidgeClassifierCV(),
        linear_model.RidgeCV(),
        linear_model.LassoCV(alphas=2),
        linear_model.ElasticNetCV(alphas=2),
        SequentialFeatureSelector(linear_model.Ridge()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_estimators_that_hide_their_fits_use_our_splits(model, role, monkeypatch):
    split = InternalSplitter.split
    monkeypatch.setattr(InternalSplitter, "split", lambda *given, **_: SEEN.extend(split(*given)) or split(*given))
    fit(model, SICK, **{role: ROLES[role][role]})
    assert len(SEEN) >= 5
    assert_apart(role)


@pytest.mark.parametrize("role", ROLES)
def test_the_engine_binds_every_fit(role):
    model = make_pipeline("passthrough", CalibratedClassifierCV(Spy(), cv=2))
    space = {"calibratedclassifiercv__estimator__tag": [1, 2]}
    untracked(model, X, Y, space=space, sampler="grid", inner=2, **{"outer": 2} | ROLES[role])
    # What is left is the score on the training rows, which holds the rows of the fit itself.
    SEEN[:] = [(train, test) for train, test in SEEN if not set(train) <= set(test)]
    assert_apart(role, gap=3)


class Downstream(Spy):
    def fit(self, X, y):
        SEEN.append(X[:, 0])
        self.classes_ = np.unique(y)
        return self

    def _watch(self, X):
        return X[:, 0]


@pytest.mark.parametrize(
    "wrap", [lambda given: given, CalibratedClassifierCV, stack], ids=["bare", "calibrated", "stacked"]
)
def test_target_encoding_of_the_patient_gives_no_label_away(wrap):
    model = wrap(make_pipeline(ColumnTransformer([("id", TargetEncoder(), [0])]), Downstream()))
    fit(model, X=PATIENT[:, None], groups=PATIENT)
    assert max(np.ptp(encoded) for encoded in SEEN) < 0.15  # each is its training fold's mean

    clone(model).fit(PATIENT[:, None], Y)
    assert np.ptp(SEEN[-1]) > 0.9


def test_metadata_routing_may_be_on():
    with config_context(enable_metadata_routing=True):
        fit(make_pipeline(TargetEncoder(cv=GroupKFold(3)), Downstream()), X=PATIENT[:, None], groups=PATIENT)
    assert np.ptp(SEEN[0]) < 0.2


def test_a_models_own_splitter_gets_the_groups_and_is_audited():
    model = CalibratedClassifierCV(linear_model.LogisticRegression(), cv=GroupKFold(3))
    plain = clone(model).set_params(cv=list(GroupKFold(3).split(X, Y, PATIENT))).fit(X, Y)
    np.testing.assert_array_equal(fit(model, groups=PATIENT).predict_proba(X), plain.predict_proba(X))
    with pytest.raises(ValueError, match="not earlier than its test rows"):
        fit(model.set_params(cv=TimeSeriesSplit(3)), time=DAY)


def stopping(kind, watched, **params):
    class Stopping(kind):
        pass

    def spy(self, X, y, **given):
        rows = given[watched][0][0] if watched == "eval_set" else given[watched]
        SEEN.append((X[:, 0].astype(int), rows[:, 0].astype(int)))
        self.given_ = given
        return kind.fit(self, X, y, **given)

    spy.__wrapped__, Stopping.fit = kind.fit, spy
    return Stopping(**params)


STOPPING = [
    stopping(ensemble.HistGradientBoostingClassifier, "X_val", early_stopping=True, n_iter_no_change=2),
    stopping(LGBMClassifier, "eval_set", early_stopping_rounds=2, verbose=-1, n_jobs=1),
    stopping(XGBClassifier, "eval_set", early_stopping_rounds=2, n_jobs=1),
]


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("model", STOPPING, ids=["scikit-learn", "lightgbm", "xgboost"])
def test_early_stopping_watches_other_patients_or_later_days(model, role):
    y = SICK if isinstance(model, XGBClassifier) else Y
    fitted = fit(model, y, gap=6, sample_weight=X[:, 0] + 1, **{role: ROLES[role][role]})
    assert_apart(role, gap=3)
    [(train, watched)] = SEEN
    assert 0.08 < len(watched) / N < 0.13
    weights = {name: np.ravel(value).tolist() for name, value in fitted.given_.items() if "weight" in name}
    assert weights.pop("sample_weight") == (train + 1).tolist()
    assert list(weights.values()) == [(watched + 1).tolist()]
    assert (getattr(fitted, "n_iter_", None) or fitted.best_iteration) < 90


def test_the_boosting_libraries_stop_early_on_independent_rows_too():
    assert fit(XGBClassifier(early_stopping_rounds=2, n_jobs=1), SICK).best_iteration < 90


def test_early_stopping_that_was_only_a_default_is_switched_off():
    model = CalibratedClassifierCV(ensemble.HistGradientBoostingClassifier(max_iter=2), cv=2)
    assert untracked(model, X, Y, groups=PATIENT, outer=2).model.estimator.early_stopping is False
    assert model.estimator.early_stopping == "auto"
    assert fit(model).estimator.early_stopping == "auto"


def test_the_default_top_of_a_stack_is_brought_within_reach():
    model = ensemble.StackingRegressor([("ridge", linear_model.Ridge())])
    top = fit(model, X[:, 1], "regression", groups=PATIENT).final_estimator_
    assert isinstance(top.cv, InternalSplitter)
    assert top.scoring == "neg_mean_squared_error"


@pytest.mark.parametrize(
    ("model", "role", "remedy"),
    [
        (SVC(probability=True), "groups", "wrap the model in CalibratedClassifierCV"),
        (MLPClassifier(early_stopping=True), "groups", "tune the number of rounds"),
        (linear_model.SGDClassifier(early_stopping=True), "time", "tune the number of rounds"),
        (ensemble.GradientBoostingClassifier(n_iter_no_change=3), "time", "use HistGradientBoosting"),
        (GridSearchCV(MLPClassifier(), {"early_stopping": [True]}), "groups", "cvtrack's own space"),
        (CalibratedClassifierCV(cv=KFold(shuffle=True)), "groups", "Give it a fold count"),
        (CalibratedClassifierCV(cv=model_selection.StratifiedGroupKFold()), "time", "Give it a fold count"),
        (CalibratedClassifierCV(cv=[([0, 1], [2, 3])]), "groups", "Give it a fold count"),
        (CalibratedClassifierCV(ensemble=False), "time", "Set ensemble=True"),
        (stack(Spy()), "time", "Use VotingClassifier"),
        (make_pipeline(TargetEncoder(), Spy()), "time", "mean over earlier rows"),
    ],
)
def test_a_split_that_cannot_be_made_safe_is_refused_before_any_fit(model, role, remedy):
    prepare(model, X, Y)
    with pytest.raises(InputError, match=remedy):
        prepare(model, X, Y, **ROLES[role])


def test_a_frozen_model_is_left_as_it_is():
    frozen = FrozenEstimator(ensemble.HistGradientBoostingClassifier(max_iter=2).fit(X, Y))
    assert fit(CalibratedClassifierCV(frozen), time=DAY).cv is None
    assert frozen.estimator.early_stopping == "auto"


def test_too_few_groups_for_another_split_is_said_plainly():
    with pytest.raises(FitError, match="CalibratedClassifierCV cannot split its 120 training rows again"):
        untracked(CalibratedClassifierCV(Spy()), X, Y, groups=np.arange(N) % 2, outer=2)


def test_the_final_model_holds_nothing_of_ours_and_is_the_same_on_any_workers():
    encode = ColumnTransformer([("ward", TargetEncoder(), ["ward"])], remainder="passthrough", n_jobs=2)
    model = CalibratedClassifierCV(make_pipeline(encode, linear_model.LogisticRegression()), cv=2)
    table = pd.DataFrame({"ward": PATIENT % 7, "marker": X[:, 1]})
    names = [f"patient-{item}" for item in PATIENT]
    here, there = (untracked(model, table, Y, n_jobs, groups=names, outer=2) for n_jobs in (0, 2))

    pd.testing.assert_frame_equal(here.predictions, there.predictions)
    np.testing.assert_array_equal(here.model.predict_proba(table), there.model.predict_proba(table))
    texts = [value for _, value, _ in pickletools.genops(pickle.dumps(there.model)) if isinstance(value, str)]
    assert not [text for text in texts if "cvtrack" in text or "patient" in text]
    assert there.model.cv == 2
    assert there.model.calibrated_classifiers_[0].estimator[0].named_transformers_["ward"].cv == 5


class KeepsFeatures(DummyRegressor):
    def fit(self, X, y):
        self.features_ = X
        return super().fit(X, y)


def test_the_manuals_recipe_encodes_each_row_from_its_past():
    [code] = [block for block in blocks(ROOT / "docs" / "inner-splits.md", "python") if "class FromThePast" in block]
    names = {}
    exec(code.partition("\ndays = ")[0], names)

    day = np.arange(120) // 2
    latest_target = names["FromThePast"](DummyRegressor(strategy="quantile", quantile=1.0))
    model = make_pipeline(latest_target, KeepsFeatures())
    result = untracked(model, pd.DataFrame({"day": day}), pd.Series(day * 1.0), time=day, outer={"folds": 2, "gap": 6})
    encoded = result.model[-1].features_[:, 0]
    assert np.isfinite(encoded).mean() > 0.7
    assert np.nanmin(day - encoded) == 4
