"""The run tree, as `MlflowClient` reads it back."""

import json
import math
import os
import time
from collections import Counter

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

import cvtrack
from cvtrack.exceptions import FitError, InputError
from tests.support.models import C_GRID, Moody, labelled, logistic, measured

SMALL = {"sampler": "grid", "outer": 2, "inner": 2, "n_jobs": 0}


def runs_of(client):
    return client.search_runs([client.experiment_id])


def level(runs, name):
    return sorted((run for run in runs if run.data.tags["cvtrack.level"] == name), key=lambda run: run.info.run_name)


def edges(runs):
    levels = {run.info.run_id: run.data.tags["cvtrack.level"] for run in runs}
    return Counter((levels.get(run.data.tags.get("mlflow.parentRunId")), levels[run.info.run_id]) for run in runs)


def assert_loads_whole(result):
    loaded = cvtrack.load(result.run_id)
    assert loaded.to_dict() == result.to_dict()
    assert loaded.record.plan == result.record.plan
    for table in ("summary", "folds", "trials", "predictions"):
        pd.testing.assert_frame_equal(
            getattr(loaded, table), getattr(result, table), check_exact=True, check_dtype=False
        )
    return loaded


@pytest.mark.parametrize("where", ["store", "server"])
def test_folds_hold_their_params_metrics_and_seeds(where, request):
    client = request.getfixturevalue(where)
    X, y = labelled()
    y = np.array(["no", "yes"])[y]
    options = {"scoring": ["roc_auc", "neg_log_loss"], "name": "mine", "tags": {"ticket": 7}}
    result = cvtrack.run(logistic(), X, y, space=C_GRID, **options, **SMALL)
    runs = runs_of(client)
    assert edges(runs) == {
        (None, "evaluation"): 1,
        ("evaluation", "fold"): 2,
        ("evaluation", "final"): 1,
        ("fold", "inner_fold"): 4,
        ("final", "inner_fold"): 2,
    }
    assert {(run.info.status, run.data.tags["cvtrack.evaluation"]) for run in runs} == {("FINISHED", result.run_id)}

    top = client.get_run(result.run_id)
    assert (top.info.run_name, top.data.tags["ticket"]) == ("mine", "7")
    assert [top.data.metrics[f"nested_roc_auc{end}"] for end in ("", "_low", "_high")] == [
        result.score,
        *result.interval,
    ]
    assert top.data.metrics["nested_log_loss"] > 0
    assert result.run_id in result.url
    for run, fold, split in zip(level(runs, "fold"), result.folds.itertuples(), result.splits, strict=True):
        metrics, params = run.data.metrics, run.data.params
        assert [metrics[f"{side}_roc_auc"] for side in ("test", "train", "inner")] == [
            fold.score,
            fold.train_score,
            fold.inner_score,
        ]
        assert (params["model__C"], params["sampler_seed"]) == (str(fold.params["model__C"]), str(fold.sampler_seed))
        rebuilt = StratifiedKFold(2, shuffle=True, random_state=int(params["split_seed"])).split(X, y)
        assert np.array_equal(list(rebuilt)[int(params["fold"]) - 1][1], split.test)
        history = client.get_metric_history(run.info.run_id, "search/split_2_roc_auc")
        trials = result.trials[result.trials["fold"] == fold.fold]
        assert {item.step: item.value for item in history} == dict(
            zip(trials["number"], trials["inner_2"], strict=True)
        )
        with open(client.download_artifacts(run.info.run_id, "trials.json", ".")) as file:
            assert len(json.load(file)["data"]) == 3
        below = [item for item in runs if item.data.tags.get("mlflow.parentRunId") == run.info.run_id]
        assert np.mean([item.data.metrics["validation_roc_auc"] for item in below]) == pytest.approx(fold.inner_score)
        assert {item.data.params["split_seed"] for item in below} == {params["inner_split_seed"]}

    names = [
        {name for run in level(runs, item) for name in run.data.metrics}
        for item in ("evaluation", "fold", "inner_fold")
    ]
    assert sum(map(len, names)) == len(set().union(*names))
    assert np.array_equal(assert_loads_whole(result).model.predict_proba(X), result.model.predict_proba(X))


def test_several_models_with_a_run_for_each_trial(store):
    models = {"a 'b' <i>": (logistic(), C_GRID), "svm": SVC()}
    result = cvtrack.run(models, *labelled(), track="trials", prune=False, **SMALL)
    runs = runs_of(store)
    assert edges(runs) == {
        (None, "evaluation"): 1,
        ("evaluation", "model"): 2,
        ("model", "fold"): 4,
        ("model", "final"): 2,
        ("fold", "inner_fold"): 8,
        ("final", "inner_fold"): 4,
        ("fold", "trial"): 8,
        ("final", "trial"): 4,
    }
    estimates = result.summary.set_index("model")["estimate"]
    assert {run.info.run_name: run.data.metrics["nested_roc_auc"] for run in level(runs, "model")} == dict(
        estimates[list(models)]
    )
    assert sorted(run.data.metrics["trial_roc_auc"] for run in level(runs, "trial")) == sorted(result.trials["score"])
    assert_loads_whole(result)
    assert cvtrack.load(level(runs, "trial")[0].info.run_id).run_id == result.run_id


