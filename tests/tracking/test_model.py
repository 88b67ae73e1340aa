import importlib
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from uuid import uuid4

import mlflow
import numpy as np
import pandas as pd
import pytest
import skops.io
from mlflow.exceptions import MlflowException
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from cvtrack.config.builtin_models import BUILTIN_MODELS, builtin_model
from cvtrack.data.dataset import make_dataset
from cvtrack.data.tasks.registry import make_task
from cvtrack.exceptions import InputError
from cvtrack.tracking.model.logged_model import load_model, log_model, register_model

Y = pd.Series(["no", "yes", "no"] * 20, name="churned")
TARGET = make_task(Y, "classification")
NUMBERS = np.random.default_rng(0).normal(size=(60, 3))
TEXTS = [f"{'fine' if label == 'no' else 'awful'} visit number{n}" for n, label in enumerate(Y)]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    return mlflow.MlflowClient(f"sqlite:///{tmp_path_factory.mktemp('store')}/mlflow.db")


@pytest.fixture
def run(client, tmp_path):
    return client.create_run(client.create_experiment(uuid4().hex, str(tmp_path / "artifacts"))).info


def log(client, run, estimator, X, register=None, target=TARGET):
    arguments = {"params": {"C": "1"}, "metrics": {"nested_roc_auc": 0.75}}
    uri = log_model(client, run.run_id, run.experiment_id, estimator, X, target, **arguments)
    if register:
        register_model(client, register, run.run_id, uri)
    return uri


def folder(client, uri):
    return Path(client.get_logged_model(uri.removeprefix("models:/")).artifact_location)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", BUILTIN_MODELS)
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_every_built_in_model_loads_without_trust(client, run, name, task):
    X = pd.DataFrame({"x": NUMBERS[:, 0], "shop": ["a", "b"] * 30})
    if name == "linear":
        X = X.assign(note=TEXTS, day=pd.date_range("2024-01-01", periods=60, tz="Europe/Paris"))
    y = Y if task == "classification" else pd.Series(NUMBERS[:, 1])
    target = make_task(y, task)
    model = builtin_model(name, make_dataset(X, y, task))[0].fit(X, y)
    uri = log(client, run, model, X, target=target)
    np.testing.assert_array_equal(load_model(client, uri).predict(X), model.predict(X))
    if name in ("lightgbm", "xgboost"):
        assert name in (folder(client, uri) / "requirements.txt").read_text()


