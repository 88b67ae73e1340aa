"""Study designs under which a pooled or averaged score can mislead."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut, LeaveOneOut, TimeSeriesSplit, cross_val_score
from sklearn.svm import SVC

from cvtrack.evaluation.over_time import score_stretches
from cvtrack.evaluation.prepare import prepare
from cvtrack.exceptions import InputError
from cvtrack.report.sections.predictions import prediction_blocks
from tests.support.running import untracked

ROWS = np.arange(600)
TUNED = {"space": {"C": [0.1, 1.0]}, "sampler": "grid"}


def noise(seed, n_rows=600, n_features=5):
    return np.random.default_rng(seed).normal(size=(n_rows, n_features))


def with_signal(seed, n_rows=600, cut=0.0, strength=1.0):
    X = noise(seed, n_rows)
    return X[:, 1:], (strength * X[:, 1] + X[:, 0] > cut).astype(int)


def verdict(result):
    return result.record.info.differences[0]


def codes(result):
    return [finding.code for finding in result.findings]


class Rescaled(ClassifierMixin, BaseEstimator):
    """Ranks by the first column, on a scale that depends on its training rows."""

    def fit(self, X, y):
        self.classes_, self.shift_ = np.unique(y), 1_000 * X[:, 1].mean()
        return self

    def decision_function(self, X):
        return X[:, 0] + self.shift_

    def predict(self, X):
        return (X[:, 0] > 0).astype(int)


@pytest.mark.parametrize("interval", ["jackknife", "corrected_t"])
def test_noise_does_not_beat_the_baseline_under_average_precision(interval):
    sites = {"groups": ROWS // 20, "outer": "loo", "scoring": "average_precision", "interval": interval}
    results = [untracked(LogisticRegression(), noise(seed), ROWS % 20 < 3, **sites) for seed in range(4)]
    assert [verdict(result).better for result in results] == [None] * 4
    assert results[0].summary["fold_mean"][0] > 0.22
    if interval == "jackknife":
        assert all(result.interval[0] < 0.15 < result.interval[1] for result in results)


def test_average_precision_is_pooled_on_one_scale_or_else_by_ranks():
    X, y = with_signal(0, cut=1.2)
    plain = untracked(LogisticRegression(), X, y, scoring="average_precision")
    tested = plain.predictions
    assert plain.score == pytest.approx(average_precision_score(tested["y"], tested["proba_1"]))

    rescaled = untracked(Rescaled(), X, y, scoring="average_precision")
    assert rescaled.summary["basis"][0] == "pooled ranks"
    assert rescaled.score == pytest.approx(average_precision_score(y, X[:, 0]), abs=0.03)


@pytest.mark.parametrize("metric", ["roc_auc", "balanced_accuracy", "matthews_corrcoef", "r2"])
@pytest.mark.parametrize("strength", [0.2, 0.5, 2])
def test_against_a_fixed_baseline_the_verdict_is_the_headline(metric, strength):
    X, y = with_signal(1, 150, strength=strength)
    model = Ridge if metric == "r2" else LogisticRegression
    result = untracked({"a": model(), "b": model(tol=0.1)}, X, y, groups=np.arange(150) % 3, scoring=metric, level=0.9)
    baseline, difference = result.summary.iloc[-1], verdict(result)
    assert np.isnan([baseline["low"], baseline["high"]]).all()
    assert np.array([difference.low, difference.high]) + baseline["estimate"] == pytest.approx(result.interval)
    assert (difference.better == "selected") == (result.interval[0] > baseline["estimate"])


def test_the_level_sets_every_interval_and_is_shown():
    X, y = with_signal(0, 200)
    narrow, wide = (untracked(LogisticRegression(), X, y, scoring="log_loss", level=level) for level in (0.8, 0.975))
    assert wide.interval[0] < narrow.interval[0] < narrow.score == wide.score < narrow.interval[1] < wide.interval[1]
    assert verdict(wide).low < verdict(narrow).low
    assert "97.5% interval" in repr(wide)
    with pytest.raises(InputError, match="level"):
        prepare(LogisticRegression(), X, y, level=95)


def test_loo_trains_on_equally_many_of_each_class_and_pools_roc_auc():
    y = np.arange(30) % 2
    results = [
        untracked(SVC(), noise(seed, 30, 1000), y, outer="loo", scoring=["accuracy", "roc_auc"]) for seed in range(6)
    ]
    assert {tuple(np.bincount(y[split.train])) for split in results[0].splits} == {(14, 14)}
    assert np.mean([result.score for result in results]) == pytest.approx(0.5, abs=0.12)
    tested = results[0].predictions
    assert results[0].summary["estimate"][1] == pytest.approx(roc_auc_score(tested["y"], tested["decision_1"]))


def test_loo_balances_groups_that_have_one_label_and_spares_a_class_of_one():
    groups = np.arange(39) // 3
    y = np.where(groups == 12, 2, groups % 2)
    for fold in prepare(SVC(), noise(0, 39), y, groups=groups, outer="loo").plan.folds[:12]:
        assert list(np.bincount(y[fold.train.positions()])) == [15, 15, 3]


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc"])
def test_a_leave_one_out_object_stays_as_given_and_its_interval_holds_chance(metric):
    result = untracked(SVC(), noise(0, 30, 1000), np.arange(30) % 2, outer=LeaveOneOut(), scoring=metric)
    assert (result.score, len(result.splits[0].train)) == (0, 29)
    assert result.interval[1] > 0.5
    assert verdict(result).better is None


@pytest.mark.parametrize(
    "design", [{"time": ROWS, "outer": {"window": 50}}, {"outer": TimeSeriesSplit(5, max_train_size=50)}]
)
def test_a_trend_earns_no_r2(design):
    X, y = noise(0), ROWS / 30 + noise(1)[:, 0]
    result = untracked(Ridge(), X, y, scoring="r2", **design)
    assert result.score == pytest.approx(cross_val_score(Ridge(), X, y, cv=result.splits).mean())
    assert result.score < -1


@pytest.mark.parametrize("n_folds", [5, 150])
def test_a_drifting_prevalence_earns_no_balanced_accuracy(n_folds):
    y = (np.random.default_rng(0).random(600) < 0.5 + 0.4 * np.sign(np.sin(ROWS / 90))).astype(int)
    outer = {"folds": n_folds, "window": 60}
    result = untracked(DummyClassifier(), noise(0), y, time=ROWS, outer=outer, scoring="balanced_accuracy")
    assert result.score == pytest.approx(0.5, abs=0.04)
    assert verdict(result).better is None


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("metric", ["precision", "positive_likelihood_ratio"])
def test_a_model_that_flags_nobody_has_no_precision(metric):
    result = untracked(DummyClassifier(), noise(0), ROWS % 10 == 0, scoring=[metric, "recall"])
    assert np.isnan([result.score, *result.interval, *result.folds["score"]]).all()
    assert result.summary["estimate"][1] == 0
    assert f"{metric} undefined" in repr(result)
    assert "no_better_than_baseline" in codes(result)


@pytest.mark.parametrize("n_sites", [4, 8])
def test_a_site_without_events_blocks_no_auc(n_sites):
    (X, y), sites = with_signal(0), ROWS % n_sites
    y[sites == 1] = 0
    result = untracked(LogisticRegression(), X, y, groups=sites, outer="loo", **TUNED)
    assert (result.metric, list(np.flatnonzero(result.folds["score"].isna()))) == ("roc_auc", [1])
    assert result.score == pytest.approx(result.folds["score"].mean())
    assert result.interval[0] < result.score < result.interval[1]


@pytest.mark.parametrize("outer", [None, "loo", LeaveOneGroupOut(), GroupKFold(3)])
@pytest.mark.parametrize("n_sites", [3, 4])
def test_few_sites_get_a_fold_each_by_default(outer, n_sites):
    sites = ROWS % n_sites
    plan = prepare(LogisticRegression(), *with_signal(0), groups=sites, outer=outer, **TUNED).plan
    for fold in plan:
        assert len(fold.inner) == len(set(sites[fold.train.positions()]))


@pytest.mark.parametrize(
    ("n_sites", "loops", "words"),
    [(4, {"inner": 4}, "fewer folds"), (4, {"outer": 5}, "fewer"), (2, {}, "single group")],
)
def test_folds_that_the_groups_cannot_fill_are_refused(n_sites, loops, words):
    with pytest.raises(InputError, match=words):
        prepare(LogisticRegression(), *with_signal(0), groups=ROWS % n_sites, **loops, **TUNED)


@pytest.mark.parametrize(
    ("model", "scoring", "is_advised"),
    [(LogisticRegression(), "f1", True), (LogisticRegression(), "roc_auc", False), (Ridge(), "r2", False)],
)
def test_roc_auc_is_advised_only_where_it_would_be_news(model, scoring, is_advised):
    result = untracked(model, noise(0), (ROWS % 10 == 0).astype(int), scoring=scoring)
    [message] = [finding.message for finding in result.findings if finding.code == "no_better_than_baseline"]
    assert ("roc_auc would" in message) == is_advised


def test_each_stretch_is_drawn_against_the_baseline_on_its_own_rows():
    y = np.sin(ROWS / 25) * 3 + noise(1)[:, 0]
    record = untracked(Ridge(), noise(0), y, time=ROWS, scoring="mean_absolute_error").record
    entries, scores = score_stretches(record, ["baseline"])
    baseline = record.predictions["baseline"]
    errors = pd.Series(abs(baseline.y - baseline.responses["prediction"]))
    assert scores["baseline"] == pytest.approx([errors[rows].mean() for rows in entries])
    [plot] = [block for block in prediction_blocks(record) if getattr(block, "name", "") == "time"]
    assert set(scores["baseline"]) <= set(plot.marks[0].y)


@pytest.mark.parametrize(("growth", "drifts"), [(0, False), (3, True)])
def test_a_score_that_drifts_gets_a_finding(growth, drifts):
    X = noise(0)
    y = X[:, 0] + (1 + growth * ROWS / 600) * noise(1)[:, 0]
    assert ("score_drift" in codes(untracked(Ridge(), X, y, time=ROWS))) == drifts
    assert "score_drift" not in codes(untracked(Ridge(), X, y))
