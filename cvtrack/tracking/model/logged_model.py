"""The final model in MLflow: logged once, linked to its run and its estimate, and loaded without running its code."""

from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from mlflow import MlflowClient
from mlflow.artifacts import list_artifacts
from mlflow.entities import LoggedModel, LoggedModelOutput, LoggedModelStatus, Metric
from mlflow.exceptions import MlflowException

from cvtrack.data.tasks.task import Target
from cvtrack.tracking.client import download_file
from cvtrack.tracking.ownership import logged_models, registered_versions
from cvtrack.tracking.tags import EVALUATION
from cvtrack.tracking.throttling import patiently

NAME = "model"


def warm_up() -> None:
    """Do the part of `log_model` that needs no model. Most of it is skops, which imports all of scikit-learn."""
    from cvtrack.tracking.model.files import ALWAYS_NEEDED, pins_of

    for name in ALWAYS_NEEDED:
        pins_of(name)


def log_model(
    client: MlflowClient,
    run_id: str,
    experiment_id: str,
    estimator: Any,
    X: Any,
    target: Target,
    *,
    params: dict[str, str],
    metrics: dict[str, float],
) -> str:
    """Log the run's fitted estimator, and return its URI. A second call completes the first and repeats nothing."""
    from mlflow.models import Model

    from cvtrack.tracking.model.files import write_model

    logged = next(
        iter(logged_models(client, experiment_id, run_id)), None
    ) or client.create_logged_model(
        experiment_id, NAME, source_run_id=run_id, params=params, tags={EVALUATION: run_id}
    )
    if logged.status != LoggedModelStatus.READY:
        with TemporaryDirectory() as folder:
            model = Model(
                artifact_path=logged.artifact_location, run_id=run_id, model_id=logged.model_id
            )
            write_model(Path(folder), model, estimator, X, target)
            for entry in sorted(
                Path(folder).iterdir()
            ):  # one by one, so that a throttled server gets each once
                with TemporaryDirectory() as single:
                    entry.rename(Path(single, entry.name))
                    client.log_model_artifacts(logged.model_id, single)
        _link(client, run_id, logged, metrics)
        client.finalize_logged_model(logged.model_id, "READY")
    return f"models:/{logged.model_id}"


def load_model(client: MlflowClient, model_uri: str, *, trust: bool = False) -> Any:
    """The fitted estimator at a URI from `log_model`. Without `trust`, it may hold only known types."""
    from cvtrack.tracking.model.files import ESTIMATOR_FILES, read_model

    location = client.get_logged_model(model_uri.removeprefix("models:/")).artifact_location
    with TemporaryDirectory() as folder:
        for file in patiently(list_artifacts, location, tracking_uri=client.tracking_uri):
            if (name := PurePosixPath(file.path).name) in ESTIMATOR_FILES:
                download_file(client, location, name, Path(folder))
        return read_model(Path(folder), model_uri, trust=trust)


def _link(
    client: MlflowClient, run_id: str, logged: LoggedModel, metrics: dict[str, float]
) -> None:
    outputs = client.get_run(run_id).outputs
    if not outputs or all(output.model_id != logged.model_id for output in outputs.model_outputs):
        client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
    done = {metric.key for metric in logged.metrics or ()}
    points = []
    for key in metrics.keys() - done:
        # A model's metric is also a point of its run. Taking the time of the run's own point keeps that one point.
        history = client.get_metric_history(run_id, key)
        time = history[0].timestamp if history else logged.creation_timestamp
        points.append(Metric(key, metrics[key], time, step=0, model_id=logged.model_id))
    client.log_batch(run_id, metrics=points, synchronous=True)


def register_model(client: MlflowClient, name: str, run_id: str, model_uri: str) -> None:
    """Make a logged model a version of the registered model `name`, unless it is one already."""
    logged = client.get_logged_model(model_uri.removeprefix("models:/"))
    versions = registered_versions(client, run_id)
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    if not any(
        version.name == name and version.source == logged.artifact_location for version in versions
    ):
        # Given a `models:/` URI, a SQL registry would look for it in the global tracking store, not the client's.
        client.create_model_version(
            name, logged.artifact_location, run_id=run_id, model_id=logged.model_id
        )
