import json
import os
import re
import shutil
import sys
from importlib import metadata
from pathlib import Path

import jsonschema
import pandas as pd
import pytest
import yaml

from cvtrack.config.yaml.document import read_yaml
from cvtrack.exceptions import CvtrackError
from cvtrack.tracking.provenance.requirement import cvtrack_requirement
from tests.support.running import EXAMPLES, ROOT, cli, python

FILES = ["MLproject", "python_env.yaml", "experiment.yaml", "experiment.schema.json"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLES / "data" / "penguins.csv", tmp_path)


def test_mlflow_run_works_at_once(store):
    assert cli("init", "--folder", "my project").returncode == 0
    options = "--env-manager", "local", "-P", "trials=1", "-P", "n_jobs=0", "-P", "models=linear", "-P", "track=outer"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = python("-m", "mlflow", "run", "my project", *options, env=os.environ | {"PATH": path})
    assert done.returncode == 0, done.stderr
    [run] = store.search_runs([store.experiment_id], "tags.`cvtrack.level` = 'evaluation'")
    assert (run.info.status, run.data.tags["mlflow.source.type"]) == ("FINISHED", "PROJECT")
    assert run.data.metrics["nested_accuracy"] > 0.8


@pytest.mark.parametrize("target", ["species", "bill_depth_mm"])
def test_the_file_means_what_the_options_meant_and_fits_its_schema(target):
    options = "--target", target, "--drop", "island,sex", "--read", "drop_incomplete=true", "--read", "missing=-9"
    assert json.loads(cli("init", "penguins.csv", *options, "--json").stdout)["files"] == FILES
    assert cli("plan", "experiment.yaml").stdout == cli("plan", "penguins.csv", *options).stdout != ""
    assert read_yaml(Path("experiment.yaml")).values["data"] == "penguins.csv"


def test_the_commented_examples_work_and_fit_the_schema():
    cli("init", "penguins.csv", "--target", "species")
    file = Path("experiment.yaml")
    file.write_text(re.sub(r"(?m)^(  )# |^# (?=holdout|task)", r"\1", file.read_text()))
    assert "Model neighbours" in cli("plan", file).stdout
    file.write_text(re.sub(r"(?m)^# (?=(groups|time|drop|read):)", "", file.read_text()))
    values = read_yaml(file).values
    assert {"groups", "time", "drop", "read", "holdout"} <= set(values)
    jsonschema.validate(values, json.loads(Path("experiment.schema.json").read_text()))


@pytest.mark.parametrize("name", ["null", "1e3", "a: b # c", "{{ 7 }}", "größe 📏", "[it's]", "*x"])
def test_names_stay_text(name):
    pd.DataFrame({"x": range(30), name: ["no", "yes"] * 15}).to_csv("# a, b.csv", index=False)
    assert cli("init", "# a, b.csv", "--target", name, "--folder", "{a: b}").returncode == 0
    assert json.loads(cli("plan", "{a: b}/experiment.yaml", "--json").stdout)["target"] == name
    assert yaml.safe_load(Path("{a: b}/MLproject").read_text())["name"] == "{a: b}"


def test_the_environment_pins_cvtrack_and_the_libraries_in_use():
    cli("init")
    requirement, *pins = yaml.safe_load(Path("python_env.yaml").read_text())["dependencies"]
    assert requirement == cvtrack_requirement()
    assert f"scikit-learn=={metadata.version('scikit-learn')}" in pins
    assert all("==" in pin and not pin.startswith(("cvtrack", "pytest")) for pin in pins)


def test_an_unknown_source_is_said_and_not_guessed(monkeypatch):
    def unknown():
        raise CvtrackError("No source.")

    monkeypatch.setattr("cvtrack.api.init.project.cvtrack_requirement", unknown)
    done = cli("init")
    assert "No source." in done.stderr
    assert "--env-manager local" in done.stdout
    assert "cvtrack" not in str(yaml.safe_load(Path("python_env.yaml").read_text()))


@pytest.mark.parametrize("name", [*FILES, "example.csv"])
def test_one_existing_file_stops_all_writing(name):
    Path(name).write_text("mine")
    done = cli("init")
    assert done.returncode == 2
    assert name in done.stderr
    assert (sorted(os.listdir()), Path(name).read_text()) == (sorted([name, "penguins.csv"]), "mine")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["penguins.csv"], "--target"),
        (["--target", "species"], "needs a table"),
        (["penguins.csv", "--target", "specis", "--folder", "new"], "Did you mean"),
        (["absent.csv", "--target", "species"], "absent.csv"),
        (["--folder", "penguins.csv"], "Cannot write"),
    ],
)
def test_bad_input_writes_nothing(arguments, cause):
    done = cli("init", *arguments)
    assert (done.returncode, os.listdir()) == (2, ["penguins.csv"])
    assert cause in done.stderr


def test_findings_are_shown():
    assert "[identifier_column]" in cli("init", EXAMPLES / "data" / "liver_visits.csv", "--target", "died").stdout


def test_the_own_code_in_the_docs_runs(store, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    page = (ROOT / "docs" / "starting.md").read_text()
    for language, name in (("python", "my_code.py"), ("yaml", "experiment.yaml")):
        Path(name).write_text(re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)[-1])
    done = cli("run", "experiment.yaml", "--trials", 2, "--outer", 2, "--n-jobs", 0, "--track", "outer", "--json")
    sys.modules.pop("my_code", None)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["metric"], {item["model"] for item in result["folds"]}) == ("grams_off", {"shrunk", "trees"})
    assert 0 < result["score"] < 500
