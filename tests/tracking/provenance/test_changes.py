import json
import subprocess
import sys
from importlib import import_module, metadata

import numpy as np
import pytest
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from cvtrack.evaluation.prepare import prepare
from cvtrack.tracking.provenance.changes import describe_changes
from cvtrack.tracking.provenance.code import _parse
from cvtrack.tracking.provenance.collect import collect_provenance
from tests.support.running import python


def pipeline(**params):
    return make_pipeline(StandardScaler(), LogisticRegression(**params))


def collected(frame, **arguments):
    usual = {"model": pipeline(), "X": frame[["a", "b", "c"]], "y": frame["y"], "trials": 2}
    return collect_provenance(prepare(**usual | arguments))


def between(first, second):
    """The first has been through JSON, as a stored one has."""
    return describe_changes(json.loads(json.dumps(first.facts, allow_nan=False)), second.facts)


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"trials": 3}, "The option trials was 2, and is 3."),
        ({"positive": 0}, "The option positive was 1, and is 0."),
        ({"outer": 4}, "The outer splits differ."),
        ({"holdout": 0.2}, "The sealed rows differ."),
        ({"sampler": "random"}, "The sampler was tpe, and is random."),
        ({"scoring": "f1"}, "The metrics were roc_auc, and are f1."),
        ({"sample_weight": np.arange(60)}, "`sample_weight` is new."),
        ({"model": {"lr": pipeline()}}, "The models were LogisticRegression, and are lr."),
        ({"model": pipeline(C=2.0)}, "In the model LogisticRegression: logisticregression__C was 1.0, and is 2.0."),
        ({"model": pipeline().set_output(transform="pandas")}, "The model LogisticRegression has changed."),
        (
            {"space": {"logisticregression__C": [1, 2]}},
            "In the model LogisticRegression: logisticregression__C was 1.0, and is one of 1, 2.",
        ),
    ],
)
def test_what_can_change_a_number_is_named(arguments, told, frame):
    assert told in between(collected(frame), collected(frame, **arguments))


def test_what_cannot_change_a_number_is_not(frame):
    fitted = pipeline(n_jobs=None).fit(frame[["a"]], frame["y"])
    other = collected(frame, model=fitted, n_jobs=3, name="x", tags={"a": "b"}, track="outer", task="classification")
    other.facts["git"] = {"commit": "0" * 40, "dirty": True, "remote": ""}
    with config_context(display="text"):
        assert between(collected(frame), other) == []


def test_scorers_settings_and_packages(frame):
    first, second = (collected(frame, scoring=make_scorer(fbeta_score, beta=beta)) for beta in (1, 2))
    assert between(first, second) == ["The scorer fbeta_score has changed."]
    with config_context(transform_output="pandas"):
        second = collected(frame)
    second.facts["packages"]["numpy"] = "1.0"
    assert between(collected(frame), second) == [
        "scikit-learn's setting transform_output was default, and is pandas.",
        f"The package numpy was {np.__version__}, and is 1.0.",
    ]


def test_requirements_pin_what_was_used_and_never_the_bare_name_of_cvtrack(frame):
    files = collected(frame, model=XGBClassifier()).files
    (provider,) = metadata.packages_distributions()["xgboost"]
    for name in ("scikit-learn", "optuna", provider):
        assert f"{name}=={metadata.version(name)}" in files["requirements.txt"].splitlines()
    assert f"mlflow=={metadata.version('mlflow')}" in files["constraints.txt"].splitlines()
    assert "cvtrack==" not in "".join(files.values())


def test_runs_are_comparable_if_only_their_features_and_models_differ(frame):
    def key(**arguments):
        return collected(frame, **arguments).tags["cvtrack.comparable"]

    assert key() == key(X=frame[["b"]], model=pipeline(C=3), inner=2, y=frame["y"].astype(bool))
    others = [key(seed=1), key(y=1 - frame["y"]), key(sample_weight=np.arange(60)), key(positive=0)]
    assert len({key(), *others}) == 5


CELL = """
from sklearn.linear_model import LogisticRegression
SCALE = 2
def helper(x):
    return x * SCALE
class Mine(LogisticRegression):
    def fit(self, X, y):
        return super().fit(helper(X), y)
"""


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("SCALE = 2", "SCALE = 3", "value of SCALE"),
        ("x * SCALE", "x / SCALE", "code of helper"),
        ("helper(X), y", "helper(X), 1 - y", "code of Mine"),
        ("SCALE = 2", "SCALE = 2\n\n# a comment\nRESUME = 'abc'", None),
    ],
)
def test_code_in_a_notebook_counts_by_what_it_does(old, new, changed, frame, notebook):
    first = collected(frame, model=notebook(CELL).Mine())
    found = between(first, collected(frame, model=notebook(CELL.replace(old, new)).Mine()))
    assert (f"The {changed} has changed." in found) if changed else not found


