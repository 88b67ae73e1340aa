"""The public API, as an editor and a script see it."""

import doctest
import inspect
import logging
import re
from typing import get_type_hints

import pytest

import cvtrack
from cvtrack import exceptions
from tests.support.models import labelled, logistic
from tests.support.running import EXAMPLES, cli, python

FUNCTIONS = pytest.mark.parametrize(
    "name", [name for name in cvtrack.__all__ if inspect.isfunction(getattr(cvtrack, name))]
)


@FUNCTIONS
def test_every_argument_has_a_type_and_a_description(name):
    function = getattr(cvtrack, name)
    arguments, hints, text = inspect.signature(function).parameters, get_type_hints(function), inspect.getdoc(function)
    assert hints.keys() == {*arguments, "return"}
    assert getattr(cvtrack, hints["return"].__name__) is hints["return"]
    assert re.findall(r"^    \**(\w+): ", text.partition("Returns:")[0], re.MULTILINE) == list(arguments)
    assert set(re.findall(r"^    (\w+): ", text.partition("Raises:")[2], re.MULTILINE)) <= set(cvtrack.__all__)


@FUNCTIONS
def test_the_example_runs(name, store):
    [example] = doctest.DocTestFinder().find(getattr(cvtrack, name), globs={})
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, bool(attempted)) == (0, True)


def test_every_exception_is_exported():
    assert set(exceptions.__all__) < set(cvtrack.__all__)
    assert cli("--version").stdout.strip() == cvtrack.__version__


@pytest.mark.parametrize(("wrong", "remedy"), [("cv", "Use `outer`"), ("trails", "Did you mean 'trials'")])
def test_an_unknown_argument_gets_a_remedy(wrong, remedy):
    with pytest.raises(cvtrack.InputError, match=remedy):
        cvtrack.run(logistic(), *labelled(), **{wrong: 3})


def test_importing_and_asking_for_help_load_no_heavy_library():
    code = """
import sys, cvtrack.cli.app
try:
    cvtrack.cli.app.run_command()
finally:
    print({"mlflow", "numpy", "optuna", "pandas", "sklearn"} & set(sys.modules))
"""
    assert python("-c", code, "run", "--help").stdout.endswith("set()\n")


def test_messages_are_logged_unless_it_is_quiet(store, caplog, capsys):
    cvtrack.run(logistic(), *labelled(), n_jobs=0, track="outer")
    assert ("cvtrack", logging.INFO) in [
        (name, level) for name, level, text in caplog.record_tuples if "Evaluating" in text
    ]
    assert "Evaluating" in capsys.readouterr().err

    caplog.clear()
    result = cvtrack.run(logistic(), *labelled(30), n_jobs=0, track="outer", verbose=False)
    assert result.findings
    assert (caplog.records, tuple(capsys.readouterr())) == ([], ("", ""))


def test_a_quiet_command_still_prints_its_result_and_its_errors(store):
    done = cli("run", EXAMPLES / "penguins.yaml", "--trials", 1, "--track", "outer", "--n-jobs", 0, "--quiet")
    assert (done.stdout.splitlines()[0], done.stderr) == ("species: linear, svm", "")
    assert "Error:" in cli("run", "missing.yaml", "--quiet").stderr
