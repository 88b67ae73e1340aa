from contextlib import closing
from types import SimpleNamespace

import pytest
from mlflow import MlflowClient

from benchmarks.drill.job import Job, write_experiment
from benchmarks.drill.proxy import proxy_to
from benchmarks.drill.snapshot import snapshot
from tests.support.jobs import here


@pytest.fixture
def proxy(server_uri):
    with proxy_to(server_uri) as proxy:
        yield proxy


@pytest.fixture(scope="session")
def unbroken(server_uri, tmp_path_factory):
    """An experiment file, and what it leaves in MLflow when nothing goes wrong."""
    folder = tmp_path_factory.mktemp("unbroken")
    file = write_experiment(folder, seconds=0.02, outer=2, inner=2, trials=12, prune=False)
    job = Job(file, folder / "job", MlflowClient(server_uri), server_uri)
    done = here(job, "run", file)
    assert done.returncode == 0, done.stderr
    fits = [inputs for _, inputs in job.fits()]
    return SimpleNamespace(file=file, fits=fits, snapshot=snapshot(job.client, job.experiment_id))


@pytest.fixture
def job(unbroken, server_uri, proxy, tmp_path):
    with closing(Job(unbroken.file, tmp_path, MlflowClient(server_uri), proxy.uri)) as job:
        yield job
