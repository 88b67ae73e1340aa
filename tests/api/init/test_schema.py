import re

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from cvtrack.api.init.json_schema import experiment_schema
from cvtrack.config.options import ExperimentFile
from cvtrack.config.yaml.document import read_yaml
from tests.support.running import EXAMPLES, ROOT

SCHEMA = experiment_schema(["age", "died"])


def errors(line):
    values = {"data": "a.csv", "target": "died"} | YAML(typ="safe").load(line)
    return list(Draft7Validator(SCHEMA).iter_errors(values))


def test_it_is_a_schema_that_describes_every_key_and_offers_the_columns():
    Draft7Validator.check_schema(SCHEMA)
    assert set(SCHEMA["properties"]) == set(ExperimentFile.model_fields)
    assert all(value["description"] for value in SCHEMA["properties"].values())
    assert SCHEMA["$defs"]["column"]["examples"] == ["age", "died"]


@pytest.mark.parametrize("path", sorted(EXAMPLES.rglob("*.yaml")), ids=lambda path: path.name)
def test_every_example_fits(path):
    Draft7Validator(SCHEMA).validate(read_yaml(path).values)


def test_every_whole_file_in_the_docs_fits():
    pages = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    files = re.findall(r"```yaml\n(data:.*?)```", pages, re.DOTALL)
    assert files
    assert [error.message for file in files for error in errors(file)] == []


@pytest.mark.parametrize(
    "line",
    [
        "data: {function: mine.load}",
        "drop: age",
        "scoring: [neg_log_loss, log_loss, {function: mine.scorer}]",
        "scoring: {cost: {function: mine.scorer}}",
        "outer: loo",
        "outer: {folds: 5, gap: 14 days, window: 500}",
        "inner: {class: sklearn.model_selection.KFold, params: {n_splits: 3}}",
        "sampler: {class: optuna.samplers.QMCSampler}",
        "read: {sheet: 2, missing: [-999, refused], date_format: '%d/%m/%Y', types: {zip: category}}",
        "tags: {version: 3, draft: true}",
        "models: [linear, forest]",
        "models: {linear: , deep: {builtin: forest, params: {max_depth: 30}}, own: {function: mine.build}}",
        "models: {mlp: {params: {hidden_layer_sizes: [8, 8], alpha: {choices: [0, 1]}}}}",
        "models: {m: {class: a.B, params: {class_weight: {0: 1, 1: 5}, x: {value: {low: 1}}, y: {tuple: [1, 2]}}}}",
        "models: {m: {steps: [{name: s, choices: [passthrough, {class: a.B}]}, {class: a.C, params: {k: null}}]}}",
        "models: {m: {estimator: {class: a.B, params: {e: {class: a.C, params: {k: {low: 1, high: 9, step: 2}}}}}}}",
    ],
)
def test_what_the_file_takes_is_accepted(line):
    assert errors(line) == []


@pytest.mark.parametrize(
    "line",
    [
        "trails: 5",
        "trials: many",
        "scoring: [roc_auk]",
        "outer: 1",
        "outer: {fold: 5}",
        "sampler: tpee",
        "read: {seperator: ';'}",
        "read: {types: {zip: categorical}}",
        "models: {forrest: {}}",
        "models: {m: {class: SVC}}",
        "models: {m: {class: a.B, function: a.b}}",
        "models: {m: {class: a.B, parms: {}}}",
        "models: {m: {steps: [{params: {}}]}}",
        "models: {svm: {params: {C: {low: 1}}}}",
        "models: {svm: {params: {C: {low: 1, high: 9, logs: true}}}}",
        "models: {svm: {params: {kernel: {choices: {rbf: {gamma: {low: a, high: 1}}}}}}}",
    ],
)
def test_mistakes_are_marked(line):
    assert errors(line) != []
