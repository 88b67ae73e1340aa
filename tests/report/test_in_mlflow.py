"""The report, the description and the views, as they reach the store."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import requests
from mlflow import MlflowClient
from mlflow.exceptions import RestException

import cvtrack
from cvtrack.common.text import format_number
from cvtrack.report.html import report_html
from cvtrack.tracking import artifacts as publishing
from tests.report.cases import MARKDOWN, MARKUP, grouped, odd_names
from tests.support.running import cli
from tests.support.servers import free_port, kill_tree

NOTE, VIEW = "mlflow.note.content", "mlflow.sharedViewState.cvtrack"


def run(**changes):
    return cvtrack.run(**grouped() | {"outer": 2, "n_jobs": 0} | changes)


def view(store, suffix=""):
    return json.loads(json.loads(store.get_experiment(store.experiment_id).tags[VIEW + suffix])["state"])


def test_the_report_is_logged_and_the_views_select_the_right_runs(store):
    result = cvtrack.run(**odd_names(), track="trials", n_jobs=0, tags={NOTE: "My own *note*."})
    report = Path(store.download_artifacts(result.run_id, "report.html", ".")).read_text(encoding="utf-8")
    assert report == report_html(cvtrack.load(result.run_id).record, result.run_id)
    assert result.record.info.provenance["data"]["digest"] in report
    note = store.get_run(result.run_id).data.tags[NOTE]
    assert note.startswith(f"**roc_auc {format_number(result.score)}, likely between")
    assert note.endswith("\n\nMy own *note*.")

    def names(suffix):
        state = view(store, suffix)
        runs = store.search_runs([store.experiment_id], state["searchFilter"], order_by=[state["orderByKey"]])
        held = {f"{kind}.`{key}`" for run in runs for kind, keys in run.data.to_dictionary().items() for key in keys}
        assert set(state["selectedColumns"]) <= held
        return sorted(run.info.run_name for run in runs)

    assert names("") == [MARKUP]
    assert names("-folds") == sorted(f"{model}, fold {fold}" for model in (MARKUP, MARKDOWN) for fold in (1, 2))
    searches = "final", "fold 1", "fold 2"
    assert names(f"-trials-{result.run_id}") == [
        f"{MARKUP}, {item}, trial {at}" for item in searches for at in range(6)
    ]


def test_the_view_gains_each_metric_until_someone_makes_it_their_own(store):
    run(scoring="accuracy")
    run(scoring=["f1", "accuracy"])
    expected = [f"metrics.`nested_{name}{end}`" for name in ("accuracy", "f1") for end in ("", "_low", "_high")]
    assert view(store)["selectedColumns"][4:] == expected
    theirs = json.dumps({"name": "Evaluations", "state": "deflate;eJyrrgUAAXUA+Q=="})
    store.set_experiment_tag(store.experiment_id, VIEW, theirs)
    run()
    assert store.get_experiment(store.experiment_id).tags[VIEW] == theirs


def test_a_colleague_who_may_not_tag_the_experiment_can_run(store, monkeypatch):
    def denied(*arguments):
        raise RestException({"error_code": "PERMISSION_DENIED", "message": "Permission denied"})

    monkeypatch.setattr(MlflowClient, "set_experiment_tag", denied)
    top = store.get_run(run().run_id)
    assert top.info.status == "FINISHED"
    assert "[Report]" in top.data.tags[NOTE]
    assert "viewStateShareKey" not in top.data.tags[NOTE]


def test_a_fault_in_the_report_does_not_lose_the_result(store, monkeypatch, capsys):
    monkeypatch.setattr(publishing, "report_html", lambda record, run_id: 1 / 0)
    result = run()
    assert cvtrack.load(result.run_id).score == result.score
    assert "ZeroDivisionError" in capsys.readouterr().err
    assert "ZeroDivisionError" in Path(store.download_artifacts(result.run_id, "report.html", ".")).read_text()


@pytest.mark.skipif(os.name != "posix", reason="sends SIGTERM")
def test_ui_serves_this_store_at_the_printed_link_on_loopback(store, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_PORT", str(port := free_port()))
    result, root = run(), f"http://127.0.0.1:{port}"
    assert result.url.startswith(f"{root}/#/")
    with (tmp_path / "links").open("w") as links:
        process = subprocess.Popen([sys.executable, "-m", "cvtrack", "ui"], stdout=links)
    try:
        for _ in range(900):
            assert process.poll() is None
            with suppress(requests.ConnectionError):
                answer = requests.get(f"{root}/get-artifact", {"run_id": result.run_id, "path": "report.html"})
                break
            time.sleep(0.2)
        assert result.run_id in answer.text
        assert f"{root}/#/experiments/{store.experiment_id}/runs?" in (tmp_path / "links").read_text()
        children = psutil.Process(process.pid).children(recursive=True)
        listening = {item.laddr for child in children for item in child.net_connections() if item.status == "LISTEN"}
        assert listening == {("127.0.0.1", port)}
        process.send_signal(signal.SIGTERM)
        process.wait(60)
        assert not psutil.wait_procs(children, 30)[1]
    finally:
        kill_tree(process)


def test_ui_refuses_a_taken_port_and_a_missing_store(store, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli("ui", "--port", taken.getsockname()[1])
    assert (done.returncode, "MLFLOW_PORT" in done.stderr) == (2, True)
    done = cli("ui", "--port", free_port(), "--tracking-uri", "sqlite:///none.db")
    assert (done.returncode, "no MLflow store" in done.stderr) == (2, True)
    assert not (tmp_path / "none.db").exists()


def test_ui_points_to_a_server_that_has_its_own(server):
    done = cli("ui")
    assert done.returncode == 0
    assert f"{server.tracking_uri}/#/experiments" in done.stdout
