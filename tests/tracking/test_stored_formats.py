"""An evaluation that was stored in a released format must open whole for ever. Never regenerate a sample."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import cvtrack
from cvtrack.exceptions import InputError
from cvtrack.report.html import report_html
from cvtrack.tracking.model.files import read_model
from tests.support.models import labelled
from tests.support.tasks import SURVIVAL
from tests.support.tasks import X as FEATURES

SAMPLE = Path(__file__).with_name("format-1")


@pytest.fixture
def stored(store):
    return upload(SAMPLE, store)


def upload(sample, store):
    tags = json.loads((sample / "tags.json").read_text())
    run_id = store.create_run(store.experiment_id, tags=tags["run"]).info.run_id
    store.log_artifacts(run_id, sample)
    store.log_text(run_id, "", "constraints.txt")
    for key, value in tags["experiment"].items():
        store.set_experiment_tag(store.experiment_id, key, value)
    return run_id


def test_it_loads(stored):
    result = cvtrack.load(stored)
    assert (result.score, *result.interval) == (0.8133753501400559, 0.6839994226984587, 0.897704345562302)
    assert (result.best_model, result.best_params) == ("linear", {"class_weight": None})
    assert result.trials["params"][1] == {"class_weight": {"no": 1, "yes": 2}}
    assert (len(result.trials), len(result.predictions), len(result.looks)) == (12, 192, 1)
    assert (list(result.splits[0].test[:4]), list(result.splits[0].inner[0][1][:3])) == ([6, 7, 8, 9], [12, 13, 14])
    assert [finding.code for finding in result.findings] == ["few_rows"]
    assert len(result.analyses["importance"]) == 4
    assert len(result.study().trials) == 2
    assert cvtrack.compare(stored).estimates[0].low == result.interval[0]
    assert "0.8134" in report_html(result.record, stored)


@pytest.mark.parametrize("scoring", ["roc_auc", "{ignored: roc_auc}"])
def test_it_is_reproduced(stored, store, scoring):
    settings = (SAMPLE / "experiment.yaml").read_text()
    assert "scoring: [roc_auc" in settings
    store.log_text(stored, settings.replace("scoring: [roc_auc", f"scoring: [{scoring}"), "experiment.yaml")
    X, y = labelled()
    again = cvtrack.reproduce(
        stored, X, np.array(["no", "yes"])[y], groups=np.arange(120) // 3, n_jobs=0, tolerance=1e-3
    )
    assert again.verdict in ("identical", "within tolerance")
    assert any("newer rules" in change for change in again.changes)


def test_pickles_of_classes_that_have_moved_still_load(store):
    """Its experiment file, from 0.2.0, holds pickles of a space, a sampler and stored splits."""
    run_id = upload(SAMPLE.with_name("format-1-pickles"), store)
    X, y = labelled()
    again = cvtrack.reproduce(run_id, X, np.array(["low", "high"])[y], trust=True, n_jobs=0, tolerance=1e-3)
    assert again.verdict in ("identical", "within tolerance")
    assert not [change for change in again.changes if "model" in change or "sampler" in change]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_its_model_predicts():
    model = read_model(SAMPLE, "the sample", trust=False)
    assert model.predict_proba(labelled()[0][:1])[0] == pytest.approx([0.43361887, 0.56638113])


def test_a_newer_format_is_refused(stored, store, tmp_path):
    shutil.copytree(SAMPLE / "cvtrack", tmp_path / "newer")
    head = tmp_path / "newer" / "evaluation.json"
    head.write_text(json.dumps(json.loads(head.read_text()) | {"format": 1_000}))
    store.log_artifacts(stored, tmp_path / "newer", "cvtrack")
    with pytest.raises(InputError, match="newer cvtrack"):
        cvtrack.load(stored)


def test_format_2_loads_and_is_reproduced(store):
    """A survival evaluation, with a named metric and an enqueued trial."""
    run_id = upload(SAMPLE.with_name("format-2"), store)
    result = cvtrack.load(run_id)
    assert (result.metric, round(result.score, 3)) == ("c", 0.894)
    assert (result.trials["params"][0], result.trials["user_attrs"][0]) == ({"alpha": 3}, {})
    assert result.predictions["y_event"].sum() == SURVIVAL["died"].sum()
    assert "Survival by predicted risk" in report_html(result.record, run_id)
    assert cvtrack.reproduce(run_id, FEATURES, SURVIVAL, n_jobs=0, tolerance=1e-3).verdict != "different"


def test_format_3_loads_whole(store):
    """An evaluation with segments, a scorer of the user's own and a level of 0.9."""
    run_id = upload(SAMPLE.with_name("format-3"), store)
    result = cvtrack.load(run_id)
    assert (result.score, *result.interval) == (0.8422472848788639, 0.7474116871863377, 0.9418358521156286)
    assert list(result.segments["estimate"].round(3)) == [0.924, 0.8, 0.704, 0.683]
    assert len(result.reduced_predictions) == len(result.predictions) == 120
    assert cvtrack.compare(run_id, metric="f2").estimates[0].method == "jackknife over rows"
    assert "0.8422" in report_html(result.record, run_id)
