import json
import runpy

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import cvtrack
from tests.support.models import labelled
from tests.support.running import EXAMPLES, cli, untracked

X, CODES = labelled(200)
Y = np.where(CODES, "well", "ill")


def tuner(estimator=None, **params):
    return TunedThresholdClassifierCV(estimator or LogisticRegression(), cv=2, thresholds=10, **params)


@pytest.mark.parametrize(("y", "positive"), [(Y, "ill"), (Y, "well"), (CODES, 0)])
def test_a_named_scorer_tunes_for_the_positive_class(y, positive):
    result = untracked(make_pipeline(tuner(scoring="f1")), X, y, positive=positive, scoring="f1", outer=2)
    plain = tuner(scoring=make_scorer(f1_score, pos_label=positive))
    for (train, test), fold in zip(result.splits, result.folds.itertuples(), strict=True):
        plain.fit(X[train], y[train])
        assert fold.threshold == plain.best_threshold_
        assert fold.score == f1_score(y[test], plain.predict(X[test]), pos_label=positive)
    np.testing.assert_array_equal(result.model.predict(X), plain.fit(X, y).predict(X))


@pytest.mark.parametrize("positive", ["ill", "well"])
@pytest.mark.parametrize(("estimator", "kind"), [(LogisticRegression(), "proba"), (LinearSVC(), "decision")])
def test_the_logged_threshold_is_about_the_positive_class(estimator, kind, positive):
    result = untracked(tuner(estimator), X, Y, positive=positive, outer=2)
    rows = result.predictions.merge(result.folds[["fold", "threshold"]])
    assert ((rows[f"{kind}_{positive}"] > rows["threshold"]) == (rows["prediction"] == positive)).all()


def thresholds_in(store, run_id):
    runs = store.search_runs([store.experiment_id], f"tags.`cvtrack.evaluation` = '{run_id}'")
    return sorted(run.data.metrics["threshold"] for run in runs if "threshold" in run.data.metrics)


def test_a_threshold_from_an_experiment_file_is_logged_and_served(store, tmp_path):
    import mlflow.pyfunc

    table = pd.DataFrame(X.round(3), columns=list("abcd"))
    table.assign(state=Y, patient=np.arange(200) // 4).to_csv(tmp_path / "visits.csv", index=False)
    (tmp_path / "tuned.yaml").write_text("""
data: visits.csv
target: state
groups: patient
positive: ill
scoring: f1
outer: 2
models:
  tuned:
    class: sklearn.model_selection.TunedThresholdClassifierCV
    params: {estimator: {class: sklearn.linear_model.LogisticRegression}, scoring: f1, cv: 2, thresholds: 10}
""")
    done = cli("run", tmp_path / "tuned.yaml", "--n-jobs", 0, "--json")
    assert done.returncode == 0, done.stderr
    shown = json.loads(done.stdout)
    assert thresholds_in(store, shown["run_id"]) == sorted(fold["threshold"] for fold in shown["folds"])

    model = cvtrack.load(shown["run_id"]).model  # without trust, so it is no pickle
    alarm = model.predict_proba(table)[:, 0] >= model[-1].best_threshold_
    assert (alarm != (model.predict_proba(table)[:, 0] >= 0.5)).any()
    served = pd.DataFrame(mlflow.pyfunc.load_model(shown["model_uri"]).predict(table)).iloc[:, 0]
    assert ((served == "ill") == alarm).all()


def test_the_example_lowers_the_threshold_and_the_cost(monkeypatch, capsys):
    monkeypatch.setattr(cvtrack, "run", untracked, raising=False)
    result = runpy.run_path(str(EXAMPLES / "threshold.py"))["result"]
    cost = result.folds.groupby("model")["score"].mean()
    assert cost["tuned"] < cost["even"] / 1.5
    assert result.folds["threshold"].dropna().between(0, 0.35).all()
    assert f"from a risk of {result.model.best_threshold_:.2f}" in capsys.readouterr().out
