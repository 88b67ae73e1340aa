"""Where an evaluation's run goes: into which store and experiment, and under which run."""

import os
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cvtrack.common.text import redact
from cvtrack.config.options import Options
from cvtrack.exceptions import InputError
from cvtrack.tracking.client import resolve_uri
from cvtrack.tracking.context import launcher_run
from cvtrack.tracking.tags import LEVEL

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment


@dataclass(frozen=True)
class Placement:
    experiment: "Experiment"
    run_id: str | None = None
    """A run that exists already, and is to be the evaluation's."""
    parent: str | None = None


@dataclass(frozen=True)
class RunContext:
    """What decides the placement. It is gathered on the thread that has the active run."""

    options: Options
    active_run: str | None
    resumed_run: str | None

    @classmethod
    def current(cls, options: Options, resumed_run: str | None = None) -> "RunContext":
        active = sys.modules["mlflow"].active_run() if "mlflow" in sys.modules else None
        return cls(options, active and active.info.run_id, resumed_run)

    def uri(self) -> str:
        """Return the store. `mlflow run` has made its run already, so its store wins."""
        follows_launcher = launcher_run() and not self.resumed_run
        return resolve_uri(None if follows_launcher else self.options.tracking_uri)

    def placement(self, client: "MlflowClient") -> Placement:
        is_default_store = self.uri() == resolve_uri(None)
        active_run = self.active_run if is_default_store else None
        run_id = self.resumed_run or active_run or launcher_run()
        if not run_id:
            return Placement(self._experiment(client, is_default_store))
        run = client.get_run(run_id)
        experiment = client.get_experiment(run.info.experiment_id)
        if run_id == self.resumed_run:
            return Placement(experiment, run_id)
        if run_id == self.active_run:
            return Placement(experiment, parent=run_id)
        is_taken = LEVEL in run.data.tags  # a launched script may evaluate twice
        return Placement(experiment, None if is_taken else run_id)

    def _experiment(self, client: "MlflowClient", is_default_store: bool) -> "Experiment":
        # `mlflow.set_experiment` leaves its choice in the environment.
        experiment_id = os.environ.get("MLFLOW_EXPERIMENT_ID") if is_default_store else None
        name = self.options.experiment
        if not name and not experiment_id:
            name = os.environ.get("MLFLOW_EXPERIMENT_NAME")
        experiment = (
            _get_or_create(client, name) if name else client.get_experiment(experiment_id or "0")
        )
        if experiment.lifecycle_stage != "active":
            raise InputError(
                f"The experiment {experiment.name!r} in {redact(self.uri())} is deleted. Name "
                "another, or restore it with `mlflow experiments restore -x "
                f"{experiment.experiment_id}`."
            )
        return experiment


def _get_or_create(client: "MlflowClient", name: str) -> "Experiment":
    if experiment := client.get_experiment_by_name(name):
        return experiment
    try:
        return client.get_experiment(client.create_experiment(name))
    except Exception:
        if experiment := client.get_experiment_by_name(name):  # a colleague was quicker
            return experiment
        raise
