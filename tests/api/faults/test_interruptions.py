"""Real signals to real processes."""

import os
import random
import signal
import sys

import pytest

from benchmarks.drill.interrupting import KINDS, Interrupter, draw
from benchmarks.drill.job import ROOT, until
from tests.support.jobs import assert_as_unbroken, here

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Needs POSIX signals.")


def test_a_small_drill(job, proxy, unbroken):
    interrupter = Interrupter(job, proxy, set(unbroken.fits))
    interrupter.run(draw(random.Random(5), KINDS[:4], len(set(unbroken.fits))))

    assert interrupter.struck == dict.fromkeys(KINDS[:4], 1)
    assert_as_unbroken(job, unbroken)
    # Each worker has one fit running and up to two more sent ahead. Two workers died with the coordinator, one alone.
    assert len(job.fits()) <= len(unbroken.fits) + 3 * 3
    assert {inputs for _, inputs in job.fits()} == set(unbroken.fits)


def test_sigterm_ends_every_run_and_worker_and_only_one_process_can_go_on(job, unbroken):
    job.allow(20)
    job.start()
    until(lambda: len(job.client.search_runs([job.experiment_id])) == 4 and len(job.fits()) >= 20)
    run_id = job.run_id()
    for command in ("resume", "delete"):
        refused = here(job, command, run_id)
        assert refused.returncode == 2
        assert "running in another process" in refused.stderr
    assert job.statuses() == {"RUNNING"}

    job.process.terminate()
    assert job.finish() == 130
    assert job.statuses() == {"KILLED"}
    assert f"cvtrack resume {run_id}" in job.output()
    assert "Traceback" not in job.output()
    assert not list(job.folder.glob("tmp/*"))

    job.allow(None)
    assert here(job, "resume", run_id).returncode == 0
    assert_as_unbroken(job, unbroken)
    fits = len(job.fits())
    assert fits <= len(unbroken.fits) + 2
    assert here(job, "resume", run_id).returncode == 0
    assert len(job.fits()) == fits


def test_ctrl_c_under_mlflow_run(job):
    job.allow(10)
    job.env["PATH"] = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"
    job.start("mlflow", "run", str(ROOT), "--env-manager", "local", "-P", f"config={job.file}", "-P", "n_jobs=1")
    until(lambda: len(job.client.search_runs([job.experiment_id])) == 4 and len(job.fits()) >= 10)
    os.killpg(job.process.pid, signal.SIGINT)
    job.finish()

    job.allow(None)
    run_id = job.run_id()
    assert job.statuses() <= {"KILLED", "FAILED"}  # the launcher sets its own run to FAILED
    assert f"cvtrack resume {run_id}" in job.output()
    assert here(job, "resume", run_id).returncode == 0
    assert job.statuses() == {"FINISHED"}
    assert job.run_id() == run_id


def test_a_full_disk(job, unbroken):
    import resource

    job.start(
        *("cvtrack", "run", str(job.file), "--n-jobs", "0"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)),
    )
    assert job.finish() == 1
    assert "Free some space" in job.output()
    assert "Traceback" not in job.output()
    assert job.statuses() == {"FAILED"}
    assert 0 < len(job.fits()) < len(unbroken.fits)

    assert here(job, "resume", job.run_id()).returncode == 0
    assert_as_unbroken(job, unbroken)
    assert len(job.fits()) <= len(unbroken.fits) + 3


def test_a_time_budget_pauses_again_and_again(job, unbroken):
    paused = here(job, "run", job.file, "--time-budget", 0.01)
    assert paused.returncode == 130
    assert f"cvtrack resume {job.run_id()}" in paused.stderr
    assert here(job, "resume", job.run_id(), "--time-budget", 0.01).returncode == 130
    assert job.statuses() <= {"KILLED", "FINISHED"}

    assert here(job, "resume", job.run_id()).returncode == 0
    assert_as_unbroken(job, unbroken)
