"""The final model in MLflow: logged once, and linked to its run and its estimate.

`files` is imported only on need, since skops imports all of scikit-learn.
"""

from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from mlflow import MlflowClient
from mlflow.artifacts import list_artifacts
from mlflow.entities import LoggedModel, LoggedModelOutput, LoggedModelStatus, Metric
from mlflow.exceptions import MlflowException

from cvtrack.common.types import Estimator
from cvtrack.data.tasks.task import Task
from cvtrack.tracking.client import download_file
from cvtrack.tracking.ownership import logged_models, registered_versions
from cvtrack.tracking.tags import EVALUATION
from cvtrack.tracking.throttling import call_patiently


def log_model(
    client: MlflowClient,
    run_id: str,
    experiment_id: str,
    estimator: Estimator,
    X: Any,
    task: Task,
    *,
    params: dict[str, str],
    metrics: dict[str, float],
) -> str:
    """Log a run's fitted estimator, and return its URI. A second call only completes the first."""
    from mlflow.models import Model

    from cvtrack.tracking.model.files import write_model

    if existing := logged_models(client, experiment_id, run_id):
        logged = existing[0]
    else:
        logged = client.create_logged_model(
            experiment_id, "model", source_run_id=run_id, params=params, tags={EVALUATION: run_id}
        )
    if logged.status != LoggedModelStatus.READY:
        with TemporaryDirectory() as folder:
            model = Model(
                artifact_path=logged.artifact_location, run_id=run_id, model_id=logged.model_id
            )
            write_model(Path(folder), model, estimator, X, task)
            _upload(client, logged, Path(folder))
        _link_to_run(client, run_id, logged, metrics)
        client.finalize_logged_model(logged.model_id, "READY")
    return f"models:/{logged.model_id}"


def load_model(client: MlflowClient, model_uri: str, *, trust: bool = False) -> Estimator:
    """Return the estimator at a URI from `log_model`. Without `trust`, only known types load."""
    location = client.get_logged_model(model_uri.removeprefix("models:/")).artifact_location
    return load_estimator(client, location, model_uri, trust)


def load_estimator(client: MlflowClient, location: str, model_uri: str, trust: bool) -> Estimator:
    """Return the estimator in a folder of an artifact store. Messages call it by `model_uri`."""
    from cvtrack.tracking.model.files import ESTIMATOR_FILES, read_model

    with TemporaryDirectory() as folder:
        for file in call_patiently(list_artifacts, location, tracking_uri=client.tracking_uri):
            if (name := PurePosixPath(file.path).name) in ESTIMATOR_FILES:
                download_file(client, location, name, Path(folder))
        return read_model(Path(folder), model_uri, trust=trust)


def register_model(client: MlflowClient, name: str, run_id: str, model_uri: str) -> None:
    """Make a logged model a version of the registered model `name`, unless it is one already."""
    logged = client.get_logged_model(model_uri.removeprefix("models:/"))
    # Given a `models:/` URI, a SQL registry would look in the global store, and not in the
    # client's.
    source = logged.artifact_location
    versions = registered_versions(client, run_id)
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    if not any(version.name == name and version.source == source for version in versions):
        client.create_model_version(name, source, run_id=run_id, model_id=logged.model_id)


def _upload(client: MlflowClient, logged: LoggedModel, folder: Path) -> None:
    """Upload a folder's entries one by one, so that a throttled server gets each only once."""
    for entry in sorted(folder.iterdir()):
        with TemporaryDirectory() as single:
            entry.rename(Path(single, entry.name))
            client.log_model_artifacts(logged.model_id, single)


def _link_to_run(
    client: MlflowClient, run_id: str, logged: LoggedModel, metrics: dict[str, float]
) -> None:
    outputs = client.get_run(run_id).outputs
    if not outputs or all(output.model_id != logged.model_id for output in outputs.model_outputs):
        client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
    points = []
    for key in metrics.keys() - {metric.key for metric in logged.metrics or ()}:
        # A model's metric is also a point of its run. With the same time, it adds no second one.
        history = client.get_metric_history(run_id, key)
        time = history[0].timestamp if history else logged.creation_timestamp
        points.append(Metric(key, metrics[key], time, step=0, model_id=logged.model_id))
    client.log_batch(run_id, metrics=points, synchronous=True)
