"""The last steps of an upload: the record, the report and the final model."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cvtrack.common.messages import say
from cvtrack.evaluation.record import Record
from cvtrack.evaluation.record_io import FORMAT as FORMAT_VERSION
from cvtrack.evaluation.record_io import write_record
from cvtrack.exceptions import TrackingError, describe
from cvtrack.report.description import description
from cvtrack.report.html import render
from cvtrack.report.looks import Look
from cvtrack.tracking.holdout_log import SEALED, looks_at
from cvtrack.tracking.model.logged_model import log_model, register_model
from cvtrack.tracking.names import MAX_TAG_LETTERS
from cvtrack.tracking.node import Node, as_params
from cvtrack.tracking.run_layout import estimates
from cvtrack.tracking.run_writer import Tree
from cvtrack.tracking.tags import ARTIFACTS, FORMAT, MODEL_URI, REPORT, TRACK
from cvtrack.tracking.uploader import Attempt, Step
from cvtrack.tracking.views import evaluation_links, save_views

_DESCRIPTION = "mlflow.note.content"


class Publication:
    """The steps that complete an evaluation's run. Only the record, the report and the last tags are required."""

    def __init__(
        self, top: Node, record: Record, model: Any, X: Any, register_as: str | None
    ) -> None:
        """`record` has passed the gate. `model` is None if it is not to be logged."""
        self._top, self._record, self._model, self._X, self._register_as = (
            top,
            record,
            model,
            X,
            register_as,
        )
        self._views: set[str] = set()
        self.model_uri = ""
        self.looks: list[Look] | None = None
        self.optional = {
            "model": Attempt(self._log_model),
            "registration": Attempt(self._register),
            "views": Attempt(self._save_views),
        }

    @property
    def steps(self) -> list[Step]:
        return [self._log_record, *self.optional.values(), self._finish]

    def _log_record(self, tree: Tree) -> None:
        with TemporaryDirectory() as folder:
            write_record(self._record, Path(folder))
            for file in sorted(Path(folder).iterdir()):
                tree.client.log_artifact(tree.run_id, str(file), ARTIFACTS)
        tree.client.log_text(tree.run_id, _report(self._record, tree.run_id), REPORT)

    def _log_model(self, tree: Tree) -> None:
        if self._model is None:
            return
        record = self._record
        self.model_uri = log_model(
            tree.client,
            tree.run_id,
            tree.experiment.experiment_id,
            self._model,
            self._X,
            record.about.target,
            params=as_params(record.final["params"]),
            metrics={
                name: it
                for name, it in estimates(record, record.headline).items()
                if name.startswith("nested_")
            },
        )

    def _register(self, tree: Tree) -> None:
        if self._register_as and not self.model_uri:
            raise TrackingError("Only a logged model can be registered.")
        if self._register_as:
            register_model(tree.client, self._register_as, tree.run_id, self.model_uri)

    def _save_views(self, tree: Tree) -> None:
        with_trials = self._top.tags[TRACK] == "trials"
        save_views(
            tree.client,
            tree.experiment.experiment_id,
            tree.run_id,
            self._record,
            with_trials,
            self._views,
        )

    def _finish(self, tree: Tree) -> None:
        experiment_id, run = tree.experiment.experiment_id, tree.client.get_run(tree.run_id)
        if SEALED in run.data.tags:  # looks from earlier evaluations count too
            self.looks = looks_at(tree.client.get_experiment(experiment_id), run)
        own = description(
            self._record, tree.run_id, evaluation_links(experiment_id, tree.run_id, self._views)
        )
        tags = {_DESCRIPTION: _above(own, run.data.tags.get(_DESCRIPTION, ""))}
        tags |= {MODEL_URI: self.model_uri, FORMAT: str(FORMAT_VERSION)}
        tree.write(replace(self._top, status="FINISHED", tags=tags))


def _report(record: Record, run_id: str) -> str:
    """A fault in a picture would recur on every `resume`, and must not keep the numbers from being stored."""
    try:
        return render(record, run_id)
    except Exception as error:
        message = (
            f"The report could not be drawn, which is a fault in cvtrack ({type(error).__name__})."
        )
        say(f"{message} The result is not affected. {describe(error)}")
        return f'<meta charset="utf-8">{message}'


def _above(own: str, written: str) -> str:
    """Return our description, with what the user has written there below it."""
    both = f"{own}\n\n{written}".strip()
    return written if own in written or len(both) > MAX_TAG_LETTERS else both
