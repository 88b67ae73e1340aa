"""What can be refused is refused before the first fit. After it, the result is delivered whatever else fails."""

import json
import sys
import threading
import time
from collections import deque
from uuid import uuid4

import pytest

import cvtrack
from cvtrack.exceptions import FitError, InputError, TrackingError
from cvtrack.tracking import uploader
from cvtrack.tracking.model import files as model_files
from tests.support.models import C_GRID, SEEN, Moody, SpyModel, labelled, logistic, numbered
from tests.support.running import EXAMPLES, cli

SMALL = {"outer": 2, "inner": 2, "sampler": "grid", "n_jobs": 0}
PENGUINS = "run", EXAMPLES / "penguins.yaml", "--models", "linear", "--trials", 2, "--outer", 2, "--inner", 2
PENGUINS += "--n-jobs", 0, "--json"


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    for name, seconds in {"PATIENCE_SECONDS": 0.5, "BRIEF_SECONDS": 0.5, "_RETRY_SECONDS": 0.02}.items():
        monkeypatch.setattr(uploader, name, seconds)


def refused_without_fits(cause, **arguments):
    X, y = labelled()
    SEEN.clear()
    with pytest.raises(cvtrack.CvtrackError, match=cause) as caught:
        cvtrack.run(SpyModel(), numbered(X), y, **SMALL | arguments)
    assert not SEEN
    assert "credentials" not in str(caught.value)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"register_as": "team/churn"}, "register_as"),
        ({"register_as": " "}, "register_as"),
        ({"register_as": "churn", "log_model": False}, "needs a logged model"),
        ({"tags": {"who?": "me"}}, r"tags.who\?"),
        ({"tags": {"a//b": "me"}}, "tags.a//b"),
        ({"tags": {"cvtrack.format": "1"}}, "cvtrack sets"),
        ({"tags": {"long": "x" * 9000}}, "Shorten"),
        ({"scoring": {"x" * 300: lambda model, X, y: 1}}, "200 letters"),
    ],
)
def test_names_are_checked_first(store, arguments, cause):
    refused_without_fits(cause, **arguments)
    assert not store.search_runs([store.experiment_id])


