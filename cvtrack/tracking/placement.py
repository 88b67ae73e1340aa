"""Where an evaluation's run goes: which store, which experiment, and under which run."""

import os
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cvtrack.common.messages import redact
from cvtrack.config.options import Options
from cvtrack.exceptions import InputError
from cvtrack.tracking.client import resolve_uri
from cvtrack.tracking.context import launcher_run
from cvtrack.tracking.tags import LEVEL

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment


@dataclass(frozen=True)
class Place:
    experiment: "Experiment"
    run_id: str | None = None
    """A run that exists already, and is to be the evaluation."""
    parent: str | None = None


@dataclass(frozen=True)
class Surroundings:
    """What the calling thread knows. MLflow's active run is local to it."""

    options: Options
    active_run: str | None
    resumed_run: str | None

    @classmethod
    def here(cls, options: Options, resumed_run: str | None = None) -> "Surroundings":
        active = sys.modules["mlflow"].active_run() if "mlflow" in sys.modules else None
        return cls(options, active and active.info.run_id, resumed_run)

    def uri(self) -> str:
        """`mlflow run` has made its run before we start, so its store and experiment win over the options."""
        return resolve_uri(
            None if launcher_run() and not self.resumed_run else self.options.tracking_uri
        )

    def place(self, client: "MlflowClient") -> Place:
        same_store = self.uri() == resolve_uri(None)
        around = self.resumed_run or (self.active_run if same_store else None) or launcher_run()
        if not around:
            return Place(self._experiment(client, same_store))
        run = client.get_run(around)
        experiment = client.get_experiment(run.info.experiment_id)
        if around == self.resumed_run:
            return Place(experiment, around)
        if around == self.active_run:
            return Place(experiment, parent=around)
        return Place(
            experiment, None if LEVEL in run.data.tags else around
        )  # a script may evaluate twice

    def _experiment(self, client: "MlflowClient", same_store: bool) -> "Experiment":
        # `mlflow.set_experiment` leaves its choice in the environment.
        by_id = os.environ.get("MLFLOW_EXPERIMENT_ID") if same_store else None
        name = self.options.experiment or (
            None if by_id else os.environ.get("MLFLOW_EXPERIMENT_NAME")
        )
        experiment: Experiment | None
        if not name:
            experiment = client.get_experiment(by_id or "0")
        elif not (experiment := client.get_experiment_by_name(name)):
            try:
                experiment = client.get_experiment(client.create_experiment(name))
            except Exception:
                if not (
                    experiment := client.get_experiment_by_name(name)
                ):  # unless a colleague was quicker
                    raise
        if experiment.lifecycle_stage != "active":
            raise InputError(
                f"The experiment {experiment.name!r} in {redact(self.uri())} is deleted. Name another, or restore it "
                f"with `mlflow experiments restore -x {experiment.experiment_id}`."
            )
        return experiment
