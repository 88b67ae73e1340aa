"""As a library, cvtrack leaves the user's process as it found it."""

import atexit
import csv
import gc
import logging
import os
import random
import shelve
import signal
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin

import cvtrack
from tests.support.models import C_GRID, Moody, labelled, logistic
from tests.support.running import EXAMPLES, cli, python

SMALL = {"outer": 2, "inner": 2, "trials": 3, "n_jobs": 0, "track": "outer"}
SHELF = """
import shelve
def any_function(): pass
shelf = shelve.open("s", writeback=True)
shelf["items"] = []
shelf["items"].append(1)
"""


def process_state():
    return {
        "filters": list(warnings.filters),
        "showwarning": warnings.showwarning,
        "collector": (gc.get_threshold(), gc.get_freeze_count(), gc.isenabled()),
        "path": list(sys.path),
        "environment": dict(os.environ),
        "optuna": logging.getLogger("optuna").level,
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "csv": csv.field_size_limit(),
        "sklearn": get_config(),
        "random": (random.getstate(), np.random.get_state()[1].tolist()),
        "streams": (sys.stdout, sys.stderr),
    }


def stored_items(folder):
    with shelve.open(folder / "s") as shelf:
        return shelf["items"]


def test_a_shelf_that_a_script_leaves_open_is_written(tmp_path):
    assert python("-c", f"from cvtrack import run{SHELF}", cwd=tmp_path).returncode == 0
    assert stored_items(tmp_path) == [1]


def test_a_shelf_that_a_module_leaves_open_is_written_under_the_command_line(tmp_path):
    loader = f"import pandas\ndef load(): return pandas.read_csv({str(EXAMPLES / 'data' / 'penguins.csv')!r})"
    (tmp_path / "loader.py").write_text(SHELF + loader)
    (tmp_path / "e.yaml").write_text("data: {function: loader.load}\ntarget: species\n")
    assert python("-m", "cvtrack", "plan", "e.yaml", cwd=tmp_path).returncode == 0
    assert stored_items(tmp_path) == [1]


def test_making_a_store_leaves_logging_alone(tmp_path):
    script = """
import logging, cvtrack
from sklearn.dummy import DummyRegressor
logging.basicConfig(level=logging.INFO)
mine, root = logging.getLogger("mine"), logging.getLogger()
state = lambda: (mine.disabled, root.level, list(root.handlers))
before = state()
cvtrack.run(DummyRegressor(), [[row] for row in range(20)], range(20), n_jobs=0, log_model=False)
assert state() == before, (before, state())
"""
    done = python("-c", script, cwd=tmp_path)
    assert done.returncode == 0, done.stderr


def test_no_public_function_changes_the_process(store, tmp_path, monkeypatch):
    hooks = []
    monkeypatch.setattr(atexit, "register", lambda hook, *_, **__: hooks.append(hook) or hook)
    table = EXAMPLES / "data" / "penguins.csv"
    options = "--models", "linear", "--trials", 2, "--outer", 2, "--inner", 2, "--holdout", 0.2, "--n-jobs", 0
    assert cli("run", table, "--target", "species", *options).returncode == 0
    [run] = store.search_runs([store.experiment_id], "tags.`cvtrack.level` = 'evaluation'")

    before = process_state()
    result = cvtrack.run(logistic(), *labelled(), space=C_GRID, **SMALL | {"n_jobs": 1})
    cvtrack.compare(result)
    assert cvtrack.load(result.run_id).model
    assert result.study().trials
    cvtrack.reproduce(run.info.run_id, trust=True, n_jobs=0)
    cvtrack.holdout(run.info.run_id, trust=True)
    assert process_state() == before
    assert not [hook for hook in hooks if str(getattr(hook, "__module__", "")).startswith("cvtrack")]


class BrokenSplitter:
    def __init__(self, error):
        self.error = error

    def split(self, X, y, groups):
        if self.error:
            raise self.error
        yield np.arange(10), np.array([len(X)])
        yield np.arange(10), np.arange(10, 20)


@pytest.mark.parametrize(
    "arguments",
    [
        {"outer": BrokenSplitter(None)},
        {"outer": BrokenSplitter(ValueError("no"))},
        {"inner": BrokenSplitter(None), "space": {"shift": [0, 1]}},
        {"space": {"mood": ["raise"]}},
    ],
)
def test_an_error_leaves_nothing_behind(store, arguments):
    before = process_state()
    with pytest.raises(cvtrack.CvtrackError) as caught:
        cvtrack.run(Moody(), *labelled(), **SMALL | arguments)
    assert process_state() == before
    del caught
    gc.collect()
    assert process_state() == before


class DrawsGlobally(ClassifierMixin, BaseEstimator):
    def __init__(self, scale=1.0):
        self.scale = scale

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.cut_ = sum(np.random.normal() for _ in range(20_000)) * self.scale / 200
        return self

    def predict(self, X):
        return (X[:, 0] > self.cut_).astype(int)


def test_overlapping_calls_change_neither_the_process_nor_each_other(store):
    def scores(trials):
        arguments = SMALL | {"trials": trials, "space": {"scale": np.linspace(0.1, 1, 20)}, "log_model": False}
        return cvtrack.run(DrawsGlobally(), *labelled(), **arguments).trials["score"].fillna(0).tolist()

    counts = [2, 9, 5]
    alone = [scores(trials) for trials in counts]
    before = process_state()
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(scores, counts)) == alone
    assert process_state() == before


def test_no_fit_in_this_process_runs_while_mlflow_is_being_imported(tmp_path):
    """scikit-learn looks for polars in `sys.modules`, and fails on one that another thread has half imported."""
    script = """
import sys, cvtrack
from sklearn.dummy import DummyRegressor
class Watchful(DummyRegressor):
    def fit(self, X, y):
        specs = [getattr(module, "__spec__", None) for module in list(sys.modules.values())]
        assert "mlflow" in sys.modules and not any(getattr(spec, "_initializing", False) is True for spec in specs)
        return super().fit(X, y)
cvtrack.run(Watchful(), [[row] for row in range(200)], range(200), outer=100, n_jobs=0, track="outer")
"""
    done = python("-c", script, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
