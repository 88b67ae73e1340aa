"""Deleting an evaluation. MLflow's own deletion of a run leaves its children and its model."""

from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from typing import Any

from cvtrack.api.load import evaluation_run
from cvtrack.api.resume import journal_of
from cvtrack.engine.journal import Journal
from cvtrack.exceptions import InputError
from cvtrack.tracking.client import connected, is_refusal
from cvtrack.tracking.ownership import child_runs, logged_models, registered_versions
from cvtrack.tracking.tags import KEY
from cvtrack.tracking.views import TRIALS, VIEW


@dataclass(frozen=True)
class Deletion:
    run_id: str
    runs: int
    models: int
    journal: bool

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        if not (self.runs or self.models or self.journal):
            return f"The evaluation {self.run_id} was deleted already."
        parts = [f"{self.runs:,} run{'s' * (self.runs != 1)}"]
        parts += ["its model"] * bool(self.models) + ["its journal"] * self.journal
        return (
            f"Deleted the evaluation {self.run_id}: {', '.join(parts)}. `mlflow gc` frees the "
            "space."
        )


def delete_evaluation(run_id: str, tracking_uri: str | None) -> Deletion:
    """The top run goes last, so that a deletion that was cut short stays listed, and can be repeated."""
    with ExitStack() as stack:
        with connected(tracking_uri) as client:
            top = evaluation_run(client, run_id)
        run_id, experiment_id = _top_only(run_id, top.info.run_id), top.info.experiment_id
        folder = journal_of(top.data.tags.get(KEY, ""))
        journal = folder and stack.enter_context(
            closing(Journal(folder))
        )  # refused while it runs here
        with connected(tracking_uri) as client:
            _check_unregistered(client, run_id)
            runs = [run.info.run_id for run in child_runs(client, top)]
            runs += [run_id] * (top.info.lifecycle_stage == "active")
            models = logged_models(client, experiment_id, run_id)
            for model in models:
                client.delete_logged_model(model.model_id)
            _drop_view(client, experiment_id, run_id)
            for each in runs:
                client.delete_run(each)
        if journal:
            journal.remove()
    return Deletion(run_id, len(runs), len(models), bool(journal))


def _top_only(given: str, top: str) -> str:
    if given.strip() != top:
        raise InputError(
            f"The run {given} is only a part of an evaluation. To delete all of it: cvtrack delete "
            f"{top}"
        )
    return top


def _drop_view(client: Any, experiment_id: str, run_id: str) -> None:
    try:
        client.delete_experiment_tag(experiment_id, f"{VIEW}{TRIALS}-{run_id}")
    except Exception as error:
        if not is_refusal(error):  # most evaluations have none
            raise


def _check_unregistered(client: Any, run_id: str) -> None:
    for version in registered_versions(client, run_id):
        raise InputError(
            f"The evaluation's model is version {version.version} of the registered model "
            f"{version.name!r}, and may be in use. Delete that version first."
        )
