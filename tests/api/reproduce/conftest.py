import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient

from tests.support.running import cli

QUICK = {"outer": 3, "inner": 2, "trials": 2, "n_jobs": 0, "track": "outer"}


def visits():
    random = np.random.default_rng(0)
    dose = random.normal(size=72)
    return pd.DataFrame(
        {
            "dose": dose,
            "age": random.integers(20, 80, 72),
            "ward": random.choice(["north", "south"], 72),
            "patient": [f"patient-{at // 3:03}" for at in range(72)],
            "sick": np.where(dose + random.normal(size=72) > 0, "yes", "no"),
        }
    )


@pytest.fixture
def frame():
    return visits()


@pytest.fixture
def quick():
    return dict(QUICK)


@pytest.fixture(scope="module")
def from_file(sqlite_uri, tmp_path_factory):
    """The id of a run from a file. Tests may change its artifacts only through `tampered`."""
    folder = tmp_path_factory.mktemp("author")
    visits().to_csv(folder / "visits.csv", index=False)
    settings = {"data": "visits.csv", "target": "sick", "groups": "patient", "models": ["linear"]} | QUICK
    settings |= {"experiment": folder.name, "tracking_uri": sqlite_uri, "holdout": 0.2}
    settings["sampler"] = {"class": "optuna.samplers.TPESampler", "params": {"n_startup_trials": 1}}
    (folder / "experiment.yaml").write_text(json.dumps(settings))
    MlflowClient(sqlite_uri).create_experiment(folder.name, (folder / "artifacts").as_uri())
    done = cli("run", folder / "experiment.yaml", "--json")
    assert done.returncode == 0, done.stderr
    (folder / "visits.csv").unlink()
    return json.loads(done.stdout)["run_id"]


@pytest.fixture
def tampered(from_file, store, frame):
    """Replaces one of that run's artifacts for the length of a test, as anyone who can write to the store could."""
    frame.to_csv("visits.csv", index=False)
    before = {}

    def tamper(name, edit):
        before.setdefault(name, Path(store.download_artifacts(from_file, name)).read_text())
        store.log_text(from_file, edit(before[name]), name)

    yield tamper
    for name, text in before.items():
        store.log_text(from_file, text, name)
