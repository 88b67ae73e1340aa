"""Reading an evaluation back from MLflow. Nothing that is fetched here is executed."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from cvtrack.common.errors import show_argument
from cvtrack.common.text import redact
from cvtrack.evaluation.record import Record
from cvtrack.evaluation.record_io import read_record
from cvtrack.exceptions import InputError
from cvtrack.tracking.client import download_file
from cvtrack.tracking.tags import EVALUATION, FORMAT, LEVEL, RECORD_FOLDER

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run


def find_top_run(client: "MlflowClient", run_id: object) -> "Run":
    """Return the top run of the evaluation that a run belongs to. A result stands for its run."""
    from mlflow.exceptions import MlflowException

    run_id = getattr(run_id, "run_id", run_id)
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


def fetch_record(client: "MlflowClient", top: "Run") -> Record:
    run_id = top.info.run_id
    if FORMAT not in top.data.tags:
        raise InputError(
            f"The evaluation {run_id} has no result: its status is {top.info.status}. If it is "
            f"no longer running, finish it on the machine that started it: cvtrack resume {run_id}"
        )
    with TemporaryDirectory() as folder:
        return read_record(
            lambda name: download_file(
                client, top.info.artifact_uri, f"{RECORD_FOLDER}/{name}", Path(folder)
            )
        )
