"""A real MLflow server, behind a proxy that misbehaves."""

import time
from collections import Counter

import pytest

from benchmarks.drill.proxy import is_write
from cvtrack.tracking import probing, uploader
from tests.support.jobs import assert_as_unbroken, here
from tests.support.running import cli
from tests.support.servers import free_port


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(uploader, "PATIENCE_SECONDS", 0.5)
    monkeypatch.setattr(uploader, "BRIEF_SECONDS", 0.5)


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(uploader, "_RETRY_SECONDS", 0.02)


@pytest.mark.parametrize("action", ["drop", "hang", "fail"])
def test_a_server_that_is_dead_at_the_start_is_reported_and_nothing_is_left(job, proxy, action, impatient, monkeypatch):
    monkeypatch.setattr(probing, "SILENCE_SECONDS", 1)
    proxy.rule = lambda request: action
    done = here(job, "run", job.file)
    assert done.returncode == 1
    assert f"Cannot use the MLflow store at {proxy.uri}" in done.stderr
    assert not job.leftovers()


@pytest.mark.parametrize("password", ["s3cret", "s3c/ret", "12/s3c", "s3c#ret", "s3c@ret", "s3c ret", "s3c%2Fret"])
def test_no_password_is_quoted_when_a_server_is_not_there(password, monkeypatch):
    monkeypatch.setattr(probing, "_TRIES", 1)
    done = cli("show", "0" * 32, "--tracking-uri", f"http://127.0.0.1:{password}@127.0.0.1:{free_port()}")
    assert done.returncode in (1, 2)
    assert "tracking URI" in done.stderr
    assert "s3c" not in done.stderr


def test_a_slow_server_is_waited_for(job, proxy, unbroken, impatient):
    slow = {"experiments/get", "runs/create", "logged-models/search"}

    def rule(request):
        for each in [item for item in list(slow) if item in request]:
            slow.discard(each)
            time.sleep(0.7)
        return "pass"

    proxy.rule = rule
    assert here(job, "run", job.file).returncode == 0
    assert not slow


def test_every_kind_of_write_can_fail_after_it_is_committed(job, proxy, unbroken):
    seen = Counter()

    def rule(request):
        kind = "PUT" if request.startswith("PUT") else "".join(filter(str.isalpha, request[:40]))
        seen[kind] += 1
        # Twice in a row, since MLflow itself tries some requests again.
        return "fail after" if is_write(request) and seen[kind] in (1, 2, 5, 6) else "pass"

    proxy.rule = rule
    assert here(job, "run", job.file).returncode == 0
    assert_as_unbroken(job, unbroken)

    job.client.log_metric(
        job.run_id(), "nested_roc_auc", job.client.get_run(job.run_id()).data.metrics["nested_roc_auc"]
    )
    with pytest.raises(AssertionError):  # the comparison does see a doubled point
        assert_as_unbroken(job, unbroken)


def test_a_run_that_is_made_long_after_its_request_failed_does_not_stay(job, proxy, unbroken):
    created = []

    def rule(request):
        if "runs/create" in request:
            created.append(request)
            return "fail early" if len(created) in (1, 4) else "pass"
        if "logged-models" in request:
            proxy.release()
        return "pass"

    proxy.rule = rule
    assert here(job, "run", job.file).returncode == 0
    assert len(job.client.search_runs([job.experiment_id], run_view_type=2)) == 2
    assert_as_unbroken(job, unbroken)


@pytest.mark.parametrize("action", ["drop", "hang"])
def test_a_server_that_dies_later_stops_no_fit_and_resume_completes_the_upload(
    job, proxy, unbroken, action, impatient, monkeypatch
):
    dead = []

    def rule(request):
        if "log-batch" in request:
            dead.append(monkeypatch.setattr(probing, "SILENCE_SECONDS", 0.5))
        return action if dead else "pass"

    proxy.rule = rule
    done = here(job, "run", job.file)
    assert done.returncode == 1
    assert f"cvtrack resume {job.run_id()}" in done.stderr
    assert len(job.fits()) == len(unbroken.fits)

    monkeypatch.undo()
    proxy.rule = lambda request: "pass"
    assert here(job, "resume", job.run_id()).returncode == 0
    assert len(job.fits()) == len(unbroken.fits)
    assert_as_unbroken(job, unbroken)


def test_a_write_that_always_fails_still_leaves_true_statuses(job, proxy, impatient):
    proxy.rule = lambda request: "fail" if request.startswith("PUT") else "pass"
    assert here(job, "run", job.file).returncode == 1
    assert "RUNNING" not in job.statuses()
    assert job.client.get_run(job.run_id()).info.status == "FAILED"


def test_a_token_that_cannot_be_sent_is_not_quoted(server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "s3cret\n")
    done = cli("list")
    assert done.returncode == 1
    assert "s3cret" not in done.stderr
