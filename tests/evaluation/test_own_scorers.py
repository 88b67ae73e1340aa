"""A scorer of the user's is pooled, jackknifed and compared like a built-in metric, wherever it can be."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.svm import SVC

import cvtrack
from cvtrack.exceptions import FitError
from tests.support.running import untracked

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(150, 3))
QUANTITY = X[:, 0] + RANDOM.normal(size=150)
Y = (QUANTITY > 0.8).astype(int)


def ppv(y, predicted):
    return int((y * predicted).sum()) / int(predicted.sum())


def profit(y, predicted):
    return (predicted * (5 * y - 1)).sum()


def disguised(function, **arguments):
    def own(y, predicted, sample_weight=None):
        return function(y, predicted, sample_weight=sample_weight)

    return make_scorer(own, **arguments)


def figures(result, row=0):
    return result.summary.loc[row, ["estimate", "low", "high"]].tolist()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("design", [{"groups": np.arange(150) % 12, "sample_weight": 1 + Y}, {"time": np.arange(150)}])
@pytest.mark.parametrize(
    ("name", "scorer"),
    [
        ("f1", disguised(metrics.f1_score)),
        ("average_precision", disguised(metrics.average_precision_score, response_method="predict_proba")),
        ("r2", disguised(metrics.r2_score)),
        ("mean_squared_error", disguised(metrics.mean_squared_error, greater_is_better=False)),
    ],
)
def test_it_gets_the_figures_of_the_built_in_metric(name, scorer, design):
    model, y = (Ridge(), QUANTITY) if name in ("r2", "mean_squared_error") else (LogisticRegression(), Y)
    known, own = (untracked(model, X, y, scoring=scoring, outer=3, **design) for scoring in (name, scorer))
    assert figures(own) == pytest.approx(figures(known), abs=0.01)
    [expected], [found] = known.record.info.differences, own.record.info.differences
    assert (found.low, found.high) == pytest.approx((expected.low, expected.high), abs=0.01)


@pytest.mark.parametrize(
    "scorer",
    [
        make_scorer(metrics.fbeta_score, beta=2),
        make_scorer(ppv),
        lambda estimator, X, y: ppv(y, estimator.predict(X)),
        make_scorer(metrics.roc_auc_score, response_method="decision_function", max_fpr=0.5),
    ],
)
def test_a_perfect_classifier_is_perfect_under_loo(scorer):
    y = (np.arange(24) % 3 == 0).astype(int)
    result = untracked(SVC(), X[:24] + 20 * y[:, None], y, outer="loo", scoring=scorer)
    assert result.score == result.interval[1] == 1
    assert 0.3 < result.interval[0] < 0.95
    assert result.record.info.differences[0].better == "SVC"


def test_a_share_is_pooled_within_its_bounds_and_the_fold_mean_is_kept():
    result = untracked(LogisticRegression(C=0.05), X, Y, outer=15, scoring=make_scorer(ppv))
    tested = result.predictions
    assert result.score == pytest.approx(ppv(tested["y"], tested["prediction"]))
    assert 0 < result.interval[0] < result.interval[1] <= 1
    assert result.folds["score"].hasnans
    assert result.summary["fold_mean"][0] == pytest.approx(result.folds["score"].mean())


def test_a_total_is_given_for_one_fold():
    per_row = make_scorer(lambda y, predicted: profit(y, predicted) / len(y))
    result = untracked(LogisticRegression(), X, Y, outer={"repeats": 2}, scoring=[make_scorer(profit), per_row])
    assert result.score == pytest.approx(result.folds["score"].mean())
    assert figures(result) == pytest.approx(30 * np.array(figures(result, 1)))
    assert "the total over a test fold of 30 rows" in repr(result)


def test_labels_features_and_metadata_reach_a_pooled_scorer():
    def share_of_amount(estimator, X, y, amount):
        caught = (estimator.predict(X) == "fraud") & (y == "fraud")
        return (amount * X["size"].abs())[caught].sum() / (amount * X["size"].abs())[y == "fraud"].sum()

    table = pd.DataFrame(X, index=np.arange(150)[::-1], columns=["size", "b", "c"])
    y, amount = pd.Series(np.where(Y, "fraud", "ok"), table.index), pd.Series(1 + abs(X[:, 1]), table.index)
    result = untracked(LogisticRegression(), table, y, scoring=share_of_amount, metadata={"amount": amount})
    caught = result.predictions.sort_values("row")["prediction"].to_numpy() == "fraud"
    worth = amount.to_numpy() * abs(X[:, 0]) * Y
    assert result.score == pytest.approx(worth[caught].sum() / worth.sum())


@pytest.mark.parametrize(
    "scorer",
    [
        lambda estimator, X, y: estimator.coef_[0, 0],
        lambda estimator, X, y: np.mean(estimator.predict(-X) == y),
        make_scorer(lambda y, proba: y[np.argsort(-proba)[:10]].mean(), response_method="predict_proba"),
    ],
    ids=["looks into the model", "predicts other rows", "depends on the fold's size"],
)
def test_what_cannot_be_pooled_keeps_the_fold_mean(scorer):
    result = untracked(LogisticRegression(), X, Y, scoring=scorer)
    assert result.score == pytest.approx(result.folds["score"].mean())
    assert result.summary["method"][0] == "corrected t over folds"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scorer", [make_scorer(ppv), disguised(metrics.precision_score)])
def test_undefined_is_not_zero(scorer):
    assert np.isnan(figures(untracked(DummyClassifier(), X, Y, scoring=scorer))).all()


def test_a_broken_scorer_is_named_even_where_no_fold_can_be_scored_alone():
    with pytest.raises(FitError, match="KeyError"):
        untracked(SVC(), X[:20], Y[:20], outer="loo", scoring=lambda estimator, X, y: {}["missing"])


def test_stored_runs_are_compared_and_a_holdout_has_an_interval(store):
    arguments = {"scoring": make_scorer(ppv), "holdout": 0.3, "n_jobs": 0, "outer": 3}
    both = cvtrack.run({"a": LogisticRegression(), "b": SVC()}, X, Y, **arguments)
    runs = [cvtrack.run(model, X, Y, **arguments) for model in (LogisticRegression(), SVC())]
    [found] = cvtrack.compare(*(run.run_id for run in runs)).differences
    expected = cvtrack.compare(both.run_id).differences[-1]
    assert (found.value, found.low, found.high) == pytest.approx((expected.value, expected.low, expected.high))
    assert found.method == "paired jackknife over rows"

    sealed = cvtrack.holdout(both.run_id, X, Y, scoring=make_scorer(ppv))
    assert 0 < sealed.interval[0] < sealed.score <= sealed.interval[1] <= 1