def test_the_artifact_store_is_checked_first(store, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    (tmp_path / "file").touch()
    for location, cause in {"s3://bucket/x": "package boto3", (tmp_path / "file" / "x").as_uri(): "this path"}.items():
        store.create_experiment(name := uuid4().hex, location)
        refused_without_fits(cause, experiment=name)


def test_a_server_that_cannot_store_files_is_found_out_first(server, proxy):
    proxy.rule = lambda request: "fail" if request.startswith("PUT") else "pass"
    refused_without_fits("artifact store", tracking_uri=proxy.uri, experiment=uuid4().hex)


@pytest.mark.parametrize("action", ["missing", "fail"])
@pytest.mark.parametrize(
    ("endpoint", "parts"),
    [
        ("log-inputs", {"dataset"}),
        ("set-experiment-tag", {"views"}),
        ("registered-models", {"registration"}),
        ("logged-models", {"model", "registration"}),
    ],
)
def test_an_optional_part_fails_nothing_else(server, proxy, monkeypatch, endpoint, parts, action):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", proxy.uri)
    proxy.rule = lambda request: action if endpoint in request else "pass"
    done = cli(*PENGUINS, "--register-as", name := uuid4().hex)
    assert done.returncode == 0, done.stderr
    shown = json.loads(done.stdout)
    assert shown["tracking_errors"].keys() == parts
    assert endpoint in done.stderr
    assert "credentials" not in done.stderr
    assert cvtrack.load(shown["run_id"]).score == shown["score"]
    assert {run.info.status for run in server.search_runs([server.experiment_id])} == {"FINISHED"}

    proxy.rule = lambda request: "pass"
    again = json.loads(cli("resume", shown["run_id"], "--register-as", name, "--json").stdout)
    assert (again["score"], again["tracking_errors"]) == (shown["score"], {})
    assert "model" not in parts or again["timing"]["fits_run"] == 0
    assert len(server.search_model_versions(f"name = '{name}'")) == 1


def test_a_model_that_cannot_be_saved_can_be_dropped(store, monkeypatch):
    monkeypatch.setattr(model_files, "write_model", lambda *arguments: 1 / 0)
    first = json.loads(cli(*PENGUINS).stdout)
    assert "ZeroDivisionError" in first["tracking_errors"]["model"]
    again = json.loads(cli("resume", first["run_id"], "--no-log-model", "--json").stdout)
    assert (again["score"], again["tracking_errors"]) == (first["score"], {})


class HoldsLock(Moody):
    def fit(self, X, y):
        self.lock_ = threading.Lock()
        return super().fit(X, y)


def test_a_fitted_model_that_cannot_be_pickled_costs_only_the_model(store):
    result = cvtrack.run(HoldsLock(), *labelled(), **SMALL)
    assert "cannot pickle" in result.tracking_errors["model"]
    assert cvtrack.load(result.run_id).score == result.score


def test_a_failed_final_fit_still_gives_the_estimate(store):
    with pytest.raises(FitError, match=r"(?s)final fit.*the real cause.*estimate was computed") as caught:
        cvtrack.run(Moody("raise", 120), *labelled(120), **SMALL)
    assert caught.value.result.score == cvtrack.run(Moody(), *labelled(120), **SMALL).score


def test_a_failed_analysis_costs_only_itself(store, capsys):
    X, y = labelled()
    rows = {tuple(row) for row in X}

    def strict(model, X, y):
        assert rows.issuperset(map(tuple, X)), "an unknown row"
        return model.score(X, y)

    result = cvtrack.run(Moody(), X, y, scoring=strict, analyses={"importance": 1, "learning_curve": 2}, **SMALL)
    assert list(result.analyses) == ["learning_curve"]
    assert "analysis_failed" in [finding.code for finding in result.findings]
    assert "an unknown row" in capsys.readouterr().err


def test_when_the_upload_fails_the_result_is_on_the_error_and_on_the_screen(server, proxy, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", proxy.uri)
    proxy.rule = lambda request: "fail" if "report.html" in request else "pass"
    with pytest.raises(TrackingError, match="estimate was computed: roc_auc") as caught:
        cvtrack.run(logistic(), *labelled(), **SMALL)
    assert caught.value.result.model.predict(labelled()[0]).shape == (120,)
    done = cli(*PENGUINS)
    assert done.returncode == 1
    assert json.loads(done.stdout)["score"] > 0


def test_an_upload_ends_at_five_requests_a_second(server, proxy, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", proxy.uri)
    passed, lock, refused = deque([0.0] * 5, 5), threading.Lock(), []

    def rule(request):
        with lock:
            if time.monotonic() - passed[0] < 1:
                refused.append(request)
                return "throttle"
            passed.append(time.monotonic())
            return "pass"

    proxy.rule = rule
    result = cvtrack.run(logistic(), *labelled(), outer=2, n_jobs=0)
    assert refused
    assert not result.tracking_errors
    loaded = cvtrack.load(result.run_id)
    assert loaded.score == result.score
    assert loaded.model.predict(labelled()[0]).tolist() == result.model.predict(labelled()[0]).tolist()
    assert len(server.search_runs([server.experiment_id])) == 4


@pytest.fixture
def finished(store):
    return cvtrack.run(logistic(), *labelled(), space=C_GRID, **SMALL)


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"model": Moody(), "space": None}, "The models were"),
        ({"X": labelled(seed=1)[0]}, "other values"),
        ({"seed": 1}, "seed was 0"),
        ({"analyses": {"importance": 1}}, "analyses was"),
        ({"log_model": False}, "its model is logged"),
    ],
)
def test_a_finished_run_is_checked_before_it_is_returned(finished, change, told):
    X, y = labelled()
    with pytest.raises(InputError, match=told):
        cvtrack.run(**{"model": logistic(), "X": X, "y": y, "space": C_GRID} | SMALL | change, resume=finished.run_id)


def test_a_finished_run_takes_new_tags_and_a_registration(finished, store):
    more = {"tags": {"stage": "late"}, "name": "renamed", "register_as": uuid4().hex, "resume": finished.run_id}
    assert cvtrack.run(logistic(), *labelled(), space=C_GRID, **SMALL | more).score == finished.score
    run = store.get_run(finished.run_id)
    assert (run.data.tags["stage"], run.info.run_name) == ("late", "renamed")
    assert store.search_model_versions(f"name = '{more['register_as']}'")


@pytest.mark.parametrize("own", [{}, {"model": logistic().set_params(model__C=9)}])
def test_a_run_is_no_reproduction_of_itself(finished, store, own):
    with pytest.raises(InputError, match="not a reproduction"):
        cvtrack.reproduce(finished.run_id, *labelled(), resume=finished.run_id, n_jobs=0, **own)
    assert "cvtrack.verdict" not in store.get_run(finished.run_id).data.tags
