"""Making MLflow match nodes. Every step is safe to repeat, after a failure or on resuming."""

import json
import time
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, Run, RunData, RunTag

from cvtrack.tracking.context import user_name
from cvtrack.tracking.node import Node, Status, as_metrics
from cvtrack.tracking.ownership import child_runs, logged_models, runs_tagged
from cvtrack.tracking.placement import Placement
from cvtrack.tracking.tags import EVALUATION, KEY, LEVEL, PARENT, RUN_NAME, USER

_METRICS_A_REQUEST = 800
"""The points that fit into one request, beside params and tags."""


class RunWriter:
    """Opens an evaluation's top run, and writes the tree below it.

    Runs are known by their keys. `is_retry` says that an earlier attempt may have made the top run
    without hearing so.
    """

    def __init__(
        self,
        client: MlflowClient,
        placement: Placement,
        key: str,
        top: Node,
        is_retry: bool = False,
    ) -> None:
        self.client = client
        self.experiment = placement.experiment
        self.experiment_id: str = placement.experiment.experiment_id
        self._top_key = key
        self._user_tag = {USER: user} if (user := user_name()) else {}
        self._run_ids: dict[str, str] = {}
        self._open_ids: set[str] = set()
        self._finished_earlier: dict[str, RunData] = {}
        # The keys whose last request may or may not have been carried out.
        self._unconfirmed: set[str] = set()
        self._maybe_duplicated = {key} if is_retry else set()

        run = self._open_top(placement, top, is_retry)
        self.run_id: str = run.info.run_id
        self._start_time: int = run.info.start_time
        # With a fixed timestamp, logging a point again does not add a second one.
        self._metric_time = self._start_time
        self._existing_params = set(run.data.params)
        self._remember(key, self.run_id, is_open=True)

    def write(self, node: Node) -> None:
        """Create or update a node's run. Its parent must have been written."""
        key = self._key_of(node.path)
        if key in self._finished_earlier and _already_holds(self._finished_earlier[key], node):
            return
        if key not in self._run_ids and key in self._unconfirmed:
            self._recover(key)
        if key in self._run_ids:
            run_id, tags = self._run_ids[key], node.tags
        else:
            run_id, tags = self._create(key, node), {}
        params = node.params
        if node.is_top:
            tags = tags | {EVALUATION: self.run_id}
            # A param cannot change, and `mlflow run` has logged its own in its own spelling.
            params = {
                name: value for name, value in params.items() if name not in self._existing_params
            }
        self._log(run_id, node.metrics, params, tags)
        for name, text in node.files.items():
            self.client.log_text(run_id, text, name)
        if key not in self._finished_earlier:
            self._set_status(key, node)

    def run_id_of(self, path: tuple[str, ...]) -> str:
        """Return the run of a node that has been written."""
        return self._run_ids[self._key_of(path)]

    def log_metrics(self, path: tuple[str, ...], values: dict[str, float]) -> None:
        self._log(self.run_id_of(path), as_metrics(values), {}, {})

    def log_dataset(self, facts: dict[str, Any]) -> None:
        """Log the data as the run's input. Our digest covers every row, unlike MLflow's own."""
        data, source = facts["data"], facts["source"]
        if source["kind"] == "file":
            kind, location = "local", {"uri": source["location"]}
        else:
            kind, location = (
                "code",
                {"tags": {"mlflow.source.name": source["location"] or "Python"}},
            )
        profile = json.dumps({"num_rows": data["rows"], "num_columns": len(data["features"])})
        dataset = Dataset(
            source["name"][:250], data["digest"], kind, json.dumps(location), profile=profile
        )
        use = InputTag("mlflow.data.context", "evaluation")
        self.client.log_inputs(self.run_id, [DatasetInput(dataset, [use])])

    def start_over(self) -> None:
        """Delete all that is below the top run, since an upgrade has outdated its numbers."""
        for child in reversed(child_runs(self.client, self.client.get_run(self.run_id))):
            self.client.delete_run(child.info.run_id)
        for model in logged_models(self.client, self.experiment_id, self.run_id):
            self.client.delete_logged_model(model.model_id)
        if "best_model" in self._existing_params:
            note = (
                "best_model and best.* are from before an upgrade, and cannot be changed. "
                "See the final run."
            )
            self.client.set_tag(self.run_id, "cvtrack.outdated_params", note, synchronous=True)
        self._run_ids = {self._top_key: self.run_id}
        self._open_ids = {self.run_id}
        self._finished_earlier = {}
        # The top run's own points cannot be deleted, but the latest one is shown.
        self._metric_time = self._start_time + 1

    def end_open_runs(self, status: Status) -> None:
        """Give every open run this status, the top run last."""
        for key in list(self._unconfirmed):
            self._recover(key)
        self._delete_duplicate_runs()
        for run_id in sorted(self._open_ids, key=lambda run_id: run_id == self.run_id):
            self.client.set_terminated(run_id, status)
            self._open_ids.discard(run_id)

    def _open_top(self, placement: Placement, top: Node, is_retry: bool) -> Run:
        tags = {KEY: self._top_key, LEVEL: top.level}
        if placement.run_id:
            run = self.client.get_run(placement.run_id)
            if KEY in run.data.tags:
                self._adopt(run)
            else:  # it is the run of `mlflow run`
                self._log(run.info.run_id, {}, {}, tags | {RUN_NAME: top.name})
            return run
        if is_retry and (found := self._find(self._top_key)):
            return found[0]
        if placement.parent:
            tags[PARENT] = placement.parent
        return self.client.create_run(
            self.experiment_id, tags=self._user_tag | tags, run_name=top.name
        )

    def _adopt(self, top: Run) -> None:
        """Take up the tree that an earlier stretch of work has left."""
        children = child_runs(self.client, top)
        # Of duplicates, the one that is in use has params, and comes first.
        for child in sorted(children, key=lambda child: not child.data.params):
            key = child.data.tags[KEY]
            if key in self._run_ids:
                self._maybe_duplicated.add(key)
                continue
            self._remember(key, child.info.run_id, is_open=child.info.status == "RUNNING")
            if child.info.status == "FINISHED":
                self._finished_earlier[key] = child.data
        if top.info.status != "RUNNING":
            self.client.update_run(top.info.run_id, "RUNNING")

    def _create(self, key: str, node: Node) -> str:
        parent = self._run_ids[self._key_of(node.path[:-1])]
        tags = (
            node.tags
            | self._user_tag
            | {PARENT: parent, EVALUATION: self.run_id, LEVEL: node.level, KEY: key}
        )
        self._unconfirmed.add(key)  # `create_run` can raise after the server has committed
        run = self.client.create_run(self.experiment_id, self._start_of(node), tags, node.name)
        self._remember(key, run.info.run_id, is_open=True)
        return run.info.run_id

    def _log(
        self,
        run_id: str,
        metrics: dict[tuple[str, int], float],
        params: dict[str, str],
        tags: dict[str, str],
    ) -> None:
        points = [
            Metric(name, value, self._metric_time, step) for (name, step), value in metrics.items()
        ]
        if points or params or tags:
            self.client.log_batch(
                run_id,
                points[:_METRICS_A_REQUEST],
                [Param(name, value) for name, value in params.items()],
                [RunTag(name, value) for name, value in tags.items()],
                synchronous=True,
            )
        for start in range(_METRICS_A_REQUEST, len(points), _METRICS_A_REQUEST):
            self.client.log_batch(
                run_id, points[start : start + _METRICS_A_REQUEST], synchronous=True
            )

    def _set_status(self, key: str, node: Node) -> None:
        run_id = self._run_ids[key]
        if node.status == "RUNNING":
            if run_id not in self._open_ids:
                self._unconfirmed.add(key)
                self.client.update_run(run_id, "RUNNING")
                self._remember(key, run_id, is_open=True)
            return
        if node.is_top:
            self._delete_duplicate_runs()
        end = (
            time.time() * 1000
            if node.seconds is None
            else self._start_of(node) + node.seconds * 1000
        )
        self.client.set_terminated(run_id, node.status, int(end))
        self._open_ids.discard(run_id)

    def _recover(self, key: str) -> None:
        """Look for a run whose request got no answer, and take it up if it exists."""
        self._maybe_duplicated.add(key)
        if found := self._find(key):
            self._remember(key, self._run_ids.get(key, found[0].info.run_id), is_open=True)

    def _delete_duplicate_runs(self) -> None:
        """Delete runs that a late request made, after we had given up on it and made another."""
        for key in self._maybe_duplicated & self._run_ids.keys():
            for run in self._find(key):
                # Such a run was never written to. One that holds something is somebody's copy.
                is_empty = not run.data.params and not run.data.metrics
                if is_empty and run.info.run_id != self._run_ids[key]:
                    self.client.delete_run(run.info.run_id)

    def _find(self, key: str) -> list[Run]:
        found = runs_tagged(self.client, self.experiment_id, KEY, key)
        parent = self._run_ids.get(key.rpartition("/")[0])
        return [run for run in found if key == self._top_key or run.data.tags.get(PARENT) == parent]

    def _remember(self, key: str, run_id: str, is_open: bool) -> None:
        self._run_ids[key] = run_id
        self._unconfirmed.discard(key)
        if is_open:
            self._open_ids.add(run_id)

    def _key_of(self, path: tuple[str, ...]) -> str:
        return "/".join((self._top_key, *path))

    def _start_of(self, node: Node) -> int:
        """Date a run just before its parent, lest it push that off the UI's newest 100."""
        return self._start_time - len(node.path)


def _already_holds(stored: RunData, node: Node) -> bool:
    # A search shows only the last point of each metric, so a run with histories is written again.
    points = {(name, 0): value for name, value in stored.metrics.items()}
    has_params = node.params.items() <= stored.params.items()
    return not node.files and has_params and node.metrics.items() <= points.items()
