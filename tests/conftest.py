import os
from uuid import uuid4

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import HealthCheck, settings

from tests.support.servers import mlflow_server

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_state(tmp_path_factory):
    """Nothing of the developer's own MLflow or cvtrack is read or written."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("MLFLOW_") and "TELEMETRY" not in name]:
            patch.delenv(name)
        patch.setenv("CVTRACK_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def sqlite_uri(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('store')}/mlflow.db"


@pytest.fixture(scope="session")
def server_uri(tmp_path_factory):
    with mlflow_server(tmp_path_factory.mktemp("server")) as uri:
        yield uri


def _client(uri, monkeypatch, tmp_path, artifacts):
    from mlflow import MlflowClient

    monkeypatch.chdir(tmp_path)
    client = MlflowClient(uri)
    client.experiment_id = client.create_experiment(uuid4().hex, artifacts)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", client.experiment_id)
    return client


@pytest.fixture
def store(sqlite_uri, monkeypatch, tmp_path):
    """A client of a SQLite store. Evaluations go to a new experiment in it, `store.experiment_id`, by default."""
    return _client(sqlite_uri, monkeypatch, tmp_path, (tmp_path / "artifacts").as_uri())


@pytest.fixture
def server(server_uri, monkeypatch, tmp_path):
    """As `store`, for a real `mlflow server` on loopback."""
    return _client(server_uri, monkeypatch, tmp_path, None)
