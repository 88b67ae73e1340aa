"""What is logged on a fold's run at the end: its fitted model, and the output of `on_fold`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from cvtrack.common.types import Estimator
from cvtrack.evaluation.on_fold import FoldOutput
from cvtrack.exceptions import InputError
from cvtrack.tracking.node import safe_key
from cvtrack.tracking.ownership import runs_tagged
from cvtrack.tracking.study_tables import log_as_tables
from cvtrack.tracking.tags import KEY

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

    from cvtrack.tracking.run_writer import RunWriter

_MODEL_FOLDER = "model"
_OUTPUT_FOLDER = "on_fold"


def log_fold_model(writer: "RunWriter", path: tuple[str, ...], estimator: Estimator) -> None:
    from cvtrack.tracking.model.files import write_estimator

    with TemporaryDirectory() as folder:
        file = write_estimator(Path(folder), estimator).file
        writer.client.log_artifact(writer.run_id_of(path), str(Path(folder, file)), _MODEL_FOLDER)


def load_fold_model(
    client: "MlflowClient", top: "Run", path: tuple[str, ...], trust: bool
) -> Estimator:
    from cvtrack.tracking.model.logged_model import load_estimator

    key = "/".join((top.data.tags[KEY], *path))
    for run in runs_tagged(client, top.info.experiment_id, KEY, key):
        root, mark, query = run.info.artifact_uri.partition("?")
        name = f"runs:/{run.info.run_id}/{_MODEL_FOLDER}"
        return load_estimator(client, f"{root}/{_MODEL_FOLDER}{mark}{query}", name, trust)
    raise InputError("That fold's run has been deleted, and its model with it. Restore the run.")


def log_fold_output(writer: "RunWriter", path: tuple[str, ...], output: FoldOutput) -> None:
    """Log the tables and figures. The numbers go with the fold's other metrics."""
    run_id = writer.run_id_of(path)
    tables = {
        f"{_OUTPUT_FOLDER}/{safe_key(name)}.json": text for name, text in output.tables.items()
    }
    log_as_tables(writer, run_id, tables)
    with TemporaryDirectory() as folder:
        for name, image in output.figures.items():
            file = Path(folder, f"{safe_key(name)}.png")
            file.write_bytes(image)
            writer.client.log_artifact(run_id, str(file), _OUTPUT_FOLDER)
