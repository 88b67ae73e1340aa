"""A SQLite store that does not exist yet."""

import sqlite3
from contextlib import closing

from cvtrack.tracking.client import open_client
from cvtrack.tracking.database import creation_guarded
from tests.support.running import ROOT, cli, python

# The processes are forked, so that they share the imports and reach the store at the same moment.
SCRIPT = """
import multiprocessing, os, signal, sys
import mlflow.store.tracking.sqlalchemy_store, sqlalchemy
import cvtrack.api.run
from tests.support.models import Moody, labelled

def evaluate(home):
    os.environ["CVTRACK_HOME"] = home
    cvtrack.run(Moody(), *labelled(), outer=2, n_jobs=0, experiment="shared", tracking_uri="sqlite:///mlflow.db")

def killed_while_creating():
    @sqlalchemy.event.listens_for(sqlalchemy.Engine, "after_cursor_execute")
    def kill(connection, cursor, statement, *rest):
        if "CREATE TABLE _alembic_tmp" in statement:
            os.kill(os.getpid(), signal.SIGKILL)
    evaluate("home")

def exit_codes(*targets):
    processes = [multiprocessing.get_context("fork").Process(target=target) for target in targets]
    [process.start() for process in processes]
    return [process.join() or process.exitcode for process in processes]

print(exit_codes(killed_while_creating), os.path.getsize("mlflow.db") > 0)
print(exit_codes(*[lambda at=at: evaluate(f"home{at}") for at in range(3)]))
"""


def test_evaluations_that_start_at_once_all_succeed_even_on_a_store_that_was_cut_short(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    done = python("-c", SCRIPT, cwd=tmp_path)
    assert done.stdout.splitlines() == ["[-9] True", "[0, 0, 0]"], done.stderr

    client = open_client(f"sqlite:///{tmp_path}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("shared").experiment_id])
    assert [run.info.status for run in runs if run.data.tags["cvtrack.level"] == "evaluation"] == ["FINISHED"] * 3
    assert [path.name for path in tmp_path.glob("mlflow.db*")] == ["mlflow.db"]


def test_a_store_that_another_program_has_finished_is_kept(tmp_path):
    path = tmp_path / "mlflow.db"
    (tmp_path / "mlflow.db.creating").touch()
    with closing(sqlite3.connect(path)) as db:
        db.executescript("CREATE TABLE experiments (name); INSERT INTO experiments VALUES ('Default')")
    with creation_guarded(path):
        assert path.exists()


def test_a_folder_is_no_store(tmp_path):
    done = cli("show", "0" * 32, "--tracking-uri", f"sqlite:///{tmp_path}")
    assert done.returncode == 2
    assert "is not a file" in done.stderr
