"""The parts of a study in MLflow: logged, loaded, resumed and reproduced."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB

import cvtrack
from cvtrack.exceptions import FitError, InputError
from tests.support.running import EXAMPLES, cli

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(120, 2)), columns=["age", "dose"])
Y = (X["age"] + RANDOM.normal(size=120) > 0).astype(int)
SITE = np.array(["Zanzibar", "Yokohama", "Xanthi"])[np.arange(120) % 3]
QUICK = {"n_jobs": 0, "track": "outer"}


def look_inside(model, X_train, y_train, X_test, y_test):
    figure = Figure()
    figure.add_subplot().plot(X_test["age"], y_test)
    return {"accuracy": model.score(X_test, y_test), "score": len(X_train), "rows": X_test.head(2), "plot": figure}


def fold_runs(store, result):
    found = store.search_runs([store.experiment_id], f"tags.`cvtrack.evaluation` = '{result.run_id}'")
    return {
        (run.data.tags["cvtrack.model"], int(run.data.params["fold"])): run
        for run in found
        if "fold" in run.data.params
    }


def test_each_result_is_logged_and_loads_and_the_groups_names_stay_here(store, tmp_path):
    risk = pd.Series(1 / (1 + np.exp(-X["dose"])), name="old score")
    arguments = {"groups": SITE, "segments": {"is old": X["age"] > 0}, "baseline": risk}
    result = cvtrack.run(LogisticRegression(), X, Y, **arguments, **QUICK)
    loaded, logged = cvtrack.load(result.run_id), store.get_run(result.run_id).data
    for table in (
        lambda each: each.segments,
        lambda each: each.features,
        lambda each: each.by(SITE),
        lambda each: each.at_threshold(0.3),
    ):
        pd.testing.assert_frame_equal(table(loaded), table(result))
    assert loaded.methods == result.methods
    assert logged.metrics["segment/is old/True/roc_auc"] == result.segments["estimate"][1]
    assert "calibration/calibration_slope_low" in logged.metrics
    assert (logged.params["baseline"], logged.params["segments"]) == ("old score", "is old")

    files = {path.name: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert {"methods.txt", "features.json", "segments.json", "thresholds.json"} <= set(files)
    assert b"Score by is old" in files["report.html"]
    assert "Zanzibar" in repr(result)
    assert not [name for name, content in files.items() if b"Zanzibar" in content]
    assert cvtrack.reproduce(result.run_id, X, Y, n_jobs=0).verdict == "identical"


def test_a_baseline_model_stratify_and_the_one_se_rule_are_reproduced(store):
    design = {"baseline": GaussianNB(), "stratify": SITE, "select": {"one_se": {"C": "low"}}, "outer": 0.3}
    result = cvtrack.run(LogisticRegression(), X, Y, space={"C": [0.1, 1]}, sampler="grid", **design, **QUICK)
    again = cvtrack.reproduce(result.run_id, X, Y, n_jobs=0)
    assert (again.verdict, again.changes) == ("identical", [])


def test_scoring_by_group_holds_on_the_holdout(store):
    patient = np.arange(120) // 2
    y = Y.to_numpy()[::2][patient]
    result = cvtrack.run(
        GaussianNB(), X, y, groups=patient, score_by="group", holdout=0.3, scoring="brier_score", **QUICK
    )
    rows = result.record.plan.holdout.positions()
    risk = result.model.predict_proba(X.iloc[rows])[:, 1].reshape(-1, 2).mean(axis=1)
    assert cvtrack.holdout(result.run_id, X, y, groups=patient).score == pytest.approx(
        np.mean((risk - y[rows][::2]) ** 2)
    )


def test_fold_models_and_their_output_survive_a_failure_and_resuming(store):
    models = {"linear": LogisticRegression(), "bayes": GaussianNB()}
    arguments = {"outer": 2, "inner": 2, "keep_models": True, **QUICK}
    with pytest.raises(FitError, match=r"`on_fold` failed for linear on fold 1.*ZeroDivisionError") as failure:
        cvtrack.run(models, X, Y, on_fold=lambda *given: 1 / 0, **arguments)
    assert failure.value.result.score > 0.6

    result = cvtrack.run(models, X, Y, on_fold=look_inside, resume=failure.value.run_id, **arguments)
    assert (result.timing.fits_run, result.tracking_errors) == (0, {})
    loaded, (train, test) = cvtrack.load(result.run_id), result.splits[1]
    by_hand = LogisticRegression().fit(X.iloc[train], Y.iloc[train])
    for each in (result, loaded):
        np.testing.assert_allclose(each.fold_model(2, "linear").coef_, by_hand.coef_)
        assert each.folds["accuracy"][1] == by_hand.score(X.iloc[test], Y.iloc[test])
    run = fold_runs(store, result)["linear", 2]
    assert (run.data.metrics["accuracy"], run.data.metrics["on_fold.score"]) == (result.folds["accuracy"][1], 60)
    assert {file.path for file in store.list_artifacts(run.info.run_id, "on_fold")} == {
        "on_fold/rows.json",
        "on_fold/plot.png",
    }
    with pytest.raises(InputError, match="no outer fold 3"):
        loaded.fold_model(3)


def test_an_on_fold_with_other_arguments_is_refused():
    with pytest.raises(InputError, match="Give a function of"):
        cvtrack.run(Ridge(), X, X["age"], on_fold=lambda model: {}, **QUICK)


def test_a_backtest_from_the_command_line(store, tmp_path):
    days = pd.read_csv(EXAMPLES / "data" / "airport_days.csv")
    days.assign(last_week=days.groupby("airport")["delay"].shift(7)).to_csv("days.csv", index=False)
    (tmp_path / "peek.py").write_text("def peek(model, X, y, X_test, y_test):\n    return {'columns': X.shape[1]}\n")
    done = cli(
        *[
            "run",
            "days.csv",
            "--target",
            "delay",
            "--time",
            "date",
            "--models",
            "linear",
            "--trials",
            "2",
            "--n-jobs",
            "0",
            "--json",
            "--track",
            "outer",
        ],
        *[
            "--baseline",
            "column=last_week",
            "--segments",
            "airport,weekday",
            "--drop",
            "weekday",
            "--on-fold",
            "peek.peek",
        ],
        *("--outer", "{folds: 3, horizon: 7 days, step: 3 days}", "--select", "{one_se: {alpha: high}}"),
    )
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert (len(found["segments"]), len(found["horizon"]), found["folds"][0]["columns"]) == (10, 14, 8)
    assert found["summary"][0]["method"] == "jackknife over periods"
    for words in (
        "3 periods of 7 days, which start 3 days apart",
        "OneHotEncoder",
        "model__alpha from 0.001",
        "last_week",
    ):
        assert words in found["methods"]
    assert store.get_metric_history(found["run_id"], "horizon/baseline_root_mean_squared_error")[-1].step == 7
    again = cvtrack.reproduce(found["run_id"], n_jobs=0)
    assert (again.verdict, again.changes) == ("identical", [])
    pd.testing.assert_frame_equal(again.segments, cvtrack.load(found["run_id"]).segments)
