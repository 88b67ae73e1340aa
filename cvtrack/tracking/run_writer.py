"""Making MLflow match nodes. Every step is safe to repeat, after a failure or in a resumed evaluation."""

import time

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunData, RunTag

from cvtrack.tracking.node import Node, Status
from cvtrack.tracking.ownership import PARENT, child_runs, logged_models, runs_tagged
from cvtrack.tracking.placement import Place
from cvtrack.tracking.tags import EVALUATION, KEY, LEVEL
from cvtrack.tracking.user import user_name

_BATCH = 800
"""The metric points that fit into one request, beside params and tags."""


class Tree:
    def __init__(
        self, client: MlflowClient, place: Place, key: str, top: Node, again: bool = False
    ) -> None:
        """`again` says that an earlier attempt may have made the run without hearing so."""
        self.client, self.experiment, self._key = client, place.experiment, key
        self._ids: dict[str, str] = {}
        self._open: set[str] = set()
        self._finished: dict[str, RunData] = {}
        self._unsure: set[str] = set()
        self._doubted = {key} if again else set()
        self._who = {"mlflow.user": user} if (user := user_name()) else {}

        run = (
            client.get_run(place.run_id)
            if place.run_id
            else next(iter(self._find(key) if again else ()), None)
        )
        if run is None:
            parent = {PARENT: place.parent} if place.parent else {}
            tags = self._who | parent | {KEY: key, LEVEL: top.level}
            run = client.create_run(self.experiment.experiment_id, tags=tags, run_name=top.name)
        elif KEY not in run.data.tags:  # the run of `mlflow run`
            tags = {KEY: key, LEVEL: top.level, "mlflow.runName": top.name}
            client.log_batch(
                run.info.run_id, tags=[RunTag(*tag) for tag in tags.items()], synchronous=True
            )
        elif place.run_id:
            self._adopt(run)
        self.run_id: str = run.info.run_id
        self._started: int = run.info.start_time
        self._metric_time = self._started
        self._launchers_params = set(run.data.params)
        self._remember(key, self.run_id, True)

    def write(self, node: Node) -> None:
        """Its parent must have been written."""
        key = self._key_of(node.path)
        if key in self._finished and _holds(self._finished[key], node):
            return
        tags = (node.tags if key in self._ids else {}) | (
            {} if node.path else {EVALUATION: self.run_id}
        )
        run_id = self._ids.get(key) or self._create(key, node)
        # A param cannot change, and `mlflow run` has logged its own in its own spelling.
        params = [
            Param(*it)
            for it in node.params.items()
            if node.path or it[0] not in self._launchers_params
        ]
        # With a fixed timestamp, logging a point again does not add a second one.
        metrics = [
            Metric(name, value, self._metric_time, step)
            for (name, step), value in node.metrics.items()
        ]
        if metrics or params or tags:
            run_tags = [RunTag(*tag) for tag in tags.items()]
            self.client.log_batch(run_id, metrics[:_BATCH], params, run_tags, synchronous=True)
        for start in range(_BATCH, len(metrics), _BATCH):
            self.client.log_batch(run_id, metrics[start : start + _BATCH], synchronous=True)
        for name, text in node.files.items():
            self.client.log_text(run_id, text, name)
        if key in self._finished:
            return
        if node.status != "RUNNING":
            if not node.path:
                self._drop_twins()
            end = (
                time.time() * 1000
                if node.seconds is None
                else self._start_of(node) + node.seconds * 1000
            )
            self.client.set_terminated(run_id, node.status, int(end))
            self._open.discard(run_id)
        elif run_id not in self._open:
            self._unsure.add(key)
            self.client.update_run(run_id, "RUNNING")
            self._remember(key, run_id, True)

    def start_over(self) -> None:
        """Delete what an earlier version of cvtrack has logged below the top run, where its numbers no longer hold."""
        for child in reversed(child_runs(self.client, self.client.get_run(self.run_id))):
            self.client.delete_run(child.info.run_id)
        for model in logged_models(self.client, self.experiment.experiment_id, self.run_id):
            self.client.delete_logged_model(model.model_id)
        if "best_model" in self._launchers_params:
            note = "best_model and best.* are from before an upgrade, and cannot be changed. See the final run."
            self.client.set_tag(self.run_id, "cvtrack.outdated_params", note, synchronous=True)
        self._ids, self._open, self._finished = {self._key: self.run_id}, {self.run_id}, {}
        self._metric_time = (
            self._started + 1
        )  # the top run's own points cannot be deleted, and the latest is shown

    def end_open_runs(self, status: Status) -> None:
        for key in list(self._unsure):
            self._recover(key)
        self._drop_twins()
        for run_id in sorted(self._open, key=lambda run_id: run_id == self.run_id):
            self.client.set_terminated(run_id, status)
            self._open.discard(run_id)

    def _adopt(self, top: Run) -> None:
        """Take up the tree that an earlier stretch of work has left."""
        children = child_runs(self.client, top)
        for child in sorted(
            children, key=lambda child: not child.data.params
        ):  # of twins, the one in use first
            key = child.data.tags[KEY]
            if key in self._ids:
                self._doubted.add(key)
            else:
                self._remember(key, child.info.run_id, child.info.status == "RUNNING")
                if child.info.status == "FINISHED":
                    self._finished[key] = child.data
        if top.info.status != "RUNNING":
            self.client.update_run(top.info.run_id, "RUNNING")

    def _key_of(self, path: tuple[str, ...]) -> str:
        return "/".join((self._key, *path))

    def _start_of(self, node: Node) -> int:
        """The UI lists the newest 100 runs. Dated just before their parents, children cannot push them off it."""
        return self._started - len(node.path)

    def _create(self, key: str, node: Node) -> str:
        if key not in self._unsure or not self._recover(key):
            parent = self._ids[self._key_of(node.path[:-1])]
            tags = node.tags | self._who | {PARENT: parent, EVALUATION: self.run_id}
            self._unsure.add(key)  # `create_run` can raise after the server has committed
            tags |= {LEVEL: node.level, KEY: key}
            run = self.client.create_run(
                self.experiment.experiment_id, self._start_of(node), tags, node.name
            )
            self._remember(key, run.info.run_id, True)
        return self._ids[key]

    def _recover(self, key: str) -> bool:
        self._doubted.add(key)
        if found := self._find(key):
            self._remember(key, self._ids.get(key, found[0].info.run_id), True)
        return bool(found)

    def _drop_twins(self) -> None:
        """A request that a gateway gave up on can still be carried out, after we have made its run again."""
        for key in self._doubted & self._ids.keys():
            for twin in self._find(key):
                # A spare run was never written to. One that holds something is a copy that someone has made.
                if twin.info.run_id != self._ids[key] and not (
                    twin.data.params or twin.data.metrics
                ):
                    self.client.delete_run(twin.info.run_id)

    def _find(self, key: str) -> list[Run]:
        found = runs_tagged(self.client, self.experiment.experiment_id, KEY, key)
        parent = self._ids.get(key.rpartition("/")[0])
        return [run for run in found if key == self._key or run.data.tags.get(PARENT) == parent]

    def _remember(self, key: str, run_id: str, is_open: bool) -> None:
        self._ids[key] = run_id
        self._unsure.discard(key)
        if is_open:
            self._open.add(run_id)


def _holds(stored: RunData, node: Node) -> bool:
    """A search shows only the last point of each metric, so a run with histories is written again."""
    points = {(name, 0): value for name, value in stored.metrics.items()}
    return (
        not node.files
        and node.params.items() <= stored.params.items()
        and node.metrics.items() <= points.items()
    )
