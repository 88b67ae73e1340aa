"""The logged model, as MLflow's own loaders, command line and server run it."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import mlflow
import numpy as np
import pandas as pd
import psutil
import pytest
import requests
from mlflow.exceptions import MlflowException
from sklearn.ensemble import HistGradientBoostingRegressor

from cvtrack.config.builtin_models import builtin_model
from cvtrack.data.dataset import make_dataset
from cvtrack.data.tasks.registry import make_task
from cvtrack.tracking.model.logged_model import log_model, register_model

PROBABILITIES = {"method": "predict_proba"}


def table(n=120):
    rng = np.random.default_rng(0)
    days = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(9_000, size=n), unit="h"))
    return pd.DataFrame(
        {
            "spend": rng.normal(50, 9, n),
            "visits": rng.integers(9, size=n),
            "shop": rng.choice(["north", "søuth"], n),
            "zip": rng.choice(["007", "7", "010"], n),
            "plan": pd.Categorical(rng.choice(["free", "paid"], n)),
            "grade": pd.Categorical(rng.integers(3, size=n)),
            "member": rng.random(n) > 0.5,
            "joined": days,
            "seen": days.dt.tz_localize("UTC").dt.tz_convert("Europe/Paris"),
            "waited": days - days.min(),
            "note": [" ".join(rng.choice(["late", "kind", "rude", "fast", "dear"], 6)) for _ in range(n)],
        }
    )


def awkward_rows():
    """Unseen categories, a fraction among whole numbers, a row with nothing in it, and the columns backwards."""
    X = table()[:6].astype({"visits": float, "plan": "str", "member": "boolean"})
    X.loc[0, ["shop", "plan", "visits"]] = ["moon", "gift", 2.5]
    return X.mask(pd.Series(X.index == 1), axis=0).iloc[:, ::-1]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    home = tmp_path_factory.mktemp("store")
    client = mlflow.MlflowClient(f"sqlite:///{home}/mlflow.db")
    experiment = client.create_experiment("serving", str(home / "artifacts"))

    def log(model, X, target, register=None):
        run = client.create_run(experiment).info.run_id
        uri = log_model(client, run, experiment, model, X, target, params={}, metrics={})
        if register:
            register_model(client, register, run, uri)
        return mlflow.pyfunc.load_model(client.get_logged_model(uri.removeprefix("models:/")).artifact_location)

    # Every Python that starts with this folder on its path fails to import cvtrack.
    (home / "blocked").mkdir()
    (home / "blocked" / "sitecustomize.py").write_text("import sys\nsys.modules['cvtrack'] = None\n")
    environment = os.environ | {
        "PYTHONPATH": str(home / "blocked"),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "MLFLOW_TRACKING_URI": client.tracking_uri,
    }
    return SimpleNamespace(log=log, process={"env": environment, "cwd": home})


@pytest.fixture(scope="module")
def churn(store):
    X = table()
    y = pd.Series(np.where((X["zip"] == "007") | (X["spend"] > 55), "left", "stayed"), name="churn")
    target = make_task(y, "classification")
    model = builtin_model("linear", make_dataset(X, y, "classification"))[0].fit(X, y)
    return SimpleNamespace(model=model, pyfunc=store.log(model, X, target, "churn"), uri="models:/churn/1")


@pytest.fixture(scope="module")
def server(store, churn):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = ["models", "serve", "-m", churn.uri, "--env-manager", "local", "-h", "127.0.0.1", "-p", str(port)]
    process = psutil.Popen([sys.executable, "-m", "mlflow", *command], **store.process)
    try:
        deadline = time.monotonic() + 180
        while True:
            with suppress(requests.ConnectionError):
                requests.get(f"http://127.0.0.1:{port}/ping", timeout=60).raise_for_status()
                break
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.2)
        yield lambda **request: requests.post(f"http://127.0.0.1:{port}/invocations", timeout=60, **request)
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in [*process.children(recursive=True), process]:
                member.kill()
        process.wait()


def as_json(rows, orient):
    return json.loads(rows.to_json(orient=orient, date_format="iso", double_precision=15))


BATCHES = {"training": table()[:9], "awkward": awkward_rows(), "empty row": awkward_rows()[1:2]}


@pytest.mark.parametrize("batch", BATCHES)
def test_pyfunc_gives_the_estimators_answers(churn, batch):
    rows = BATCHES[batch]
    np.testing.assert_array_equal(churn.pyfunc.predict(rows), churn.model.predict(rows))
    probabilities = churn.pyfunc.predict(rows, params=PROBABILITIES)
    assert list(probabilities) == ["left", "stayed"]
    np.testing.assert_allclose(probabilities, churn.model.predict_proba(rows))


def test_pyfunc_takes_harmless_changes_of_type(churn):
    rows = table()[:9].assign(spend=50.0)
    changed = rows.astype({"spend": int, "visits": "Int8", "shop": "category", "joined": "str", "member": int})
    np.testing.assert_allclose(churn.pyfunc.predict(changed, params=PROBABILITIES), churn.model.predict_proba(rows))


@pytest.mark.parametrize("batch", BATCHES)
def test_the_server_gives_the_estimators_answers_without_cvtrack(server, churn, batch):
    rows = BATCHES[batch]
    for body in (
        {"dataframe_split": as_json(rows, "split")},
        {"dataframe_records": as_json(rows, "records")},
        {"instances": as_json(rows, "records")},
    ):
        answer = server(json=body | {"params": PROBABILITIES})
        assert answer.ok, answer.text
        np.testing.assert_allclose(pd.DataFrame(answer.json()["predictions"]), churn.model.predict_proba(rows))
    answer = server(data=rows.to_csv(index=False).encode(), headers={"Content-Type": "text/csv"})
    assert answer.json() == {"predictions": churn.model.predict(rows).tolist()}


@pytest.mark.parametrize(
    "change", [{"spend": "lots"}, {"joined": "03/04/2025"}, {"member": "perhaps"}, {"zip": 7}, {"waited": 5}]
)
def test_the_server_refuses_a_value_that_it_would_have_to_guess_at(server, change):
    answer = server(json={"dataframe_records": as_json(table()[:1].assign(**change), "records")})
    assert answer.status_code == 400
    assert f"The column '{next(iter(change))}'" in answer.json()["message"]


def test_a_missing_column_or_an_unknown_method_is_named(churn):
    with pytest.raises(MlflowException, match=r"missing inputs \['spend'\]"):
        churn.pyfunc.predict(table()[:1].drop(columns="spend"))
    with pytest.raises(MlflowException, match="no method 'fit'"):
        churn.pyfunc.predict(table()[:1], params={"method": "fit"})


def test_the_command_line_predicts_without_cvtrack(store, churn, tmp_path):
    rows = pd.concat([awkward_rows(), table()], ignore_index=True)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    files = ["-i", tmp_path / "rows.csv", "-t", "csv", "-o", tmp_path / "answers.json"]
    command = [sys.executable, "-m", "mlflow", "models", "predict", "-m", churn.uri, "--env-manager", "local", *files]
    subprocess.run(command, check=True, **store.process)
    assert json.loads((tmp_path / "answers.json").read_text())["predictions"] == churn.model.predict(rows).tolist()


def test_bins_spelt_as_text_are_the_bins_of_training(store):
    X = pd.cut(table()["visits"], [-1, 2, 5, 7]).to_frame()
    y = table()["visits"]
    coded = HistGradientBoostingRegressor(max_iter=10).fit(X, y)
    served = store.log(coded, X, make_task(y, "regression"))
    for rows in (X, X.dropna()):
        np.testing.assert_array_equal(served.predict(rows.astype("str")), coded.predict(rows))
        np.testing.assert_array_equal(served.predict(rows), coded.predict(rows))


def test_a_model_that_reads_the_category_type_gets_it_back(store):
    X = table()[["plan", "grade", "visits"]]
    y = X["grade"].astype(int) + 5.0 * (X["plan"] == "paid")
    model = HistGradientBoostingRegressor(max_iter=10).fit(X, y)
    served = store.log(model, X, make_task(y, "regression"))
    raw = pd.DataFrame({"plan": ["paid", "gift", None], "grade": [2, None, 7], "visits": [1, None, 3]})
    typed = raw.astype({"plan": "category", "grade": "Int64"}).astype({"grade": "category"})
    np.testing.assert_array_equal(served.predict(raw), model.predict(typed))