SCRIPT = """
import json, sys
import numpy as np
from sklearn.linear_model import LogisticRegression
from cvtrack.evaluation.prepare import prepare
from cvtrack.tracking.provenance.collect import collect_provenance
WORDS = {"one", "two", "three", "four", "five"}
class Mine(LogisticRegression):
    def fit(self, X, y):
        return super().fit(X * len(WORDS) * ("a" in {"a", "b", "c", "d"}), y)
model = lambda trial: Mine(random_state=np.random.RandomState(1), C=trial.suggest_float("C", 1, 2))
evaluation = prepare(model, np.arange(120.0).reshape(60, 2), np.arange(60) % 2, trials=1)
print(json.dumps(collect_provenance(evaluation).facts))
"""


def test_facts_are_the_same_in_another_process(notebook, capsys, tmp_path):
    notebook(SCRIPT)
    here = json.loads(capsys.readouterr().out)
    (tmp_path / "script.py").write_text(f"# moved down\n\n{SCRIPT}")
    assert describe_changes(here, json.loads(python(tmp_path / "script.py").stdout)) == []


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A repository with a model in one module, which imports another only when it fits."""
    (tmp_path / "scaling.py").write_text("SCALE = 2\n")
    (tmp_path / "my_models.py").write_text(
        "from sklearn.linear_model import LogisticRegression\n"
        "class Mine(LogisticRegression):\n"
        "    def fit(self, X, y):\n"
        "        from scaling import SCALE\n"
        "        return super().fit(X * SCALE, y)\n"
        "def main():\n"
        "    cvtrack.run(Mine(), X, y)\n"
    )
    who = ["-c", "user.name=x", "-c", "user.email=x@example.invalid", "-c", "commit.gpgsign=false"]
    remote = ["remote", "add", "origin", "https://me:hunter2@example.invalid/a.git"]
    for command in (["init"], ["add", "."], [*who, "commit", "-m", "x"], remote):
        subprocess.run(["git", *command], cwd=tmp_path, check=True, capture_output=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delattr(sys.modules["__main__"], "__file__", raising=False)
    yield import_module("my_models").Mine()
    del sys.modules["my_models"]


def test_an_uncommitted_edit_does_not_look_like_the_commit(project, frame, tmp_path):
    (tmp_path / "mlflow.db").touch()
    clean = collected(frame, model=project)
    assert clean.tags["cvtrack.git_dirty"] == "false"
    assert clean.facts["git"]["remote"] == "https://example.invalid/a.git"
    assert "the source code of my_models, scaling," in clean.notes[1]

    (tmp_path / "scaling.py").write_text("SCALE = 3\n")
    edited = collected(frame, model=project)
    assert edited.tags["cvtrack.git_commit"] == clean.tags["cvtrack.git_commit"]
    assert edited.tags["cvtrack.git_dirty"] == "true"
    assert "uncommitted" in edited.notes[-1]
    assert between(clean, edited) == ["The module scaling has changed."]


def test_a_used_module_that_was_never_added_makes_the_tree_dirty(project, frame, tmp_path):
    (tmp_path / "scaling").mkdir()
    (tmp_path / "scaling" / "__init__.py").write_text("SCALE = 2\n")
    assert collected(frame, model=project).tags["cvtrack.git_dirty"] == "true"


def test_adding_resume_to_a_module_changes_nothing(project, frame, tmp_path):
    first, file = collected(frame, model=project), tmp_path / "my_models.py"
    file.write_text(file.read_text().replace("Mine(), X, y)", "Mine(), X, y, resume='abc', n_jobs=1)  # again"))
    assert between(first, collected(frame, model=project)) == []


@pytest.mark.parametrize(
    ("imports", "call"),
    [
        ("from cvtrack import run", "run(1{})"),
        ("from cvtrack import run as evaluate", "evaluate(1{})"),
        ("import cvtrack as ct", "ct.run(1{})"),
        ("from cvtrack import *", "run(1{})"),
        ("import cvtrack", "cvtrack.reproduce(1{})"),
        ("import cvtrack, functools", "functools.partial(cvtrack.run{})"),
        ("from helpers import evaluate", "evaluate(1{})"),
    ],
)
def test_adding_resume_changes_nothing_however_run_was_imported(imports, call):
    def hashes(more):
        return set(_parse(f"{imports}\n{call.format(more)}".encode(), "")[0].split())

    assert hashes("") & hashes(f", resume='{'a' * 32}'")
    assert "helpers" in imports or hashes("") & hashes(", resume=earlier, n_jobs=2")
    assert not hashes("") & hashes(", seed=1")
