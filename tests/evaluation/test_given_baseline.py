"""A baseline of the user's: a model, or a prediction for each row."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVC

from cvtrack.evaluation.prepare import prepare
from cvtrack.exceptions import InputError
from tests.support.running import untracked

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 3))
QUANTITY = X[:, 0] + RANDOM.normal(size=200) / 2
Y = np.where(QUANTITY > 0.5, "ill", "well")
RISK = 1 / (1 + np.exp(1 - QUANTITY - RANDOM.normal(size=200)))


def test_a_column_takes_the_constants_place_in_the_verdict():
    naive = QUANTITY + RANDOM.normal(size=200) / 5
    naive[:10] = np.nan  # never tested
    result = untracked(Ridge(), X, QUANTITY, time=np.arange(200), baseline=pd.Series(naive, name="last week"))
    rows = result.predictions["row"]
    assert result.summary["estimate"][1] == pytest.approx(metrics.root_mean_squared_error(QUANTITY[rows], naive[rows]))
    assert result.record.info.differences[0].better == "baseline"
    assert "worse than the given baseline" in result.findings[-1].message
    assert "the given prediction last week" in result.methods


@pytest.mark.parametrize(
    ("given", "scoring", "expected"),
    [
        (RISK, "log_loss", metrics.log_loss(Y == "ill", RISK)),
        (40 * RISK, "average_precision", metrics.average_precision_score(Y == "ill", RISK)),
        (np.where(RISK > 0.4, "ill", "well"), "f1", metrics.f1_score(Y == "ill", RISK > 0.4)),
        (np.column_stack([RISK, 1 - RISK]), "brier_score", metrics.brier_score_loss(Y == "ill", RISK)),
        (RISK, metrics.make_scorer(metrics.fbeta_score, beta=2), metrics.fbeta_score(Y == "ill", RISK >= 0.5, beta=2)),
    ],
    ids=["risks", "points", "labels", "both probabilities", "own scorer"],
)
def test_for_classes_it_holds_labels_risks_or_scores(given, scoring, expected):
    result = untracked(LogisticRegression(), X, Y, baseline=given, scoring=scoring)
    assert result.summary["estimate"][1] == pytest.approx(expected)


def test_a_model_is_fitted_on_each_folds_training_rows_and_never_selected():
    result = untracked(KNeighborsRegressor(150), X, QUANTITY, baseline=Ridge())
    expected = cross_val_predict(Ridge(), X, QUANTITY, cv=result.splits)
    assert result.summary["estimate"][1] == pytest.approx(metrics.root_mean_squared_error(QUANTITY, expected))
    assert (result.best_model, set(result.folds["model"])) == ("KNeighborsRegressor", {"KNeighborsRegressor"})


def test_a_model_with_a_space_is_tuned():
    tuned = Ridge(), {"alpha": [1e6, 1]}
    result = untracked(KNeighborsRegressor(), X, QUANTITY, baseline=tuned, sampler="grid")
    assert result.summary["estimate"][1] == pytest.approx(untracked(Ridge(), X, QUANTITY).score)


@pytest.mark.parametrize(
    ("given", "scoring", "words"),
    [
        (RISK[:5], None, "has 5 values"),
        (np.where(np.arange(200) == 7, np.nan, RISK), None, "missing in 1 tested rows, first at position 7"),
        (np.full(200, "sick"), None, "Give a class for each row"),
        (Y, "log_loss", "needs probabilities"),
        (40 * RISK, "accuracy", "cannot be scored by accuracy"),
        (SVC(), "log_loss", "needs probabilities"),
        (Ridge(), None, "not for classification"),
        ("last_week", None, "one value for each row"),
    ],
)
def test_one_that_cannot_be_scored_is_refused(given, scoring, words):
    with pytest.raises(InputError, match=words):
        prepare(GaussianNB(), X, Y, baseline=given, scoring=scoring)
