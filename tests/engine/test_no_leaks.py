"""Nothing is scored on what it was trained on, and no search knows its fold's test rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from optuna.distributions import FloatDistribution
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from cvtrack.data.dataset import make_dataset
from cvtrack.exceptions import InputError
from tests.support.models import SEEN, SpyModel, SpyStep, labelled, logistic, numbered
from tests.support.running import untracked
from tests.support.tasks import LABELS, QUANTITIES, SURVIVAL

SPIES = Pipeline([("step", SpyStep()), ("model", SpyModel())])
SHIFT = {"model__shift": FloatDistribution(-1, 1)}


@st.composite
def evaluations(draw):
    seed, n = draw(st.integers(0, 999)), draw(st.integers(150, 300))
    rng, arguments = np.random.default_rng(seed), {}
    outer = {"folds": draw(st.integers(2, 4))}
    day = rng.integers(0, 90, n)
    if timed := draw(st.booleans()):
        arguments["time"] = np.datetime64("2024-01-01") + day.astype("timedelta64[D]")
        outer |= {"gap": draw(st.sampled_from([None, 3, "2 days"])), "window": draw(st.sampled_from([None, 90, "40d"]))}
    else:
        outer["repeats"] = draw(st.integers(1, 2))
    if draw(st.booleans()):
        arguments["groups"] = (day + rng.integers(0, 3, n)) // 2 if timed else rng.integers(0, 25, n)
    arguments |= {"holdout": draw(st.sampled_from([None, 0.2])), "prune": draw(st.booleans())}
    return labelled(n, seed), arguments | {"outer": outer, "inner": draw(st.integers(2, 3)), "seed": seed}


@settings(max_examples=40)
@given(evaluations())
def test_no_step_is_applied_to_a_row_group_or_earlier_time_that_it_was_fitted_on(case):
    (X, y), arguments = case
    SEEN.clear()
    try:
        result = untracked(SPIES, numbered(X), y, space=SHIFT, trials=4, **arguments)
    except InputError:
        assume(False)
    outer_trains = [set(split.train) for split in result.splits]
    applied = [(fitted, used) for _, fitted, used in SEEN if used is not None]
    checked = [item for item in applied if not (np.array_equal(*item) and set(item[0]) in outer_trains)]  # train scores
    assert len(checked) > len(result.splits)
    for fitted, used in checked:
        assert not set(fitted) & set(used)
        if "groups" in arguments:
            assert not set(arguments["groups"][fitted]) & set(arguments["groups"][used])
        if "time" in arguments:
            assert arguments["time"][fitted].max() < arguments["time"][used].min()
    for split in result.splits:
        assert all(set(train) | set(test) <= set(split.train) for train, test in split.inner)
    sealed = set(result.record.plan.holdout.positions())
    assert not any(sealed & set(rows) for _, *both in SEEN for rows in both if rows is not None)


class AnyTargetSpy(BaseEstimator):
    """Checks that its targets and metadata belong to its rows, and predicts like the baseline."""

    def __init__(self, task=None, codes=None, shift=0.0):
        self.task, self.codes, self.shift = task, codes, shift

    def fit(self, X, y, row):
        assert np.array_equal(X[:, -1], row)
        assert np.array_equal(self.task.encode(y), self.codes[row])
        self.rows_, self.baseline_ = row, self.task.default_baseline().fit(X, y)
        return self

    def predict(self, X):
        SEEN.append(("apply model", self.rows_, X[:, -1].astype(int)))
        return self.baseline_.predict(X)


@pytest.mark.parametrize("role", ["groups", "time"])
@pytest.mark.parametrize(
    ("y", "family"), [(QUANTITIES, "regression"), (LABELS, "classification"), (SURVIVAL, "survival")]
)
def test_every_task_keeps_targets_and_metadata_on_their_own_side(y, family, role):
    row = np.arange(len(y))
    values, data = np.random.default_rng(0).permutation(row) // 3, make_dataset(row, y, family)

    def scorer(model, X, y, row):
        assert np.array_equal(X[:, -1], row)
        return 0.0

    SEEN.clear()
    model = Pipeline([("step", SpyStep()), ("model", AnyTargetSpy(data.task, data.codes))])
    arguments = {"space": SHIFT, "trials": 3, "outer": 3, "inner": 2, "holdout": 0.1, role: values}
    scoring = [data.task.default_metric(False), scorer]
    result = untracked(model, numbered(row), y, task=family, scoring=scoring, metadata={"row": row}, **arguments)
    assert set(result.trials["state"]) == {"COMPLETE"}
    checked = [(fitted, used) for _, fitted, used in SEEN if used is not None and not np.array_equal(fitted, used)]
    assert checked
    for fitted, used in checked:
        assert not set(values[fitted]) & set(values[used])
        assert role != "time" or values[fitted].max() < values[used].min()
        assert not {*fitted, *used} & set(result.record.plan.holdout.positions())


def of_fold(result, fold):
    trials = result.trials
    return trials[trials["fold"] == fold].drop(columns="seconds").reset_index(drop=True)


@settings(max_examples=8)
@given(seed=st.integers(0, 999), fold=st.integers(1, 3), shared=st.booleans())
def test_a_search_does_not_depend_on_its_test_rows(seed, fold, shared):
    X, y = labelled(240, seed)
    # A regression task keeps the splits still when labels change, and lets the searches share fits.
    outer = KFold(3, shuffle=True, random_state=0)
    arguments = {"space": SHIFT, "trials": 14, "outer": outer, "inner": 2 if shared else 3, "seed": seed}
    arguments |= {"task": "regression", "scoring": "mean_squared_error"}
    model = Pipeline([("step", SpyStep()), ("model", UntaggedSpy())])
    before = untracked(model, numbered(X), y, **arguments)
    test = before.splits[fold - 1].test
    X[test], y[test] = -X[test] * 3, 1 - y[test][::-1]
    after = untracked(model, numbered(X), y, **arguments)
    pd.testing.assert_frame_equal(of_fold(before, fold), of_fold(after, fold))
    assert not of_fold(before, fold % 3 + 1).equals(of_fold(after, fold % 3 + 1))
    assert (before.record.plan.folds[0].inner_description == "the other outer folds") == shared


class UntaggedSpy(SpyModel):
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor"
        return tags


def patients(seed):
    rng = np.random.default_rng(seed)
    patient = rng.permutation(np.repeat(np.arange(30), 5))
    X = rng.normal(size=(30, 5))[patient] + rng.normal(scale=0.01, size=(150, 5))
    return X, rng.permutation(np.arange(30) % 2)[patient], patient


def test_groups_reach_both_loops():
    scores = []
    for seed in range(6):
        X, y, patient = patients(seed)
        result = untracked(KNeighborsClassifier(), X, y, space={"n_neighbors": [1, 15]}, groups=patient, sampler="grid")
        scores.append((result.score, result.folds["inner_score"].mean()))
    assert np.mean(scores, axis=0) == pytest.approx([0.5, 0.5], abs=0.13)


def test_a_splitter_that_ignores_groups_is_refused_before_any_fit():
    X, y, patient = patients(0)
    SEEN.clear()
    for loop in ("outer", "inner"):
        with pytest.raises(InputError, match=rf"\d+ groups have rows on both sides.*`{loop}`"):
            untracked(SPIES, numbered(X), y, space=SHIFT, groups=patient, **{loop: KFold(shuffle=True)})
    assert not SEEN


def test_the_final_model_comes_from_a_search_on_all_rows():
    X, y = labelled(80, 3)
    result = untracked(
        logistic(), X, y, space={"model__C": FloatDistribution(1e-3, 1e2, log=True)}, scoring="log_loss", trials=14
    )
    final = of_fold(result, 0)
    assert result.best_params == final["params"][final["score"].idxmin()]
    assert result.model["scale"].n_samples_seen_ == 80
    assert result.best_params["model__C"] == result.model["model"].C


def test_any_number_of_workers_gives_the_same_trials_scores_and_model():
    X, y = labelled(400)
    model = Pipeline([("step", SpyStep()), ("model", RandomForestClassifier(n_jobs=-1, max_depth=2))])
    arguments = {"space": {"model__max_features": FloatDistribution(0.2, 1), "model__n_estimators": [3, 40]}}
    arguments |= {"trials": 12, "outer": 3, "inner": 2}
    here, there = (untracked(model, numbered(X), y, n_jobs=n_jobs, **arguments) for n_jobs in (0, 3))
    for table in ("trials", "folds", "predictions"):
        first, second = (getattr(item, table).drop(columns="seconds", errors="ignore") for item in (here, there))
        pd.testing.assert_frame_equal(first, second, check_exact=True)
    assert np.array_equal(here.model.predict_proba(numbered(X)), there.model.predict_proba(numbered(X)))
    assert here.model["model"].n_jobs == 1
    assert untracked(model, numbered(X), y, **arguments | {"trials": 1, "seed": 1}).score != here.score
