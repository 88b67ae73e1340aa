"""Every scorer name of scikit-learn's gives its own fold scores, or is refused as unsuitable."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_validate
from sklearn.multiclass import OneVsRestClassifier

import cvtrack
from cvtrack.evaluation.prepare import prepare
from cvtrack.exceptions import InputError
from cvtrack.metrics.builtin import BUILTIN_METRICS
from cvtrack.metrics.leave_out import quick_value
from tests.support.running import untracked
from tests.support.tasks import LABELS, QUANTITIES, X, class_counts, task_with

JOBS = {
    "binary": (LogisticRegression(), LABELS["sport"]),
    "multiclass": (LogisticRegression(), LABELS["sport"] + LABELS["news"]),
    "multilabel": (OneVsRestClassifier(LogisticRegression()), LABELS),
    "regression": (Ridge(), QUANTITIES["height"] + 50),
    "multioutput": (Ridge(), QUANTITIES + 50),
}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def suitable_names(job):
    model, y = JOBS[job]
    names = []
    for name in metrics.get_scorer_names():
        try:
            prepare(model, X, y, scoring=name, outer=2)
            names.append(name)
        except InputError as error:
            if "targets, but the target" not in str(error):
                raise
    return names


def test_every_name_suits_some_task():
    assert {name for job in JOBS for name in suitable_names(job)} == set(metrics.get_scorer_names())


@pytest.mark.parametrize("job", JOBS)
def test_every_name_that_is_taken_is_right(job):
    (model, y), names = JOBS[job], suitable_names(job)
    result = untracked(model, X, y, scoring=names, outer=2)
    expected = cross_validate(model, X, y, cv=result.splits, scoring=names, error_score="raise")
    for name in names:
        sign = -1 if name.startswith("neg_") else 1
        np.testing.assert_allclose(
            result.folds[f"test_{name.removeprefix('neg_')}"], sign * expected[f"test_{name}"], err_msg=name
        )


def test_every_metric_follows_positive():
    model, y = JOBS["binary"]
    scoring = [*suitable_names("binary"), metrics.make_scorer(metrics.fbeta_score, beta=2)]
    ones = untracked(model, X, y, scoring=scoring, outer=2)
    for labels, positive in [(1 - y, 0), (y.map({1: "a", 0: "b"}), "a")]:
        other = untracked(model, X, labels, scoring=scoring, outer=ones.splits, positive=positive)
        np.testing.assert_allclose(other.folds.filter(like="test_"), ones.folds.filter(like="test_"), rtol=1e-6)


def test_a_key_names_a_known_metric(store):
    model, y = JOBS["regression"]
    result = cvtrack.run(
        model, X, y, scoring={"mine": "mean_absolute_error", "worst": "max_error"}, n_jobs=1, track="outer"
    )
    usual = untracked(model, X, y, scoring="mean_absolute_error")
    assert (result.metric, result.score, result.interval) == ("mine", usual.score, usual.interval)
    assert {"nested_mine", "nested_worst"} < store.get_run(result.run_id).data.metrics.keys()
    assert cvtrack.compare(result.run_id).estimates[0].low == usual.interval[0]
    assert cvtrack.reproduce(result.run_id, X, y, n_jobs=0).verdict == "identical"


@given(
    metric=st.sampled_from([metric for metric in BUILTIN_METRICS.values() if class_counts(metric)[:1] == [0]]),
    rows=st.lists(st.tuples(*[st.sampled_from([-2.0, -1.0, -0.5, 0.0, 1.0, 3.0])] * 2), min_size=2, max_size=4),
)
def test_quick_sums_never_score_what_scikit_learn_rejects(metric, rows):
    y, predicted = np.array(rows).T
    quick = quick_value(metric, task_with(0), y, predicted, None)
    if np.isfinite(quick):
        assert quick == pytest.approx(metric.value(task_with(0), y, {"prediction": predicted}))
