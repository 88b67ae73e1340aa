"""Reading an evaluation back from MLflow. Nothing that is fetched is executed or unpickled unasked."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from cvtrack.api.result import Result
from cvtrack.common.messages import redact
from cvtrack.evaluation.record_io import read_record
from cvtrack.exceptions import InputError, show_argument
from cvtrack.tracking.client import connected, download_file, run_url
from cvtrack.tracking.holdout_log import looks_at
from cvtrack.tracking.tags import ARTIFACTS, EVALUATION, FORMAT, LEVEL, MODEL_URI

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run


def evaluation_run(client: "MlflowClient", run_id: str) -> "Run":
    """The top run of the evaluation that `run_id` belongs to."""
    from mlflow.exceptions import MlflowException

    run_id = getattr(run_id, "run_id", run_id)  # a Result stands for its run
    if not isinstance(run_id, str) or not re.fullmatch("[0-9a-f]{32}", run_id.strip()):
        shown = show_argument(redact(run_id) if isinstance(run_id, str) else run_id)
        raise InputError(
            f"{shown} is not a run id, which has 32 hex digits. `cvtrack list` shows them."
        )
    try:
        run = client.get_run(run_id.strip())
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        raise InputError(
            f"There is no run {run_id} in {redact(client.tracking_uri)}. Check the id, or name the "
            "right store with --tracking-uri or MLFLOW_TRACKING_URI."
        ) from None
    if run.data.tags.get(LEVEL) not in (None, "evaluation") and EVALUATION in run.data.tags:
        run = client.get_run(run.data.tags[EVALUATION])
    if run.data.tags.get(LEVEL) != "evaluation":
        raise InputError(
            f"The run {run_id} is not a cvtrack evaluation. `cvtrack list` shows those that are."
        )
    return run


def fetch(run_id: str, tracking_uri: str | None, trust: bool = False) -> Result:
    with connected(tracking_uri) as client:
        run = evaluation_run(client, run_id)
        run_id, tags, uri = run.info.run_id, run.data.tags, client.tracking_uri
        if FORMAT not in tags:
            raise InputError(
                f"The evaluation {run_id} has no result: its status is {run.info.status}. If it is "
                "no longer running, finish it on the machine that started it: cvtrack resume "
                f"{run_id}"
            )
        with TemporaryDirectory() as folder:
            record = read_record(
                lambda name: download_file(
                    client, run.info.artifact_uri, f"{ARTIFACTS}/{name}", Path(folder)
                )
            )
        looks = looks_at(client.get_experiment(run.info.experiment_id), run)

    def model() -> Any:
        from cvtrack.tracking.model.logged_model import load_model

        if not tags[MODEL_URI]:
            raise InputError(
                f"The final model of {run_id} was not logged. Run it again with `log_model` set to "
                "true."
            )
        with connected(uri) as client:
            return load_model(client, tags[MODEL_URI], trust=trust)

    return Result(
        record, run_id, run_url(uri, run.info.experiment_id, run_id), tags[MODEL_URI], model, looks
    )
