"""Markers are planted in models and data, and then looked for in every byte of the store, unpacked."""

import base64
import io
import json
import os
import re
import warnings
import zlib
from contextlib import suppress
from dataclasses import dataclass
from zipfile import ZipFile

import mlflow
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import cvtrack
from cvtrack.common.text import redact
from cvtrack.config.builtin_models import BUILTIN_MODELS
from cvtrack.evaluation.prepare import prepare
from cvtrack.tracking.provenance.gate import Gate
from cvtrack.tracking.provenance.private_content import secrets_within
from tests.support.models import Moody, labelled
from tests.support.running import cli

SMALL = {"outer": 2, "inner": 2, "sampler": "grid", "n_jobs": 0, "track": "trials"}


def unpacked(file):
    content = file.read_bytes()
    yield content
    if file.suffix == ".parquet":
        yield pd.read_parquet(file).to_csv().encode()
    if content.startswith(b"PK"):
        archive = ZipFile(io.BytesIO(content))
        yield from map(archive.read, archive.namelist())
    for text in re.findall(rb"pickle: (\S+)", content):
        with suppress(ValueError, zlib.error):
            yield zlib.decompress(base64.b64decode(text))


@pytest.fixture
def leaked(store, sqlite_uri, tmp_path):
    """Returns those of the markers that are anywhere in the store."""

    def search(*markers):
        database = tmp_path / sqlite_uri.removeprefix("sqlite:///")
        files = [database, *(file for file in (tmp_path / "artifacts").rglob("*") if file.is_file())]
        stored = b"".join(part for file in files for part in unpacked(file)).lower()
        spellings = ("utf-8", "utf-32-le")
        return [marker for marker in markers if any(marker.lower().encode(name) in stored for name in spellings)]

    return search


class Remote(TransformerMixin, BaseEstimator):
    def __init__(self, api_key=None, size=1, table=None):
        self.api_key, self.size, self.table = api_key, size, table

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X


def embedding(step=None):
    return Pipeline([("embed", step or Remote()), ("model", LogisticRegression())])


TABLES = [{"size": 1}, {"api_key": "sk-1"}]


def define_by_run(trial):
    return embedding(Remote(table=trial.suggest_categorical("table", TABLES)))


@pytest.mark.filterwarnings("ignore:Choices for a categorical")
@pytest.mark.parametrize(
    ("model", "space"),
    [
        (embedding(), {"embed": [Remote(api_key="sk-1", size=1), Remote(api_key="sk-1", size=2)]}),
        (embedding(), {"embed__api_key": ["sk-1", "sk-1-other"]}),
        (embedding(), {"embed__table": [{"token": "sk-1"}, None]}),
        (embedding(), {"embed__table": ["postgresql://me:sk-1@db/x", "https://host/x?sig=sk-1"]}),
        (embedding(), {"embed": [Remote(api_key="sk-1" * 400), Remote()]}),
        (define_by_run, None),
    ],
)
def test_a_secret_in_the_space_reaches_nothing(leaked, model, space):
    result = cvtrack.run(model, *labelled(), space=space, **SMALL)
    assert not leaked("sk-1")
    loaded = cvtrack.load(result.run_id)
    assert len(loaded.study().trials) == len(result.study().trials)
    assert cvtrack.reproduce(result.run_id, *labelled(), model=model, space=space, n_jobs=0).verdict == "identical"
    assert not leaked("sk-1")


def test_the_rest_of_a_choice_is_still_shown(store):
    space = {"embed": [Remote(api_key="sk-1", size=2)]}
    result = cvtrack.run(embedding(), *labelled(), space=space, **SMALL)
    assert result.best_params["embed"].api_key == "sk-1"
    assert cvtrack.load(result.run_id).best_params == {"embed": "Remote(api_key='<hidden>', size=2)"}


@dataclass
class ByList:
    names: list
    password: str

    def split(self, X, y, groups):
        return KFold(2).split(X)


def test_rows_in_a_choice_or_a_splitter_reach_nothing(leaked):
    X, y = labelled()
    names = [f"Quimby{row}" for row in range(len(X))]
    space = {"embed__table": [None, pd.DataFrame({"name": names})]}
    splitter = ByList(names, "pw-77")
    cvtrack.run(embedding(), X, y, space=space, log_model=False, **SMALL | {"outer": splitter, "inner": splitter})
    assert not leaked("Quimby", "pw-77")


