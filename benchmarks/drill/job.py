"""One evaluation, run by the real command line in processes that can be killed."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
import psutil
from mlflow import MlflowClient

from benchmarks.drill.sleeper import LOG

ROOT = Path(__file__).parents[2]
PATIENCE_SECONDS = 600


def write_experiment(folder: Path, seconds: float = 0.15, **settings: Any) -> Path:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 2)).round(3), columns=["a", "b"])
    table.assign(label=(table["a"] + table["b"] / 2 + rng.normal(size=400) > 0).astype(int)).to_csv(
        folder / "table.csv", index=False
    )
    params = {"mix": {"low": 0.0, "high": 1.0}, "seconds": seconds}
    model = {"steps": [{"class": "benchmarks.drill.sleeper.Sleeper", "params": params}]}
    file = {"data": "table.csv", "target": "label", "models": {"sleeper": model}, "outer": 3, "inner": 3, "trials": 14}
    (folder / "experiment.yaml").write_text(json.dumps(file | {"n_jobs": 2} | settings))
    return folder / "experiment.yaml"


def until(condition: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("It never happened.")
        time.sleep(0.02)
    return found


class Job:
    """It has an experiment, a home and a folder for temporary files of its own."""

    def __init__(self, file: Path, folder: Path, client: MlflowClient, uri: str) -> None:
        self.file, self.folder, self.client = file, folder, client
        self.experiment_id = client.create_experiment(uuid4().hex)
        (folder / "tmp").mkdir(parents=True)
        (folder / "fits.log").touch()
        self._mark = {"DRILL_JOB": uuid4().hex}
        self.env = os.environ | self._mark | {"MLFLOW_TRACKING_URI": uri, "MLFLOW_EXPERIMENT_ID": self.experiment_id}
        self.env |= {"CVTRACK_HOME": str(folder / "home"), "TMPDIR": str(folder / "tmp"), "PYTHONPATH": str(ROOT)}
        self.env |= {LOG: str(folder / "fits.log"), "MLFLOW_DISABLE_TELEMETRY": "true"}

    def start(self, *command: str, **options: Any) -> None:
        """By default it runs the evaluation, or resumes it if it has a run."""
        run_id = self.run_id()
        command = command or ("cvtrack", *(("resume", run_id) if run_id else ("run", str(self.file))))
        with (self.folder / "output.log").open("w") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-m", *command],
                cwd=self.folder,
                env=self.env,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )

    def run_id(self) -> str | None:
        runs = self.client.search_runs([self.experiment_id], "tags.`cvtrack.level` = 'evaluation'")
        return runs[0].info.run_id if runs else None

    def output(self) -> str:
        return (self.folder / "output.log").read_text()

    def has_run(self) -> bool:
        """Whether the current process has announced it."""
        return "\nRun " in self.output()

    def fits(self) -> list[tuple[int, str]]:
        """The process and the inputs of each fit that has begun."""
        lines = (self.folder / "fits.log").read_text().split("\n")[:-1]
        return [(int(pid), inputs) for pid, inputs in map(str.split, lines)]

    def allow(self, fits: int | None) -> None:
        """Hold the workers in their fits once this many have begun."""
        (self.folder / "next").write_text(str(sys.maxsize if fits is None else fits))
        (self.folder / "next").replace(self.folder / "fits.limit")

    def forget(self) -> None:
        """It was killed before it had a run, so it starts anew. Its journal is made old enough to be swept."""
        (self.folder / "fits.log").write_text("")
        for journal in self.folder.glob("home/journals/*"):
            os.utime(journal, (0, 0))

    def statuses(self) -> set[str]:
        return {run.info.status for run in self.client.search_runs([self.experiment_id])}

    def processes(self) -> list[psutil.Process]:
        """All that it has started, even if their parents are gone."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if self._mark.items() <= process.environ().items():
                    found.append(process)
        return found

    def finish(self) -> int:
        """The exit code, once every process has ended."""
        code = self.process.wait(PATIENCE_SECONDS)
        until(lambda: not self.processes())
        return code

    def leftovers(self) -> list[str]:
        return [item.name for item in [*self.folder.glob("home/journals/*"), *self.folder.glob("tmp/*")]]

    def close(self) -> None:
        for process in self.processes():
            with suppress(psutil.Error):
                process.kill()
