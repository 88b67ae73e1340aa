"""Finding the runs and models that belong to an evaluation.

A search only proposes candidates. Some servers ignore its filter, and anyone can copy a tag.
"""

from typing import TYPE_CHECKING, Any

from cvtrack.tracking.client import every_page
from cvtrack.tracking.database import check_registry_schema
from cvtrack.tracking.tags import EVALUATION, KEY, PARENT

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import LoggedModel, Run


def runs_tagged(
    client: "MlflowClient", experiment_id: str, tag: str, value: str, **options: Any
) -> list["Run"]:
    """Return the experiment's runs that have this tag with this value."""
    found = every_page(client.search_runs, [experiment_id], f"tags.`{tag}` = '{value}'", **options)
    return [
        run
        for run in found
        if run.data.tags.get(tag) == value and run.info.experiment_id == experiment_id
    ]


def child_runs(client: "MlflowClient", top: "Run") -> list["Run"]:
    """Return the active runs that cvtrack made below an evaluation's top run, parents first."""
    from mlflow.entities import ViewType

    # Deleted runs are fetched too, since an active run may hang below one.
    tagged = runs_tagged(
        client, top.info.experiment_id, EVALUATION, top.info.run_id, run_view_type=ViewType.ALL
    )
    keys = {top.info.run_id: top.data.tags.get(KEY)}
    children = []
    for run in sorted(tagged, key=lambda run: run.data.tags.get(KEY, "").count("/")):
        key = run.data.tags.get(KEY, "")
        if keys.get(run.data.tags.get(PARENT)) == key.rpartition("/")[0]:
            keys[run.info.run_id] = key
            children.append(run)
    return [run for run in children if is_active(run)]


def logged_models(client: "MlflowClient", experiment_id: str, run_id: str) -> list["LoggedModel"]:
    """Return the models that cvtrack logged for an evaluation, without the user's own."""
    found = every_page(
        client.search_logged_models, [experiment_id], f"tags.`{EVALUATION}` = '{run_id}'"
    )
    return [model for model in found if model.tags.get(EVALUATION) == model.source_run_id == run_id]


def registered_versions(client: "MlflowClient", run_id: str) -> list[Any]:
    """Return the versions in the model registry that came from this run."""
    check_registry_schema()
    found = every_page(client.search_model_versions, f"run_id = '{run_id}'")
    return [version for version in found if version.run_id == run_id]


def is_active(run: "Run") -> bool:
    """Return whether a run has not been deleted."""
    return run.info.lifecycle_stage == "active"