class Chatty(Moody):
    def __init__(self, mood="calm", api_key="plumcrazy"):
        self.mood, self.api_key, self.shift = mood, api_key, 0

    def fit(self, X, y):
        row = X.iloc[0]
        text = f"the service refused {row['name'].upper()} ({X.index[0]}), {row['income']:,.1f}, with {self.api_key}"
        text += f" and {os.environ['SERVICE_TOKEN']} at https://me:hunter@host/x password=opensesame {row.to_dict()}"
        warnings.warn(text, stacklevel=1)
        if self.mood == "raise" or (self.mood == "small" and len(X) < 40):
            raise ValueError(text)
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[(X["x"] > 0).astype(int)]


def test_errors_and_warnings_are_whole_here_and_clean_there(leaked, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "zebrafinch")
    X, y = labelled(200)
    X = pd.DataFrame({"x": X[:, 0], "name": "Quimby Zoltán 张三", "income": 987654.25}, index=["Wexford"] * len(X))
    analyses = {"learning_curve": 4}
    result = cvtrack.run(
        Chatty(), X, y, space={"mood": ["small", "raise"]}, log_model=False, analyses=analyses, **SMALL
    )
    assert "QUIMBY" in str(result)
    markers = (
        "Quimby",
        "Zolt",
        "张三",
        "Wexford",
        "987,654",
        "987654",
        "plumcrazy",
        "zebrafinch",
        "hunter",
        "opensesame",
    )
    assert not leaked(*markers)
    assert "ValueError: the " in cvtrack.load(result.run_id).trials["error"].max()
    assert " refused <hidden>" in cvtrack.load(result.run_id).trials["error"].max()


@settings(max_examples=60)
@given(st.text(st.characters(categories=["L", "N"]), min_size=5), st.sampled_from(["{}", "{!r}", "x_{}.", "[{:.4}"]))
def test_no_cell_passes_in_a_message(cell, template):
    X, y = labelled(20)
    gate = Gate(prepare(Moody(), pd.DataFrame({"a": X[:, 0], "b": cell}), y, outer=2))
    assert cell[:4] not in gate.message("E: " + template.format(cell)).replace("<hidden>", "")


class Connects(Moody):
    def fit(self, X, y):
        self.client_ = {"header": f"Bearer {os.environ['SERVICE_TOKEN']}"}
        return super().fit(X, y)


MODULE_API_KEY = "".join(["module", "-level-key"])


class UsesGlobal(Moody):
    def fit(self, X, y):
        return super().fit(X, y) if MODULE_API_KEY else None


@pytest.mark.parametrize("model", [Connects(), UsesGlobal()])
def test_a_secret_that_only_the_stored_model_would_hold(leaked, monkeypatch, capsys, model):
    monkeypatch.setenv("SERVICE_TOKEN", "zebrafinch")
    assert not cvtrack.run(model, *labelled(), **SMALL).model_uri
    assert "Set `log_model` to true" in capsys.readouterr().err
    assert not leaked("zebrafinch", MODULE_API_KEY)


@pytest.mark.parametrize(
    ("source", "secrets"),
    [
        ("connect(host, password='pw1', user=name.lower())", {"pw1"}),
        ("{'api_key': 'k1', 'size': f(2, 3)}", {"k1"}),
        ("{'token': 'k1'}", {"k1"}),
        ("os.getenv('API_KEY', 'k1')", {"k1"}),
        ("x.secret = 'k1'; d['password'] = 'k2'", {"k1", "k2"}),
        ("connect(user='me', password=os.environ['DB_PASSWORD'])", set()),
        ("{'Authorization': f'Bearer {x.key}'}", set()),
        ("frame['token'].map(len)", set()),
        ("get('https://host/model?version=3')", set()),
        ("read('abfss://container@account.example/x')", set()),
    ],
)
def test_secrets_in_code(source, secrets):
    names = {}
    exec(f"def function(): {source}", names)
    assert secrets_within(names["function"]) == secrets