@pytest.mark.parametrize(
    ("X", "steps"),
    [
        (NUMBERS, []),
        (NUMBERS.astype("float32"), []),
        (NUMBERS.round().astype(int), []),
        (NUMBERS.tolist(), []),
        (pd.DataFrame(NUMBERS), []),
        (sparse.csr_matrix(NUMBERS), []),
        (TEXTS, [TfidfVectorizer()]),
        (pd.Series(TEXTS, name="note"), [TfidfVectorizer()]),
        (np.array(TEXTS), [TfidfVectorizer()]),
        (np.array(TEXTS, dtype=object), [TfidfVectorizer()]),
        ([{"x": row[0]} for row in NUMBERS], [DictVectorizer()]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_any_form_of_input_gives_the_estimators_answers(client, run, X, steps):
    model = make_pipeline(*steps, LogisticRegression()).fit(X, Y)
    uri = log(client, run, model, X)
    served = mlflow.pyfunc.load_model(str(folder(client, uri)))
    np.testing.assert_array_equal(served.predict(X), model.predict(X))
    np.testing.assert_allclose(served.predict(X, params={"method": "predict_proba"}), model.predict_proba(X))
    for loaded in (mlflow.sklearn.load_model(str(folder(client, uri))), load_model(client, uri)):
        np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_the_model_is_linked_and_pinned_in_silence_and_without_its_rows(client, run, capfd):
    X = pd.DataFrame({"x": NUMBERS[:, 0], "name": [f"private{n}" for n in range(60)]})
    model = builtin_model("linear", make_dataset(X[["x"]], Y, "classification"))[0].fit(X, Y)
    client.log_metric(run.run_id, "nested_roc_auc", 0.75)
    before = (mlflow.get_tracking_uri(), mlflow.active_run(), mlflow.get_active_model_id())
    capfd.readouterr()
    with ThreadPoolExecutor() as thread:
        uri = thread.submit(log, client, run, model, X, "silent").result()

    assert capfd.readouterr() == ("", "")
    assert (mlflow.get_tracking_uri(), mlflow.active_run(), mlflow.get_active_model_id()) == before
    logged = client.get_logged_model(uri.removeprefix("models:/"))
    assert (logged.source_run_id, logged.params, logged.status) == (run.run_id, {"C": "1"}, "READY")
    assert [(metric.key, metric.value) for metric in logged.metrics] == [("nested_roc_auc", 0.75)]
    assert len(client.get_metric_history(run.run_id, "nested_roc_auc")) == 1
    home = folder(client, uri)
    assert mlflow.models.Model.load(home).signature.inputs.input_names() == ["x", "name"]
    needed = ["mlflow", "numpy", "pandas", "scikit-learn", "scipy", "skops"]
    assert set((home / "requirements.txt").read_text().split()) >= {f"{name}=={version(name)}" for name in needed}
    assert "cvtrack" not in (home / "requirements.txt").read_text()
    assert not any(b"private" in file.read_bytes() for file in home.rglob("*") if file.is_file())


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize(
    "call",
    [
        "create_logged_model",
        "log_model_artifacts",
        "log_outputs",
        "log_batch",
        "finalize_logged_model",
        "create_registered_model",
        "create_model_version",
    ],
)
def test_logging_again_after_a_failure_leaves_one_of_everything(client, run, monkeypatch, call, committed):
    model, name, real = LogisticRegression().fit(NUMBERS, Y), uuid4().hex, getattr(client, call)

    def fail(*arguments, **keywords):
        if committed:
            real(*arguments, **keywords)
        raise MlflowException("lost")

    with monkeypatch.context() as patch:
        patch.setattr(client, call, fail)
        with pytest.raises(MlflowException, match="lost"):
            log(client, run, model, NUMBERS, name)
    uri = log(client, run, model, NUMBERS, name)

    assert log(client, run, model, NUMBERS, name) == uri
    (logged,) = client.search_logged_models([run.experiment_id])
    assert (logged.status, len(logged.metrics)) == ("READY", 1)
    assert [output.model_id for output in client.get_run(run.run_id).outputs.model_outputs] == [logged.model_id]
    assert len(client.get_metric_history(run.run_id, "nested_roc_auc")) == 1
    assert [found.source for found in client.search_model_versions(f"name = '{name}'")] == [logged.artifact_location]


def test_the_users_own_code_travels_with_the_model_and_needs_trust(client, run, tmp_path, monkeypatch):
    (tmp_path / "own_constants.py").write_text("def factor():\n    return 3\n")
    source = """
        import own_constants
        from sklearn.linear_model import LogisticRegression

        class Tripled(LogisticRegression):
            def decision_function(self, X):
                return own_constants.factor() * super().decision_function(X)
    """
    (tmp_path / "own_models.py").write_text(textwrap.dedent(source))
    monkeypatch.syspath_prepend(tmp_path)
    own = importlib.import_module("own_models")
    model = make_pipeline(FunctionTransformer(lambda X: X + 1), own.Tripled()).fit(NUMBERS, Y)
    uri = log(client, run, model, NUMBERS)

    with pytest.raises(InputError, match=r"is a pickle.*--trust"):
        load_model(client, uri)
    np.testing.assert_array_equal(load_model(client, uri, trust=True).predict(NUMBERS), model.predict(NUMBERS))
    script = "import pickle, sys, numpy; print(pickle.load(open(sys.argv[1], 'rb')).decision_function(numpy.eye(3))[0])"
    command = [sys.executable, "-I", "-c", script, folder(client, uri) / "model.pkl"]
    assert float(subprocess.check_output(command)) == pytest.approx(model.decision_function(np.eye(3))[0])


def test_unknown_types_are_listed_whatever_the_model_says_of_itself(client, run):
    uri = log(client, run, LogisticRegression().fit(NUMBERS, Y), NUMBERS)
    home = folder(client, uri)
    skops.io.dump(FunctionTransformer(np.load), home / "model.skops")
    description = mlflow.models.Model.load(home)
    description.flavors["sklearn"]["skops_trusted_types"] = ["numpy.load"]
    description.save(home / "MLmodel")

    with pytest.raises(InputError, match=r"numpy\.load.*--trust"):
        load_model(client, uri)
    assert load_model(client, uri, trust=True).func is np.load
