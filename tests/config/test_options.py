"""An option is declared once. Its argument, flag, schema entry and MLflow param follow from that."""

import inspect

import pytest

import cvtrack
from cvtrack.api.init.json_schema import experiment_schema
from cvtrack.config.options import ExperimentFile, Options, Procedure
from tests.support.models import C_GRID, labelled, logistic
from tests.support.running import cli

ARGUMENTS = inspect.signature(cvtrack.run).parameters


@pytest.mark.parametrize("name", Options.model_fields)
def test_run_takes_it_with_the_same_default(name):
    field = Options.model_fields[name]
    assert ARGUMENTS[name].default == (None if field.default_factory else field.default)


def test_run_passes_every_argument_on(monkeypatch):
    passed = {}
    monkeypatch.setattr("cvtrack.evaluation.prepare.prepare", lambda *_, **given: passed.update(given))
    monkeypatch.setattr("cvtrack.api.session.run_tracked", lambda _, resume: passed.update(resume=resume))
    given = {name: f"the {name}" for name, argument in ARGUMENTS.items() if argument.kind is argument.KEYWORD_ONLY}
    cvtrack.run(None, None, None, **given)
    assert passed == given


@pytest.mark.parametrize("name", sorted(ExperimentFile.model_fields.keys() - {"data"}))
def test_it_has_a_flag_and_a_schema_entry_with_its_description(name):
    description = ExperimentFile.model_fields[name].description
    help_text = "".join(cli("run", "--help").stdout.split())
    assert f"--{name.replace('_', '-')}" in help_text
    assert "".join(description.split()) in help_text
    assert experiment_schema()["properties"][name]["description"] == description


def test_each_option_that_changes_results_is_a_param(store):
    result = cvtrack.run(logistic(), *labelled(), space=C_GRID, trials=2, fit_timeout=99, n_jobs=0, track="outer")
    assert store.get_run(result.run_id).data.params.keys() >= Procedure.model_fields.keys()


@pytest.mark.parametrize(
    ("typed", "settings"),
    [
        ("--interval corrected_t --threads 2 --quiet", {"interval": "corrected_t", "threads": 2, "verbose": False}),
        ("--n_jobs 1 --prune false --log_model true", {"n_jobs": 1, "prune": False, "log_model": True}),
        ("--drop a,b --drop c --holdout 0.2 --outer loo", {"drop": ["a", "b", "c"], "holdout": 0.2, "outer": "loo"}),
        (
            "--tag a=1 --tags b=2 --analysis importance=3",
            {"tags": {"a": "1", "b": "2"}, "analyses": {"importance": "3"}},
        ),
    ],
)
def test_flags_become_settings(typed, settings, monkeypatch):
    seen = []
    monkeypatch.setattr("cvtrack.api.from_source.plan_source", seen.append)
    assert cli("plan", "t.csv", "--target", "y", *typed.split()).returncode == 0
    assert seen[0].settings == {"data": "t.csv", "target": "y"} | settings
