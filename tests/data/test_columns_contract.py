"""A column's kind is decided once. The reader, the preprocessing and the served model must agree with it."""

import json
from typing import get_args

import numpy as np
import pandas as pd
import pytest

from cvtrack.config.builtin_models import builtin_model
from cvtrack.config.yaml.source import Source
from cvtrack.data.columns import Kind, describe_column
from cvtrack.data.dataset import make_dataset
from cvtrack.evaluation.from_file import prepare_source
from cvtrack.tracking.model.inputs import describe_model
from cvtrack.tracking.model.pyfunc_loader import ServedModel

RNG = np.random.default_rng(0)
Y = pd.Series(RNG.normal(size=240), name="y")
DAYS = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(400, size=240), "D"))
EXAMPLES = {  # values of each kind, and the part of the preprocessing that takes them
    "number": (pd.Series(RNG.normal(size=240)), "numbers"),
    "boolean": (pd.Series(RNG.random(240) < 0.5), "numbers"),
    "date": (DAYS, "date_0"),
    "duration": (DAYS - DAYS.min(), "durations"),
    "category": (pd.Series(RNG.choice(["north", "south", "New York"], 240)), "categories"),
    "text": (pd.Series([f"note {number} was a long one" for number in range(240)]), "text_0"),
}
KINDS = pytest.mark.parametrize("kind", get_args(Kind))


def linear_model(X):
    return builtin_model("linear", make_dataset(X, Y, "regression"))[0].fit(X, Y)


def prepared(folder, values, **settings):
    pd.DataFrame({"x": values, "y": Y}).to_csv(folder / "t.csv", index=False)
    return prepare_source(Source({"data": "t.csv", "target": "y", "models": "linear"} | settings, folder))


def parts_of(model):
    return [name for name, *_ in model["prepare"].transformers]


@KINDS
@pytest.mark.parametrize("dtype", [None, object])
def test_the_kind_depends_on_neither_missing_values_nor_storage(kind, dtype):
    values = pd.Series(EXAMPLES[kind][0], dtype=dtype)
    assert describe_column(values).kind == describe_column(values.mask(values.index == 3)).kind == kind


@KINDS
def test_the_preprocessing_follows_the_kind(kind):
    values, part = EXAMPLES[kind]
    assert parts_of(linear_model(values.to_frame("x"))) == [part]


@pytest.mark.parametrize("kind", sorted(set(get_args(Kind)) - {"duration"}))  # a CSV file has no durations
def test_the_reader_shows_the_kind_that_the_model_gets(kind, tmp_path):
    values, part = EXAMPLES[kind]
    evaluation, table = prepared(tmp_path, values)
    assert table.summary[0].kind == evaluation.data.columns[0].kind == kind
    assert parts_of(evaluation.models[0].estimator) == [part]


@pytest.mark.parametrize(("found", "declared"), [("text", "category"), ("category", "text")])
def test_a_declared_kind_reaches_the_model(found, declared, tmp_path):
    evaluation, table = prepared(tmp_path, EXAMPLES[found][0], read={"types": {"x": declared}})
    assert table.summary[0].kind == declared
    assert parts_of(evaluation.models[0].estimator) == [EXAMPLES[declared][1]]


@KINDS
def test_a_json_request_is_predicted_as_the_training_rows_were(kind):
    X = EXAMPLES[kind][0].to_frame("x")
    model = linear_model(X)
    _, layout = describe_model(X, make_dataset(X, Y, "regression").task)
    request = pd.DataFrame(json.loads(X.to_json(orient="records", date_format="iso", double_precision=15)))
    np.testing.assert_allclose(ServedModel(model, layout).predict(request), model.predict(X))
