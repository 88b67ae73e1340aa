"""The project as `mlflow run` starts it. The managers that build environments are tried by `benchmarks.launchers`."""

import os
import shutil
import sys
import tomllib
from pathlib import Path

from mlflow import MlflowClient
from packaging.requirements import Requirement

from tests.support.running import EXAMPLES, ROOT, python


def test_from_another_folder_with_a_file_and_a_store_of_that_folder(tmp_path):
    shutil.copy(EXAMPLES / "data" / "penguins.csv", tmp_path)
    (tmp_path / "my file.yaml").write_text(
        "data: penguins.csv\ntarget: species\nexperiment: other\nseed: 1\nouter: 2\ninner: 2\nmodels: [linear]"
    )
    env = {"MLFLOW_TRACKING_URI": "sqlite:///here.db", "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    settings = ["-P", "config=my file.yaml", "-P", "seed=5", "-P", "trials=2", "-P", "n_jobs=0"]
    done = python("-m", "mlflow", "run", ROOT, "--env-manager", "local", *settings, cwd=tmp_path, env=os.environ | env)
    assert done.returncode == 0, done.stderr
    assert "in experiment 'Default' (that of the run it was started in, not 'other')" in done.stderr

    client = MlflowClient(f"sqlite:///{tmp_path}/here.db")
    assert [experiment.name for experiment in client.search_experiments()] == ["Default"]
    runs = client.search_runs(["0"])
    [top] = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    assert (top.data.tags["mlflow.source.type"], top.data.tags["cvtrack.level"]) == ("PROJECT", "evaluation")
    assert (top.data.params["seed"], top.data.params["trials"]) == ("5", "2")
    assert top.data.metrics["nested_accuracy"] > 0.9
    assert len(runs) == 1 + 3 + 6
    assert not (ROOT / "here.db").exists()


def test_the_projects_environment_pins_every_dependency_and_never_cvtrack():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    wanted = list(map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]))
    assert set(pins) == {item.name for item in wanted}
    assert all(pins[item.name] in item.specifier for item in wanted)
