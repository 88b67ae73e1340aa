"""The same job through each interface, and with each way of tracking."""

import json
import time
from pathlib import Path

import pandas as pd

from benchmarks.drill.proxy import Action, proxy_to
from benchmarks.speed.jobs import JOBS
from benchmarks.speed.processes import ROOT, empty_folder, header, recipe, row, timed
from tests.support.servers import mlflow_server

_PYTHON = """
import pandas as pd, cvtrack
from cvtrack.data.dataset import make_dataset
from cvtrack.config.builtin_models import builtin_model
X = pd.read_csv("table.csv")
y = X.pop("target")
task = "regression" if y.dtype.kind == "f" else "classification"
cvtrack.run({"linear": builtin_model("linear", make_dataset(X, y, task))}, X, y)
"""


def _write_job(name: str, folder: Path) -> None:
    job = JOBS[name]()
    pd.DataFrame(job.X).assign(target=job.y).to_csv(folder / "table.csv", index=False)
    (folder / "job.yaml").write_text("data: table.csv\ntarget: target\nmodels: [linear]\n")


def interfaces() -> None:
    header("Table", "Python", "`cvtrack run`", "`mlflow run`", "`cvtrack plan`", "`cvtrack show`", "`cvtrack.load`")
    starts = [
        ("-c", _PYTHON),
        ("-m", "cvtrack", "run", "job.yaml", "--json"),
        ("-m", "mlflow", "run", ROOT, "--env-manager", "local", "-P", "config=job.yaml"),
    ]
    for name in ("logistic", "large"):
        with empty_folder() as folder:
            _write_job(name, folder)
            done = [
                timed(*start, folder=folder, MLFLOW_TRACKING_URI=f"sqlite:///{folder}/{at}.db")
                for at, start in enumerate(starts)
            ]
            run_id = json.loads(done[1].output)["run_id"]
            for start in (
                ("-m", "cvtrack", "plan", "job.yaml"),
                ("-m", "cvtrack", "show", run_id),
                ("-c", f"import cvtrack; cvtrack.load('{run_id}')"),
            ):
                done.append(timed(*start, folder=folder, MLFLOW_TRACKING_URI=f"sqlite:///{folder}/1.db"))
        row(name, *(f"{item.seconds:.1f} s" for item in done))


def _slow(request: str) -> Action:
    time.sleep(0.03)
    return "pass"


def tracking() -> None:
    header("Store", "`track`", "Whole process")
    with empty_folder() as folder, mlflow_server(folder) as uri, proxy_to(uri) as proxy:
        proxy.rule = _slow
        recipe("cvtrack", "logistic", tracking_uri=uri, trials=1)  # a server is slow on its first requests
        for store, options in {
            "SQLite": {},
            "A server": {"tracking_uri": uri},
            "30 ms away": {"tracking_uri": proxy.uri},
        }.items():
            for track in ("folds", "trials"):
                row(store, track, f"{recipe('cvtrack', 'logistic', track=track, **options).seconds:.1f} s")
