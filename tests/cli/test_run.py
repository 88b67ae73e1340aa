import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import nbclient
import nbformat
import pytest

from tests.support.running import EXAMPLES, cli, python

QUICK = ("--trials", 1, "--outer", 2, "--inner", 2)


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.name)
def test_the_examples_run_and_are_shown_again(example, store):
    done = cli("run", example, *QUICK, "--n-jobs", 0, "--json")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["interval"][0] <= result["score"] <= result["interval"][1]
    assert {"model", "fold", "score", "params", "split_seed"} <= set(result["folds"][0])
    assert json.loads(cli("show", result["run_id"], "--json").stdout) == result
    assert result["url"] in cli("show", result["run_id"]).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "nothing.yaml"], "Cannot read nothing.yaml"),
        (["run", EXAMPLES / "data" / "penguins.csv"], "--target"),
        (["run", EXAMPLES / "data" / "penguins.csv", "--target", "specis"], "Did you mean 'species'"),
        (["run", EXAMPLES / "penguins.yaml", "--tag", "x"], "KEY=VALUE"),
        (["run", EXAMPLES / "penguins.yaml", "--trials", "x"], "--trials"),
        (["show", "latest"], "not a run id"),
    ],
)
def test_bad_input_exits_with_2_and_starts_no_run(arguments, message, store):
    done = cli(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert not store.search_runs([store.experiment_id])


def test_on_a_terminal_progress_is_live_and_standard_output_holds_only_the_result(store, tmp_path):
    (tmp_path / "chatty.py").write_text(
        "import time\n"
        "from sklearn.dummy import DummyClassifier\n"
        "print('imported')\n"
        "class Chatty(DummyClassifier):\n"
        "    def fit(self, X, y):\n"
        "        print('fitting')\n"
        "        time.sleep(0.2)\n"  # a job that ends before the first tick shows no progress
        "        return super().fit(X, y)\n"
    )
    (tmp_path / "e.yaml").write_text(
        f"data: {EXAMPLES}/data/penguins.csv\ntarget: species\nmodels: {{chatty: {{class: chatty.Chatty}}}}"
    )
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "cvtrack", "run", "e.yaml", "--json", "--n-jobs", "1"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how a terminal reports its end
            while chunk := os.read(ours, 4096):
                shown += chunk
        assert json.loads(process.stdout.read())["metric"] == "accuracy"
    os.close(ours)
    assert b"\x1b[2K" in shown
    assert b"0/5 folds" in shown
    assert b"Traceback" not in shown


def test_a_script_needs_no_main_guard_and_no_store(tmp_path):
    done = python(EXAMPLES / "python_api.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("roc_auc 0.99") == 1
    assert "Warning" not in done.stderr
    assert (tmp_path / "mlflow.db").exists()


def test_in_a_notebook_with_autolog_and_a_class_of_its_own(store):
    cell = """
import cvtrack, mlflow, sys
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
mlflow.autolog(silent=True)
class Mine(LogisticRegression):
    def fit(self, X, y):
        assert not {"mlflow", "optuna", "matplotlib"} & set(sys.modules), "a worker imported too much"
        return super().fit(X, y)
result = cvtrack.run(Mine(max_iter=500), *load_iris(return_X_y=True), space={"C": [1]}, trials=1, n_jobs=1)
result
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)])
    nbclient.execute(notebook, timeout=300)
    assert "accuracy 0.9" in notebook.cells[0].outputs[-1]["data"]["text/plain"]
    assert all("cvtrack.level" in run.data.tags for run in store.search_runs([store.experiment_id]))


def test_help_and_import_load_no_heavy_library():
    for arguments in (["-m", "cvtrack", "--help"], ["-m", "cvtrack", "run", "--help"], ["-c", "import cvtrack"]):
        done = python("-X", "importtime", *arguments)
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert done.returncode == 0
        assert not imported & {"numpy", "pandas", "sklearn", "mlflow", "optuna", "rich"}
