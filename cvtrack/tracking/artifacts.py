"""The last steps of an upload: the record, the report and the final model."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cvtrack.common.errors import describe_error
from cvtrack.common.messages import logger
from cvtrack.common.types import Estimator
from cvtrack.evaluation.record import Record
from cvtrack.evaluation.record_io import RECORD_FORMAT, write_record
from cvtrack.exceptions import TrackingError
from cvtrack.report.description import run_description
from cvtrack.report.holdout import HoldoutAccess
from cvtrack.report.html import report_html
from cvtrack.report.terminal import REPORT_FILE
from cvtrack.tracking.holdout_log import holdout_accesses
from cvtrack.tracking.model.logged_model import log_model, register_model
from cvtrack.tracking.names import MAX_TAG_LENGTH
from cvtrack.tracking.node import Node, as_params
from cvtrack.tracking.run_layout import estimate_metrics
from cvtrack.tracking.run_writer import RunWriter
from cvtrack.tracking.study_tables import log_tables
from cvtrack.tracking.tags import FORMAT, HOLDOUT, MODEL_URI, RECORD_FOLDER, TRACK
from cvtrack.tracking.uploader import OptionalStep, Step
from cvtrack.tracking.views import evaluation_links, save_views

_DESCRIPTION = "mlflow.note.content"


class Publication:
    """The steps that complete an evaluation's run.

    Its `record` must have passed the gate. Its `model` is None if that is not to be logged.
    """

    def __init__(
        self,
        top: Node,
        record: Record,
        model: Estimator | None,
        X: Any,
        register_as: str | None,
        more_steps: dict[str, Step],
    ) -> None:
        self.model_uri = ""
        self.accesses: list[HoldoutAccess] | None = None
        self.optional_steps = {
            "model": OptionalStep(self._log_model),
            "registration": OptionalStep(self._register),
            "tables": OptionalStep(partial(log_tables, record)),
            "views": OptionalStep(self._save_views),
            **{name: OptionalStep(step) for name, step in more_steps.items()},
        }
        self._top = top
        self._record = record
        self._model = model
        self._X = X
        self._register_as = register_as
        self._saved_views: set[str] = set()

    @property
    def steps(self) -> list[Step]:
        return [self._log_record, *self.optional_steps.values(), self._finish]

    def _log_record(self, writer: RunWriter) -> None:
        with TemporaryDirectory() as folder:
            write_record(self._record, Path(folder))
            for file in sorted(Path(folder).iterdir()):
                writer.client.log_artifact(writer.run_id, str(file), RECORD_FOLDER)
        writer.client.log_text(writer.run_id, _report(self._record, writer.run_id), REPORT_FILE)

    def _log_model(self, writer: RunWriter) -> None:
        if self._model is None:
            return
        record = self._record
        metrics = estimate_metrics(record, record.main_model)
        self.model_uri = log_model(
            writer.client,
            writer.run_id,
            writer.experiment_id,
            self._model,
            self._X,
            record.info.task,
            params=as_params(record.final["params"]),
            metrics={name: value for name, value in metrics.items() if name.startswith("nested_")},
        )

    def _register(self, writer: RunWriter) -> None:
        if not self._register_as:
            return
        if not self.model_uri:
            raise TrackingError("Only a logged model can be registered.")
        register_model(writer.client, self._register_as, writer.run_id, self.model_uri)

    def _save_views(self, writer: RunWriter) -> None:
        has_trial_runs = self._top.tags[TRACK] == "trials"
        for key in save_views(
            writer.client, writer.experiment_id, writer.run_id, self._record, has_trial_runs
        ):
            self._saved_views.add(key)

    def _finish(self, writer: RunWriter) -> None:
        run = writer.client.get_run(writer.run_id)
        if HOLDOUT in run.data.tags:  # accesses from earlier evaluations count too
            self.accesses = holdout_accesses(
                writer.client.get_experiment(writer.experiment_id), run
            )
        links = evaluation_links(writer.experiment_id, writer.run_id, self._saved_views)
        description = run_description(self._record, writer.run_id, links)
        tags = {
            _DESCRIPTION: _with_users_text(description, run.data.tags.get(_DESCRIPTION, "")),
            MODEL_URI: self.model_uri,
            FORMAT: str(RECORD_FORMAT),
        }
        writer.write(replace(self._top, status="FINISHED", tags=tags))


def _report(record: Record, run_id: str) -> str:
    try:
        return report_html(record, run_id)
    except Exception as error:
        # A fault in a picture would recur on every resume, and must not cost the numbers.
        message = (
            f"The report could not be drawn, which is a fault in cvtrack ({type(error).__name__})."
        )
        logger.warning(f"{message} The result is not affected. {describe_error(error)}")
        return f'<meta charset="utf-8">{message}'


def _with_users_text(description: str, existing: str) -> str:
    """Return our description, with whatever the user has written there below it."""
    both = f"{description}\n\n{existing}".strip()
    return existing if description in existing or len(both) > MAX_TAG_LENGTH else both
