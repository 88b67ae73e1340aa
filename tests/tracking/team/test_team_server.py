"""The command line against the set-up of docs/team.md. Alice evaluates, and Bob is her colleague."""

import json
import os
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import requests
from mlflow import MlflowClient

import cvtrack
from cvtrack.tracking import uploader
from tests.support.running import EXAMPLES, cli, python
from tests.support.servers import missing_for_a_team, postgres, team_server

PASSWORDS = {"admin": "admin-7f3a9c1e5b2d", "alice": "alice-9d41c07be365", "bob": "bob-52e8a6f0c9174d"}
RUN = "run", EXAMPLES / "data/penguins.csv", "--target", "species", "--models", "linear", "--trials", 2, "--outer", 2
RUN += "--inner", 2, "--n-jobs", 0, "--experiment", "penguins"


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    if missing := missing_for_a_team():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"The team set-up needs {' and '.join(missing)}.")
    folder = tmp_path_factory.mktemp("team")
    with postgres() as database, team_server(folder, database, PASSWORDS["admin"]) as uri:
        for name in ("alice", "bob"):
            user, admin = {"username": name, "password": PASSWORDS[name]}, ("admin", PASSWORDS["admin"])
            requests.post(f"{uri}/api/2.0/mlflow/users/create", json=user, auth=admin).raise_for_status()
        yield SimpleNamespace(uri=uri, folder=folder, database=database)


@pytest.fixture(scope="module")
def first(team, tmp_path_factory):
    """In a process of its own, with the login in the URI, where it is most likely to leak."""
    uri = team.uri.replace("//", f"//alice:{PASSWORDS['alice']}@")
    done = python("-m", "cvtrack", *RUN, "--json", "--tracking-uri", uri, cwd=tmp_path_factory.mktemp("alice"))
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(**json.loads(done.stdout), printed=done.stdout + done.stderr)


@contextmanager
def logged_in(team, name, password=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", team.uri)
        patch.setenv("MLFLOW_TRACKING_USERNAME", name)
        patch.setenv("MLFLOW_TRACKING_PASSWORD", password or PASSWORDS[name])
        yield MlflowClient(team.uri)


def listed():
    groups = json.loads(cli("list", "--experiment", "penguins", "--json").stdout)["groups"]
    return [entry["run_id"] for group in groups for entry in group["evaluations"]]


def test_a_colleague_shows_lists_and_predicts_from_an_empty_folder(team, first, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with logged_in(team, "bob"):
        assert json.loads(cli("show", first.run_id, "--json").stdout)["score"] == first.score
        assert listed() == [first.run_id]
        penguins = pd.read_csv(EXAMPLES / "data/penguins.csv")
        predicted = cvtrack.load(first.run_id).model.predict(penguins.drop(columns="species"))
    assert np.mean(predicted == penguins["species"]) > 0.95
    assert not list(tmp_path.iterdir())


def test_an_evaluation_bears_the_login_of_whoever_ran_it(team, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with logged_in(team, "bob"):
        assert cli(*RUN, "--experiment", "of bob").returncode == 0
        [group] = json.loads(cli("list", "--experiment", "of bob", "--json").stdout)["groups"]
    assert [entry["user"] for entry in group["evaluations"]] == ["bob"]


def test_the_password_is_neither_printed_nor_stored(team, first):
    with logged_in(team, "bob") as client:
        runs = client.search_runs([client.get_run(first.run_id).info.experiment_id])
        models = client.search_logged_models([runs[0].info.experiment_id])
    files = [path.read_bytes() for path in (team.folder / "artifacts").rglob("*") if path.is_file()]
    assert len(files) > 10
    assert PASSWORDS["alice"] not in first.printed + repr(runs) + repr(models)
    assert not any(PASSWORDS["alice"].encode() in content for content in files)


@pytest.mark.parametrize("command", [RUN, ("list",)])
def test_a_wrong_password_is_said_at_the_first_answer(team, command, monkeypatch):
    monkeypatch.setattr(uploader, "BRIEF_SECONDS", 10_000)
    with logged_in(team, "alice", "a-wrong-password"):
        done = cli(*command)
    assert done.returncode == 1
    assert "It wants a valid login" in done.stderr
    assert "a-wrong-password" not in done.stderr


def test_a_wrong_password_for_the_database_is_said_and_not_quoted(team):
    done = cli("list", "--tracking-uri", team.database.replace("mlflow:", "mlflow:a-wrong-password"))
    assert done.returncode == 1
    assert "password authentication failed" in done.stderr
    assert "a-wrong-password" not in done.stderr


def test_only_the_owner_writes_and_deletes(team, first):
    with logged_in(team, "bob"):
        for command in (RUN, ("delete", first.run_id)):
            done = cli(*command)
            assert done.returncode == 1
            assert "denies you permission" in done.stderr
    with logged_in(team, "alice") as client:
        experiment_id = client.get_run(first.run_id).info.experiment_id
        before = {run.info.run_id for run in client.search_runs([experiment_id])}
        second = json.loads(cli(*RUN, "--json").stdout)["run_id"]
        assert set(listed()) == {first.run_id, second}

        assert json.loads(cli("delete", second, "--json").stdout)["runs"] == len(before)
        assert {run.info.run_id for run in client.search_runs([experiment_id])} == before
        assert [model.source_run_id for model in client.search_logged_models([experiment_id])] == [first.run_id]
        assert listed() == [first.run_id]