@pytest.mark.filterwarnings("ignore")
def test_at_the_outer_depth_trials_are_still_kept(store):
    space = {"hidden_layer_sizes": [(2,), (3, 2)], "shuffle": [True]}
    result = cvtrack.run(MLPClassifier(max_iter=2), *labelled(), space=space, track="outer", **SMALL)
    assert set(edges(runs_of(store))) == {(None, "evaluation"), ("evaluation", "fold"), ("evaluation", "final")}
    assert assert_loads_whole(result).trials["params"][1] == {"hidden_layer_sizes": (3, 2), "shuffle": True}


def test_numbers_that_do_not_exist_survive_storage(store):
    X, y = measured(8)
    result = cvtrack.run(Ridge(), X, y, outer="loo", scoring="r2", sample_weight=np.arange(1, 9), n_jobs=0)
    assert math.isfinite(result.score)
    assert assert_loads_whole(result).folds["score"].isna().all()


def test_inside_an_active_run_it_nests_and_leaves_mlflow_as_found(store):
    mlflow.sklearn.autolog()
    try:
        with mlflow.start_run() as mine:
            before = dict(os.environ), mlflow.get_tracking_uri()
            result = cvtrack.run(logistic(), *labelled(), space=C_GRID, track="outer", **SMALL)
            assert mlflow.active_run().info.run_id == mine.info.run_id
            assert (dict(os.environ), mlflow.get_tracking_uri()) == before
        cvtrack.run(logistic(), *labelled(), **SMALL)
        assert mlflow.active_run() is None
    finally:
        mlflow.sklearn.autolog(disable=True)
    assert store.get_run(result.run_id).data.tags["mlflow.parentRunId"] == mine.info.run_id
    assert [run.info.run_id for run in runs_of(store) if "cvtrack.level" not in run.data.tags] == [mine.info.run_id]
    assert not store.get_run(mine.info.run_id).data.metrics


def test_an_experiment_is_created_by_name(store):
    result = cvtrack.run(logistic(), *labelled(), experiment=f"it's {store.experiment_id}", **SMALL)
    assert store.get_experiment(store.get_run(result.run_id).info.experiment_id).name == f"it's {store.experiment_id}"


def test_the_tree_fills_in_while_the_job_runs(store):
    def watchful(estimator, X, y):
        if not isinstance(estimator, Moody):  # the baseline is chosen before any fold has begun
            return 0.0
        for _ in range(600):
            runs = mlflow.MlflowClient().search_runs([os.environ["MLFLOW_EXPERIMENT_ID"]])
            if any("split_seed" in run.data.params and run.info.status == "RUNNING" for run in runs):
                return 1.0
            time.sleep(0.1)
        return 0.0

    assert cvtrack.run(Moody(), *labelled(), scoring=watchful, **SMALL).score == 1.0


def test_a_failed_refit_fails_the_run_and_it_can_be_resumed(store, tmp_path):
    def fussy(estimator, X, y, flag=str(tmp_path / "fixed")):
        if len(y) == 41 and not os.path.exists(flag):
            raise ArithmeticError("the real cause")
        return estimator.score(X, y)

    arguments = {"space": {"shift": [0, 1]}, "scoring": fussy, **SMALL, "outer": 3, "inner": 4}
    with pytest.raises(FitError, match=r"(?s)the real cause.*resume=") as failure:
        cvtrack.run(Moody(), *labelled(121), **arguments)
    top = store.get_run(failure.value.run_id)
    assert top.info.status == "FAILED"
    assert not top.data.metrics
    assert "RUNNING" not in {run.info.status for run in runs_of(store)}
    with pytest.raises(InputError, match="has no result"):
        cvtrack.load(top.info.run_id)

    (tmp_path / "fixed").touch()
    assert cvtrack.run(Moody(), *labelled(121), **arguments, resume=top.info.run_id).run_id == top.info.run_id
    assert Counter(run.info.status for run in runs_of(store)) == {"FINISHED": 1 + 4 + 16}


def test_loading_what_is_not_an_evaluation(store, tmp_path):
    other = store.create_run(store.experiment_id).info.run_id
    for run_id, message in [("abc", "not a run id"), ("0" * 32, "no run"), (other, "not a cvtrack evaluation")]:
        with pytest.raises(InputError, match=message):
            cvtrack.load(run_id)
    with pytest.raises(InputError, match="no MLflow store"):
        cvtrack.load(other, tracking_uri="sqlite:///elsewhere.db")
    assert not (tmp_path / "elsewhere.db").exists()


class Remote(Moody):
    def __init__(self, api_key=None):
        super().__init__()
        self.api_key = api_key


def test_a_model_that_holds_a_secret_is_logged_only_on_request(store, tmp_path):
    result = cvtrack.run(Remote("hunter2hunter2"), *labelled(), **SMALL)
    assert result.model.api_key == "hunter2hunter2"
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
    with pytest.raises(InputError, match="was not logged"):
        _ = cvtrack.load(result.run_id).model
    assert cvtrack.run(Remote("hunter2hunter2"), *labelled(), log_model=True, **SMALL).model_uri.startswith("models:/")
    assert not cvtrack.run(Moody(), *labelled(), log_model=False, **SMALL).model_uri
