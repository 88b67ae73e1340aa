"""Deleting an evaluation. MLflow's own deletion of a run leaves its children and its model."""

from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass
from typing import Any

from cvtrack.common.text import count_of
from cvtrack.engine.journal import Journal, find_journal
from cvtrack.exceptions import InputError
from cvtrack.tracking.client import connected
from cvtrack.tracking.fetching import find_top_run
from cvtrack.tracking.ownership import child_runs, is_active, logged_models, registered_versions
from cvtrack.tracking.tags import KEY
from cvtrack.tracking.views import delete_trials_view


@dataclass(frozen=True)
class Deletion:
    """How many runs and models were deleted, and whether a journal was."""

    run_id: str
    runs: int
    models: int
    journal: bool

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        if not (self.runs or self.models or self.journal):
            return f"The evaluation {self.run_id} was deleted already."
        parts = [count_of(self.runs, "run")]
        if self.models:
            parts.append("its model")
        if self.journal:
            parts.append("its journal")
        return (
            f"Deleted the evaluation {self.run_id}: {', '.join(parts)}. `mlflow gc` frees the "
            "space."
        )


def delete_evaluation(given_id: str, tracking_uri: str | None) -> Deletion:
    """Delete an evaluation's runs, model and journal.

    The top run goes last, so that a deletion that was cut short stays listed, and can be repeated.
    """
    with connected(tracking_uri) as client:
        top = find_top_run(client, given_id)
    run_id, experiment_id = top.info.run_id, top.info.experiment_id
    if given_id.strip() != run_id:
        raise InputError(
            f"The run {given_id} is only a part of an evaluation. To delete all of it: cvtrack "
            f"delete {run_id}"
        )

    folder = find_journal(top.data.tags.get(KEY, ""))
    # A journal cannot be opened while its evaluation runs, which stops the deletion here.
    with closing(Journal(folder)) if folder else nullcontext() as journal:
        with connected(tracking_uri) as client:
            if versions := registered_versions(client, run_id):
                raise InputError(
                    f"The evaluation's model is version {versions[0].version} of the registered "
                    f"model {versions[0].name!r}, and may be in use. Delete that version first."
                )
            runs = child_runs(client, top)
            if is_active(top):
                runs.append(top)
            models = logged_models(client, experiment_id, run_id)
            for model in models:
                client.delete_logged_model(model.model_id)
            delete_trials_view(client, experiment_id, run_id)
            for run in runs:
                client.delete_run(run.info.run_id)
        if journal:
            journal.remove()
    return Deletion(run_id, len(runs), len(models), bool(journal))
