"""The code that workers score is the code in memory, which is also the code that is logged."""

import importlib
import os
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path
from uuid import uuid4

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

import cvtrack
from cvtrack.common.user_code import is_user_module
from cvtrack.exceptions import InputError
from tests.support.models import labelled
from tests.support.running import ROOT, python, untracked

MODEL = """
import enum, functools, pickle, threading
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
import SETTINGS

SIGN = 1
UNRELATED = threading.Lock()

@functools.lru_cache
def cached_sign():
    return +1

def imported_sign():
    from SETTINGS import SIGN
    return SIGN

class Side(enum.Enum):
    LEFT, RIGHT = 0, 1

class Model(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return pickle.loads(pickle.dumps(self))

    def predict(self, X):
        return (SOURCE * np.asarray(X)[:, 0] > 0).astype(int)

class Other(Model):
    def predict(self, X):
        return (SIGN * np.asarray(X)[:, 1] > 0).astype(int)

class BySide(Model):
    def predict(self, X):
        return np.array([int(side is Side.RIGHT) for side in X])
"""


@pytest.fixture
def modules(tmp_path, monkeypatch):
    """Imports a model whose sign comes from `source`, and a module of settings."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(source="+1"):
        model, settings = (f"{name}_{uuid4().hex}" for name in ("model", "settings"))
        (tmp_path / f"{settings}.py").write_text("SIGN = 1")
        (tmp_path / f"{model}.py").write_text(MODEL.replace("SOURCE", source).replace("SETTINGS", settings))
        importlib.invalidate_caches()
        return importlib.import_module(model), importlib.import_module(settings)

    return load


def edit(module):
    file = Path(module.__file__)
    file.write_text(file.read_text().replace("+1", "-1"))


CHANGES = {
    "an edited file": ("+1", lambda model, settings: edit(model)),
    "an edited cached function": ("cached_sign()", lambda model, settings: edit(model)),
    "a broken file": ("+1", lambda model, settings: Path(model.__file__).write_text("def (")),
    "a deleted file": ("+1", lambda model, settings: Path(model.__file__).unlink()),
    "a variable": ("SIGN", lambda model, settings: setattr(model, "SIGN", -1)),
    "another module's variable": ("SETTINGS.SIGN", lambda model, settings: setattr(settings, "SIGN", -1)),
    "a late import": ("imported_sign()", lambda model, settings: setattr(settings, "SIGN", -1)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_workers_score_the_code_in_memory(modules, change):
    source, act = CHANGES[change]
    model, settings = modules(source)
    act(model, settings)
    predict, (X, y) = model.Model.predict, labelled()
    result = untracked(model.Model(), X, y, scoring="accuracy", n_jobs=1)
    assert result.folds["score"].tolist() == cross_val_score(model.Model(), X, y, cv=result.splits).tolist()
    assert type(result.model) is model.Model
    assert model.Model.predict is predict


def test_each_class_that_a_model_function_picks_is_sent(modules):
    model, _ = modules()
    model.SIGN = -1

    def build(trial):
        return getattr(model, trial.suggest_categorical("name", ["Model", "Other"]))()

    arguments = {"scoring": "accuracy", "sampler": "grid", "prune": False}
    here, sent = (untracked(build, *labelled(), n_jobs=n_jobs, **arguments).trials for n_jobs in (0, 1))
    assert sent["score"].tolist() == here["score"].tolist()


def test_cells_and_the_model_share_their_classes(modules):
    model, _ = modules()
    y = labelled()[1]
    assert untracked(model.BySide(), [model.Side(label) for label in y], y, scoring="accuracy", n_jobs=1).score == 1


def test_the_logged_model_is_the_scored_one_and_an_edit_is_announced(modules, store, capsys, tmp_path):
    model, _ = modules()
    edit(model)
    X, y = labelled()
    result = cvtrack.run(model.Model(), X, y, scoring="accuracy", n_jobs=1)
    assert "has changed since it was imported" in capsys.readouterr().err
    np.save(tmp_path / "X.npy", X)
    script = f"import mlflow, numpy; model = mlflow.pyfunc.load_model({result.model_uri!r})\n"
    script += "print(model.predict(numpy.load('X.npy')).tolist())"
    assert np.mean(eval(python("-c", script).stdout) == y) == pytest.approx(result.score)


def test_code_that_cannot_be_sent_is_refused(modules):
    model, _ = modules("bool(UNRELATED)")
    with pytest.raises(InputError, match=r"cannot pickle '_thread.lock'.*n_jobs=0"):
        untracked(model.Model(), *labelled(), scoring="accuracy", n_jobs=1)
    assert untracked(model.Model(), *labelled(), scoring="accuracy").score > 0.6


def test_the_classes_of_a_script_keep_their_own_methods(tmp_path):
    script = """
        from tests.support.models import Moody, labelled
        from tests.support.running import untracked
        ANSWER = 1
        class Mine(Moody):
            def answer(self):
                return ANSWER
        for n_jobs in (0, 1):
            assert type(untracked(Mine(), *labelled(), n_jobs=n_jobs).model) is Mine
            ANSWER += 1
            assert Mine().answer() == ANSWER
    """
    done = python("-c", textwrap.dedent(script), cwd=ROOT)
    assert done.returncode == 0, done.stderr


def test_a_package_that_was_installed_to_a_folder_is_a_library(tmp_path, monkeypatch):
    (tmp_path / "vendored-1.0.dist-info").mkdir()
    (tmp_path / "vendored-1.0.dist-info" / "RECORD").write_text("vendored/__init__.py,sha256=x,0\n")
    (tmp_path / "vendored").mkdir()
    for file in ("vendored/__init__.py", "beside_it.py"):
        (tmp_path / file).touch()
    monkeypatch.syspath_prepend(tmp_path)
    assert [is_user_module(name) for name in ("vendored", "beside_it", "json", "numpy")] == [False, True, False, False]


@pytest.mark.parametrize("variable", ["PYTHONHOME", "PYTHONPATH"])
def test_the_standard_library_is_no_user_code_behind_a_link(tmp_path, variable):
    link = tmp_path / "link"
    link.symlink_to(sys.base_prefix if variable == "PYTHONHOME" else sysconfig.get_path("stdlib"))
    script = (
        "import json, cvtrack.common.user_code as code; print([m for m in code.loaded_user_modules() if 'json' in m])"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {variable: str(link)}, capture_output=True, text=True, cwd=ROOT
    )
    assert done.stdout.strip() == "[]", done.stderr
