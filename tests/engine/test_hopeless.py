"""A job that cannot succeed says so early, and one that can is not stopped."""

import os
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from optuna.distributions import FloatDistribution
from optuna.samplers import TPESampler

import cvtrack
from cvtrack.engine.workers import scheduler
from cvtrack.exceptions import FitError
from cvtrack.report import progress
from tests.support.models import Moody, labelled
from tests.support.running import untracked

RANGE = {"shift": FloatDistribution(0, 1)}


class Counted(Moody):
    """Adds a letter to the file `log` for each fit, and fails where `shift` is below `below`."""

    def __init__(self, log=None, how="raise", below=2.0, shift=0.0):
        self.log, self.how, self.below, self.shift = log, how, below, shift

    def fit(self, X, y):
        with open(self.log, "a") as file:
            file.write(".")
        if self.shift < self.below:
            {"raise": lambda: 1 / 0, "exit": lambda: sys.exit(3), "crash": lambda: os._exit(9)}[self.how]()
        self.classes_ = np.unique(y)
        return self


@pytest.fixture
def log(tmp_path):
    return str(tmp_path / "fits")


@pytest.mark.parametrize(
    ("space", "sampler"),
    [(RANGE, "tpe"), (RANGE, lambda seed: TPESampler(seed=seed)), ({"shift": np.linspace(0, 1, 500)}, "grid")],
)
def test_a_model_that_always_raises_is_given_up(log, space, sampler):
    with pytest.raises(FitError, match="ZeroDivisionError"):
        untracked(Counted(log), *labelled(), space=space, sampler=sampler, trials=500)
    assert len(Path(log).read_text()) < 30


def test_a_model_that_always_crashes_is_given_up_with_a_message(log, store, capsys, monkeypatch):
    monkeypatch.setattr(scheduler, "REQUEUE_DELAY", 0.1)
    with pytest.raises(FitError, match="ended its worker"):
        cvtrack.run(Counted(log, "crash"), *labelled(), space=RANGE, trials=5, n_jobs=2)
    assert len(Path(log).read_text()) < 15
    assert capsys.readouterr().err.count("A worker died while fitting Counted") == 1


def test_a_search_whose_first_trials_all_fail_on_one_split_stops():
    with pytest.raises(FitError, match="All 11 trials of Moody failed in final"):
        untracked(Moody("raise", rows=90), *labelled(), space=RANGE)


def test_a_grid_whose_first_points_fail_is_searched_to_the_end(log):
    space = {"shift": np.linspace(0, 1, 30)}
    result = untracked(Counted(log, below=0.7), *labelled(), space=space, sampler="grid", outer=2, inner=2)
    assert result.best_params["shift"] >= 0.7


@pytest.mark.parametrize("n_jobs", [0, 1])
def test_sys_exit_fails_only_its_trial(log, n_jobs):
    def build(trial):
        shift = trial.suggest_categorical("shift", [0, 1, 2])
        return sys.exit(4) if shift == 2 else Counted(log, "exit", 0.5, shift)

    result = untracked(build, *labelled(), sampler="grid", outer=2, inner=2, n_jobs=n_jobs)
    assert result.trials.query("fold == 0")["error"].tolist() == ["SystemExit: 3", "", "SystemExit: 4"]


class Slow(Moody):
    def fit(self, X, y):
        time.sleep(0.6)
        return super().fit(X, y)


def test_progress_counts_fits_and_a_slow_first_fit_is_announced(store, capsys, monkeypatch):
    monkeypatch.setattr(progress, "SLOW_FIT_SECONDS", 0.1)
    monkeypatch.setattr(progress, "_LINE_SECONDS", 0)
    cvtrack.run(Slow(), *labelled(), outer=2, n_jobs=0)
    printed = capsys.readouterr().err
    assert printed.count("The first fit of Slow is still running") == 1
    assert " fits, 0/2 folds" in printed