def test_paths_and_plain_urls_are_no_secrets(store, tmp_path, monkeypatch):
    monkeypatch.setenv("PWD", os.getcwd())
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", os.getcwd())
    tags = {"ticket": "https://tracker.example/browse?id=7", "mail": "https://host/people/a@b.org"}
    model = Pipeline([("model", LogisticRegression())], memory=os.getcwd())
    result = cvtrack.run(model, *labelled(), tags=tags, **SMALL)
    assert cvtrack.load(result.run_id).model.memory == os.getcwd()
    assert store.get_run(result.run_id).data.tags.items() >= tags.items()


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("sqlite:////home/a@b.org/mlflow.db", None),
        ("file:///home/a@b.org/x", None),
        ("https://host:5000/users/a@b.org", None),
        ("https://me:p/w@rd@host/x?token=1", "https://host/x"),
        ("https://token@host/x", "https://host/x"),
    ],
)
def test_redaction_takes_only_logins_and_queries(url, shown):
    assert redact(url) == (shown or url)


def patients(rows=150):
    X, y = labelled(rows)
    ids = [f"Zq{row:04d}X" for row in range(rows)]
    towns = [f"Hamlet{row // 3}" if row < 30 else "Leeds" if y[row] else "York" for row in range(rows)]
    notes = [f"seen by doctor Xylo{row}phone today" for row in range(rows)]
    return pd.DataFrame({"x": X[:, 0], "patient_id": ids, "town": towns, "note": notes, "y": y})


@pytest.mark.parametrize("model", BUILTIN_MODELS)
def test_built_in_models_keep_no_rare_level_or_word(leaked, tmp_path, model):
    table = patients()
    table.to_csv(tmp_path / "t.csv", index=False)
    options = "--models", model, "--trials", 1, "--outer", 2, "--inner", 2, "--n-jobs", 0, "--json"
    done = cli("run", "t.csv", "--target", "y", *options)
    assert not leaked("Zq00", "Hamlet", "Xylo")
    assert leaked("Leeds")
    served = mlflow.pyfunc.load_model(json.loads(done.stdout)["model_uri"])
    strangers = table.assign(patient_id="new", town=table["town"].str.replace("Hamlet", "Village"))
    assert served.predict(table.drop(columns="y")).tolist() == served.predict(strangers.drop(columns="y")).tolist()


def test_a_categorical_column_keeps_its_rare_levels_only_where_the_model_reads_codes(leaked):
    table = patients().astype({"patient_id": "category", "town": "category"})
    X = table[["x", "patient_id", "town"]]
    codes = FunctionTransformer(lambda column: column.cat.codes.to_frame())
    model = make_pipeline(make_column_transformer((codes, "town"), (OneHotEncoder(), [])), LogisticRegression())
    result = cvtrack.run(model, X, table["y"], **SMALL)
    assert leaked("Zq00", "Hamlet") == ["Hamlet"]
    served = mlflow.pyfunc.load_model(result.model_uri)
    request = X.astype({"patient_id": "str", "town": "str"})[25:35]
    proba = served.predict(request, params={"method": "predict_proba"})
    assert proba.to_numpy().tolist() == result.model.predict_proba(X[25:35]).tolist()


@pytest.mark.parametrize(
    "name", ["holdout", "outer", "inner", "trials", "sampler", "scoring", "positive", "tags", "resume"]
)
def test_a_wrong_argument_is_not_printed(name):
    table = patients()
    with pytest.raises(cvtrack.CvtrackError) as caught:
        cvtrack.run(Moody(), *labelled(150), n_jobs=0, tracking_uri="sqlite:///none.db", **{name: (table, table["y"])})
    assert "Zq00" not in str(caught.value)
    assert "patient_id" not in str(caught.value)


@pytest.mark.parametrize("flags", [["--no-log-model"], ["--log_model", "false"]])
def test_log_model_has_a_flag(store, tmp_path, flags):
    patients().to_csv(tmp_path / "t.csv", index=False)
    done = cli("run", "t.csv", "--target", "y", "--models", "linear", "--trials", 1, "--n-jobs", 0, "--json", *flags)
    assert json.loads(done.stdout)["model_uri"] == ""
