"""What every task must do. A new one needs only an entry in `EXAMPLES`."""

import json

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sksurv.linear_model import CoxPHSurvivalAnalysis

import cvtrack
from cvtrack.data.dataset import make_dataset
from cvtrack.data.tasks.registry import TASKS, task_from_json, task_to_json
from cvtrack.engine.fit.scoring import predict
from cvtrack.engine.search.baseline import best_baseline
from cvtrack.metrics.builtin import BUILTIN_METRICS
from cvtrack.metrics.predictions import Predictions
from cvtrack.report.html import report_html
from tests.support.tasks import LABELS, QUANTITIES, SURVIVAL, X

SIGNAL = QUANTITIES["height"].to_numpy()
EXAMPLES = {
    "binary": (LogisticRegression(), np.where(SIGNAL > 0.5, "ill", "well")),
    "multiclass": (LogisticRegression(), pd.cut(SIGNAL, [-9, -0.5, 0.5, 9], labels=["low", "mid", "top"])),
    "regression": (Ridge(), SIGNAL * 10),
    "multioutput": (Ridge(), QUANTITIES),
    "multilabel": (OneVsRestClassifier(LogisticRegression()), LABELS),
    "survival": (CoxPHSurvivalAnalysis(), SURVIVAL),
}

pytestmark = pytest.mark.parametrize("kind", TASKS, ids=lambda kind: kind.name)


@pytest.fixture
def model(kind):
    return clone(EXAMPLES[kind.name][0])


@pytest.fixture
def data(kind):
    return make_dataset(X, EXAMPLES[kind.name][1], kind.family)


def test_its_example_is_recognised(kind, data):
    assert type(data.task) is kind
    assert data.task.is_one_of([kind.name])
    assert data.strata.shape == (len(data),)
    assert data.task.description


def test_targets_survive_encoding(data):
    assert data.codes.dtype.kind in "if"
    assert not data.task.unknown_targets(data.y).any()
    np.testing.assert_array_equal(data.task.encode(data.task.decode(data.codes)), data.codes)


def test_it_survives_storage(data):
    assert task_from_json(json.loads(json.dumps(task_to_json(data.task)))) == data.task


def test_predictions_survive_storage(model, data):
    rows = np.arange(len(data))
    model.fit(X, data.labels(rows))
    responses = predict(model, data.task.stored_responses(model), X, data.task, seed=0)
    tested = Predictions.of_rows(data, rows, responses)
    np.testing.assert_equal(vars(Predictions.from_frame(tested.to_frame(data.task), data.task)), vars(tested))


@pytest.mark.parametrize("can_rank", [False, True])
def test_its_metrics_suit_it(data, can_rank):
    assert BUILTIN_METRICS[data.task.default_metric(can_rank)].suits(data.task)
    assert not data.task.row_metric or BUILTIN_METRICS[data.task.row_metric].suits(data.task)


def test_its_baseline_ignores_the_features(data):
    rows = np.arange(len(data))
    baseline = best_baseline(BUILTIN_METRICS[data.task.default_metric(False)], data, rows).fit(X, data.labels(rows))
    np.testing.assert_array_equal(baseline.predict(X), baseline.predict(X[::-1]))


def test_all_its_rows_make_a_sound_split(data):
    rows = np.arange(len(data))
    assert data.task.training_problem(data, rows, "outer", None) is None
    assert data.task.test_problem(data, rows, "outer", "a metric", "two values") is None
    variety = "every class" if data.task.family == "classification" else "two values"
    assert "a metric" in data.task.test_problem(data, rows[:1], "outer", "a metric", variety)


def test_it_is_evaluated_stored_drawn_served_and_reproduced(kind, model, store):
    y = EXAMPLES[kind.name][1]
    result = cvtrack.run(model, X, y, outer=3, n_jobs=0, track="outer")
    assert result.interval[0] < result.score < result.interval[1]
    assert result.record.info.differences[0].better == result.best_model
    assert not [finding for finding in result.findings if finding.code == "check_skipped"]
    assert not result.tracking_errors

    loaded = cvtrack.load(result.run_id)
    pd.testing.assert_frame_equal(loaded.predictions, result.predictions)
    assert "<svg" in report_html(loaded.record, loaded.run_id)
    served = mlflow.pyfunc.load_model(result.model_uri).predict(X)
    np.testing.assert_array_equal(served, result.model.predict(X))
    assert cvtrack.reproduce(result.run_id, X, y, n_jobs=0, track="outer").verdict == "identical"
