"""Shortcuts for the drill's jobs."""

import pytest

from benchmarks.drill.snapshot import differences, snapshot
from tests.support.running import cli


def here(job, *command):
    """A command of the job in this process, which saves the seconds that starting one takes."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_ID", "CVTRACK_HOME", "SLEEPER_LOG"):
            patch.setenv(name, job.env[name])
        patch.chdir(job.folder)
        return cli(*command, *(("--n-jobs", 0) if command[0] in ("run", "resume") else ()))


def assert_as_unbroken(job, unbroken):
    found = differences(unbroken.snapshot, snapshot(job.client, job.experiment_id))
    assert not found, found
    assert not list(job.folder.glob("home/journals/*"))
