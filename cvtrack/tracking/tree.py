"""Making MLflow match nodes. Every step is safe to repeat, after a failure or in a resumed evaluation."""

import getpass
import time
from contextlib import suppress

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag

from cvtrack.tracking.node import EVALUATION, KEY, LEVEL, Node, Status
from cvtrack.tracking.placement import Place
from cvtrack.tracking.store import find_runs


class Tree:
    def __init__(self, client: MlflowClient, place: Place, key: str, top: Node) -> None:
        self.client, self.experiment, self._key = client, place.experiment, key
        self._ids: dict[str, str] = {}
        self._open: set[str] = set()
        self._unsure: set[str] = set()
        self._who = {}
        with suppress(OSError, KeyError):  # a container's user may have no name
            self._who = {"mlflow.user": getpass.getuser()}

        # An earlier attempt may have made the run without hearing so.
        run_id = place.run_id or self._find(key)
        if run_id is None:
            parent = {"mlflow.parentRunId": place.parent} if place.parent else {}
            tags = self._who | parent | {KEY: key, LEVEL: top.level}
            run = client.create_run(self.experiment.experiment_id, tags=tags, run_name=top.name)
        else:
            run = client.get_run(run_id)
            for child in find_runs(client, self.experiment.experiment_id, f"tags.`{EVALUATION}` = '{run_id}'"):
                self._remember(child.data.tags[KEY], child.info.run_id, child.info.status == "RUNNING")
            if run.info.status != "RUNNING":
                client.update_run(run_id, "RUNNING")
        self.run_id: str = run.info.run_id
        self._started: int = run.info.start_time
        self._launchers_params = set(run.data.params)
        self._remember(key, self.run_id, True)
        tags = {KEY: key, LEVEL: top.level, EVALUATION: self.run_id}
        if KEY not in run.data.tags and run.data.tags.get("mlflow.runName") != top.name:
            tags["mlflow.runName"] = top.name
        client.log_batch(self.run_id, tags=[RunTag(*tag) for tag in tags.items()], synchronous=True)

    def write(self, node: Node) -> None:
        """Its parent must have been written."""
        key = self._key_of(node.path)
        known = key in self._ids
        run_id = self._ids.get(key) or self._create(key, node)
        # A param cannot change, and `mlflow run` has logged its own in its own spelling.
        params = [Param(*it) for it in node.params.items() if node.path or it[0] not in self._launchers_params]
        # With a fixed timestamp, logging a point again does not add a second one.
        metrics = [Metric(name, value, self._started, step) for (name, step), value in node.metrics.items()]
        tags = [RunTag(*tag) for tag in node.tags.items()] if known else []
        if metrics or params or tags:
            self.client.log_batch(run_id, metrics, params, tags, synchronous=True)
        for name, text in node.files.items():
            self.client.log_text(run_id, text, name)
        if node.status != "RUNNING":
            end = time.time() * 1000 if node.seconds is None else self._start_of(node) + node.seconds * 1000
            self.client.set_terminated(run_id, node.status, int(end))
            self._open.discard(run_id)
        elif run_id not in self._open:
            self.client.update_run(run_id, "RUNNING")
            self._open.add(run_id)

    def end_open_runs(self, status: Status) -> None:
        for key in list(self._unsure):
            self._recover(key)
        for run_id in sorted(self._open, key=lambda run_id: run_id == self.run_id):
            self.client.set_terminated(run_id, status)
            self._open.discard(run_id)

    def _key_of(self, path: tuple[str, ...]) -> str:
        return "/".join((self._key, *path))

    def _start_of(self, node: Node) -> int:
        """The UI lists the newest 100 runs. Dated just before their parents, children cannot push them off it."""
        return self._started - len(node.path)

    def _create(self, key: str, node: Node) -> str:
        if key not in self._unsure or not self._recover(key):
            parent = self._ids[self._key_of(node.path[:-1])]
            tags = node.tags | self._who | {"mlflow.parentRunId": parent, EVALUATION: self.run_id}
            self._unsure.add(key)  # `create_run` can raise after the server has committed
            tags |= {LEVEL: node.level, KEY: key}
            run = self.client.create_run(self.experiment.experiment_id, self._start_of(node), tags, node.name)
            self._remember(key, run.info.run_id, True)
        return self._ids[key]

    def _recover(self, key: str) -> bool:
        if run_id := self._find(key):
            self._remember(key, run_id, True)
        return run_id is not None

    def _find(self, key: str) -> str | None:
        runs = find_runs(self.client, self.experiment.experiment_id, f"tags.`{KEY}` = '{key}'")
        return next((run.info.run_id for run in runs), None)

    def _remember(self, key: str, run_id: str, is_open: bool) -> None:
        self._ids[key] = run_id
        self._unsure.discard(key)
        if is_open:
            self._open.add(run_id)
