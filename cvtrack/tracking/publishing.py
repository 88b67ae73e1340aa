"""The last steps of an upload: the record, the report and the final model."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cvtrack.record import Record
from cvtrack.spec.labels import label
from cvtrack.storage import FORMAT as FORMAT_VERSION
from cvtrack.storage import write_record
from cvtrack.tracking.layout import estimates
from cvtrack.tracking.model import log_model
from cvtrack.tracking.node import ARTIFACTS, FORMAT, MODEL_URI, Node, safe_key
from cvtrack.tracking.tree import Tree


def publish(tree: Tree, top: Node, record: Record, model: Any, X: Any, register_as: str | None) -> str:
    """Complete the evaluation's run, and return the URI of its model."""
    with TemporaryDirectory() as folder:
        write_record(record, Path(folder))
        tree.client.log_artifacts(tree.run_id, folder, ARTIFACTS)
    uri = log_model(
        tree.client,
        tree.run_id,
        tree.experiment.experiment_id,
        model,
        X,
        record.about.target,
        params={safe_key(path): label(value) for path, value in record.final["params"].items()},
        metrics={name: it for name, it in estimates(record, record.headline).items() if name.startswith("nested_")},
        register=register_as,
    )
    tree.write(replace(top, status="FINISHED", tags={MODEL_URI: uri, FORMAT: str(FORMAT_VERSION)}))
    return uri
