"""Who a model works for, and at which threshold."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from sklearn import metrics
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.svm import SVC

from cvtrack.evaluation.prepare import prepare
from cvtrack.exceptions import InputError
from tests.support.running import untracked

RANDOM = np.random.default_rng(0)
PATIENT = np.arange(300) // 3
X = RANDOM.normal(size=(300, 3)) + RANDOM.normal(size=(100, 1))[PATIENT]
QUANTITY = X[:, 0] + RANDOM.normal(size=300)
Y = np.where(QUANTITY > 1, "ill", "well")
SEX = np.where(np.arange(300) % 10 == 0, None, np.where(X[:, 1] > 0, "f", "m"))
CLINICAL = ["sensitivity", "specificity", "ppv", "npv", "cohen_kappa", "calibration_slope", "calibration_intercept"]


@pytest.fixture(scope="module")
def result():
    profit = metrics.make_scorer(lambda y, flagged: ((flagged == "ill") * np.where(y == "ill", 3, -1)).sum())
    return untracked(
        LogisticRegression(), X, Y, scoring=["roc_auc", *CLINICAL, {"profit": profit}], segments={"sex": SEX}
    )


def in_input_order(result):
    return result.predictions.sort_values("row").reset_index(drop=True)


def test_the_clinical_metrics_are_about_the_positive_class(result):
    tested, found = in_input_order(result), result.summary.set_index(["model", "metric"])["estimate"]
    is_ill, is_flagged, logits = Y == "ill", tested["prediction"] == "ill", special.logit(tested["proba_ill"])
    slope = LogisticRegression(C=np.inf, tol=1e-10).fit(logits.to_frame(), is_ill).coef_[0, 0]
    intercept = optimize.brentq(lambda shift: special.expit(logits + shift).sum() - is_ill.sum(), -5, 5)
    expected = [
        *(is_flagged[is_ill].mean(), 1 - is_flagged[~is_ill].mean()),
        *(is_ill[is_flagged].mean(), 1 - is_ill[~is_flagged].mean()),
        *(metrics.cohen_kappa_score(is_ill, is_flagged), slope, intercept),
    ]
    assert found["LogisticRegression"][CLINICAL].tolist() == pytest.approx(expected, abs=1e-5)


def test_each_segment_gets_each_metric_with_its_interval(result):
    table, tested = result.by(SEX).set_index(["segment", "metric"]), in_input_order(result)
    for label, is_member in {"f": SEX == "f", "(missing)": pd.isna(SEX)}.items():
        row = table.loc[label, "sensitivity"]
        assert row["n"] == is_member.sum()
        assert row["estimate"] == pytest.approx((tested["prediction"][is_member & (Y == "ill")] == "ill").mean())
        assert row["low"] < row["estimate"] < row["high"]
    assert table["estimate"].xs("profit", level="metric").sum() == pytest.approx(result.summary["estimate"][8])
    pd.testing.assert_frame_equal(result.segments.drop(columns="by"), result.by(SEX), check_dtype=False)


def test_one_segment_of_all_rows_is_the_headline(result):
    columns = ["estimate", "low", "high"]
    np.testing.assert_allclose(result.by(np.zeros(300))[columns], result.summary[columns][:9], rtol=1e-9)


def test_a_site_that_is_one_fold_gets_an_interval_from_its_rows_and_is_named():
    sites = np.array(["north", "south", "west"])[np.arange(300) % 3]
    y = np.where(sites == "west", "well", Y)
    result = untracked(LogisticRegression(), X, y, groups=sites, outer="loo", scoring=["roc_auc", "specificity"])
    table = result.by(sites).set_index(["metric", "segment"])
    np.testing.assert_allclose(table.loc["roc_auc", "estimate"], result.folds["score"])
    assert table["low"].isna().tolist() == [False] * 4 + [True, False]
    assert result.folds["group"].tolist() == ["north", "south", "west"]
    assert "2 (south)" in repr(result)


def test_any_threshold_is_scored_from_the_stored_risks(result):
    table = result.at_threshold([0.2, 0.5]).set_index(["threshold", "metric"])
    is_flagged, is_ill = in_input_order(result)["proba_ill"] >= 0.2, Y == "ill"
    benefit = (is_flagged & is_ill).mean() - (is_flagged & ~is_ill).mean() / 4
    assert table.loc[0.2, "estimate"][["ppv", "net_benefit"]].tolist() == pytest.approx(
        [is_ill[is_flagged].mean(), benefit]
    )
    np.testing.assert_allclose(table.loc[0.5][:4], result.summary[["estimate", "low", "high"]][1:5])
    [curve] = [line for line in result.plots["decision_curve"].axes[0].lines if line.get_linewidth() > 1.5]
    assert np.interp(0.2, *curve.get_data()) == pytest.approx(benefit, abs=0.01)
    assert f"AUC {result.score:.3f}" in str(
        [text.get_text() for text in result.plots["roc"].axes[0].get_legend().texts]
    )


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda result: result.by(SEX[:5]), "has 5 values"),
        (lambda result: result.by(X[:, 0]), "Cut it into bands"),
        (lambda result: result.at_threshold([20]), "from 0 to 1"),
        (lambda result: untracked(SVC(), X, Y).at_threshold(0.5), "gives probabilities"),
        (lambda result: prepare(SVC(), X, Y, segments=["sex"]), "Give a dict"),
        (lambda result: prepare(SVC(), X, Y, score_by="group"), "needs `groups`"),
        (lambda result: prepare(SVC(), X, Y, score_by="group", groups=PATIENT), "varies within a group"),
        (lambda result: prepare(SVC(), X, np.array(list("abc") * 100), scoring="quadratic_kappa"), "Number them"),
        (
            lambda result: prepare(LogisticRegression(), X, Y, space={"C": [1, 2]}, scoring="calibration_slope"),
            "cannot drive a search",
        ),
    ],
)
def test_bad_input_names_its_cause(result, call, words):
    with pytest.raises(InputError, match=words):
        call(result)


def test_a_metric_with_an_ideal_value_gives_no_verdict():
    result = untracked(LogisticRegression(), X, Y, scoring="calibration_slope")
    assert result.interval[0] < 1 < result.interval[1]
    assert (result.record.info.differences, result.findings) == ((), [])


def test_pinball_loss_follows_the_models_quantile():
    model = GradientBoostingRegressor(loss="quantile", alpha=0.9, n_estimators=5)
    result = untracked(model, X, QUANTITY, scoring=["pinball_loss", "pearson_r"])
    predicted = in_input_order(result)["prediction"]
    assert result.metric == "pinball_loss_0.9"
    assert result.summary["estimate"][:2].tolist() == pytest.approx(
        [metrics.mean_pinball_loss(QUANTITY, predicted, alpha=0.9), stats.pearsonr(QUANTITY, predicted)[0]]
    )


def test_a_tuned_threshold_has_a_row_in_stability():
    result = untracked(TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=9), X, Y == "ill", outer=3)
    [row] = result.stability.to_dict("records")
    assert (row["parameter"], row["low"], row["high"]) == ("threshold", *result.folds["threshold"].agg(["min", "max"]))
    assert row["final"] == result.model.best_threshold_


@pytest.mark.parametrize(
    "scoring",
    [
        "log_loss",
        metrics.make_scorer(
            metrics.log_loss, greater_is_better=False, response_method="predict_proba", labels=[False, True]
        ),
    ],
)
def test_score_by_group_tunes_and_scores_on_each_patients_mean(scoring):
    y, space = (QUANTITY[::3] > 0.5)[PATIENT], {"C": [0.01, 0.1, 10]}
    result = untracked(
        LogisticRegression(),
        X,
        y,
        groups=PATIENT,
        score_by="group",
        scoring=[scoring, "accuracy"],
        space=space,
        sampler="grid",
    )
    risk = in_input_order(result)["proba_True"].groupby(PATIENT).mean()
    assert result.summary["estimate"][:2].tolist() == pytest.approx(
        [metrics.log_loss(y[::3], risk), np.mean((risk > 0.5) == y[::3])]
    )

    def by_patient(model, X, y):
        return -metrics.log_loss(y[::3], model.predict_proba(X)[:, 1].reshape(-1, 3).mean(axis=1))

    search = GridSearchCV(LogisticRegression(), space, scoring=by_patient, cv=result.splits[0].inner).fit(X, y)
    assert result.folds["inner_score"][0] == pytest.approx(-search.best_score_)
    assert result.by(PATIENT % 2)["n"].tolist() == [50] * 4


def test_score_by_group_averages_a_quantity_that_varies():
    result = untracked(Ridge(), X, QUANTITY, groups=PATIENT, score_by="group", scoring="r2")
    means = in_input_order(result).groupby(PATIENT)[["y", "prediction"]].mean()
    assert result.score == pytest.approx(metrics.r2_score(means["y"], means["prediction"]))
