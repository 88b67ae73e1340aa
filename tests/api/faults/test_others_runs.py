"""Runs, models and stores that are not cvtrack's are never changed."""

import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import mlflow
import pytest
from alembic import command
from alembic.config import Config
from mlflow.store.tracking.dbmodels.initial_models import Base
from sqlalchemy import NullPool, create_engine

import cvtrack
from cvtrack.tracking import uploader
from tests.support.models import C_GRID, labelled, logistic
from tests.support.running import EXAMPLES, cli

SMALL = {"space": C_GRID, "sampler": "grid", "outer": 2, "inner": 2, "n_jobs": 0}
MLFLOW_3_1 = "bda7b8c39065"


def contents(client, run_ids):
    return [client.get_run(run_id).to_dictionary() for run_id in run_ids]


def slowly(model, X, y):
    time.sleep(0.02)
    return model.score(X, y)


def all_runs(client):
    return [run.info.run_id for run in client.search_runs([client.experiment_id])]


@pytest.mark.parametrize("failing", [1, 3])
def test_a_server_that_ignores_filters_loses_nothing(server, proxy, failing, monkeypatch):
    monkeypatch.setattr(uploader, "_RETRY_SECONDS", 0.02)
    server.create_run(server.experiment_id)
    colleague = cvtrack.run(logistic(), *labelled(seed=1), **SMALL, register_as=f"theirs-{failing}")
    theirs = all_runs(server)
    before = contents(server, theirs)
    created = []

    def rule(request):
        if "runs/create" in request:
            created.append(request)
            return "fail after" if len(created) == failing else "pass"
        return "pass"

    proxy.rule, proxy.ignores_filters = rule, True
    monkeypatch.setenv("MLFLOW_TRACKING_URI", proxy.uri)
    with pytest.raises(cvtrack.CvtrackError) as paused:
        cvtrack.run(logistic(), *labelled(), **SMALL, scoring=slowly, time_budget=0.001)
    ours = cvtrack.run(logistic(), *labelled(), **SMALL, scoring=slowly, resume=paused.value.run_id)
    assert ours.run_id not in theirs
    assert ours.model_uri != colleague.model_uri
    assert len(all_runs(server)) == 2 * len(theirs) - 1

    listed = json.loads(cli("list", "--json").stdout)["groups"]
    assert {entry["run_id"] for group in listed for entry in group["evaluations"]} == {ours.run_id, colleague.run_id}
    assert cli("delete", ours.run_id).returncode == 0
    assert sorted(all_runs(server)) == sorted(theirs)
    assert contents(server, theirs) == before
    assert cvtrack.load(colleague.run_id).model


def test_runs_that_carry_copies_of_our_tags_are_not_deleted(store):
    result = cvtrack.run(logistic(), *labelled(), **SMALL)
    [fold, *_] = store.search_runs([store.experiment_id], "tags.`cvtrack.level` = 'fold'")
    linked = {"cvtrack.evaluation": result.run_id, "mlflow.parentRunId": result.run_id}
    copied = fold.data.tags | {"mlflow.parentRunId": store.create_run(store.experiment_id).info.run_id}
    for tags in (linked, copied):
        store.create_run(store.experiment_id, tags=tags)
    assert cli("delete", result.run_id).returncode == 0
    assert len(all_runs(store)) == 3


@pytest.fixture(scope="module")
def old_store(tmp_path_factory):
    """A database with the schema of MLflow 3.1, from MLflow's own migrations."""
    path = tmp_path_factory.mktemp("old") / "mlflow.db"
    config = Config()
    migrations = Path(mlflow.__file__).parent / "store" / "db_migrations"
    config.set_main_option("script_location", str(migrations))
    config.set_main_option("sqlalchemy.url", f"sqlite:///{path}")
    Base.metadata.create_all(create_engine(f"sqlite:///{path}", poolclass=NullPool))
    command.upgrade(config, MLFLOW_3_1)
    return path


RUN = "run", EXAMPLES / "penguins.yaml", "--n-jobs", 0
BY_ID = [(name, "0" * 32) for name in ("show", "compare", "reproduce", "resume", "holdout", "delete")]


@pytest.mark.parametrize("arguments", [("list",), RUN, *BY_ID], ids=lambda arguments: arguments[0])
def test_no_command_migrates_a_store(old_store, arguments):
    before = old_store.read_bytes()
    done = cli(*arguments, "--tracking-uri", f"sqlite:///{old_store}")
    assert done.returncode == 2
    assert "mlflow db upgrade" in done.stderr
    assert "mlflow server" in done.stderr
    assert old_store.read_bytes() == before


def test_an_old_registry_is_not_migrated_either(old_store, store, monkeypatch):
    result = cvtrack.run(logistic(), *labelled(), **SMALL)
    before = old_store.read_bytes()
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", f"sqlite:///{old_store}")
    assert "mlflow db upgrade" in cli("delete", result.run_id).stderr
    assert old_store.read_bytes() == before


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("CREATE TABLE patients (name)", "not an MLflow store"),
        (
            "CREATE TABLE runs (a); CREATE TABLE alembic_version (version_num); "
            "INSERT INTO alembic_version VALUES ('future')",
            "newer than this one",
        ),
    ],
)
def test_another_database_gets_no_tables(tmp_path, script, cause):
    path = tmp_path / "other.db"
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    before = path.read_bytes()
    assert cause in cli("list", "--tracking-uri", f"sqlite:///{path}").stderr
    assert path.read_bytes() == before
