"""The last steps of an upload: the record, the report and the final model."""

from dataclasses import replace
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cvtrack.record import Record
from cvtrack.report.description import description
from cvtrack.report.html import render
from cvtrack.storage import FORMAT as FORMAT_VERSION
from cvtrack.storage import write_record
from cvtrack.stored_names import ARTIFACTS, FORMAT, MODEL_URI, REPORT, TRACK
from cvtrack.text.labels import label
from cvtrack.text.messages import say
from cvtrack.tracking.layout import estimates
from cvtrack.tracking.model import log_model
from cvtrack.tracking.node import Node, safe_key
from cvtrack.tracking.tree import Tree
from cvtrack.tracking.views import save_views

_DESCRIPTION = "mlflow.note.content"
_MOST_LETTERS = 8_000
"""MLflow cuts off a longer tag."""


def publish(tree: Tree, top: Node, record: Record, model: Any, X: Any, register_as: str | None) -> str:
    """Complete the evaluation's run, and return the URI of its model. Without a model, that is empty."""
    with TemporaryDirectory() as folder:
        Path(folder, ARTIFACTS).mkdir()
        write_record(record, Path(folder, ARTIFACTS))
        Path(folder, REPORT).write_text(_report(record, tree.run_id), encoding="utf-8")
        tree.client.log_artifacts(tree.run_id, folder)
    uri = "" if model is None else _log_model(tree, record, model, X, register_as)
    links = save_views(tree.client, tree.experiment.experiment_id, tree.run_id, record, top.tags[TRACK] == "trials")
    tags = {_DESCRIPTION: _description(tree, record, links), MODEL_URI: uri, FORMAT: str(FORMAT_VERSION)}
    tree.write(replace(top, status="FINISHED", tags=tags))
    return uri


def _log_model(tree: Tree, record: Record, model: Any, X: Any, register_as: str | None) -> str:
    return log_model(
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


def _report(record: Record, run_id: str) -> str:
    """A fault in a picture would recur on every `resume`, and must not keep the numbers from being stored."""
    try:
        return render(record, run_id)
    except Exception as error:
        message = f"The report could not be drawn, which is a fault in cvtrack: {error!r}. The result is not affected."
        say(message)
        return f'<meta charset="utf-8">{escape(message)}'


def _description(tree: Tree, record: Record, links: dict[str, str]) -> str:
    """What the user has written there stays, below it."""
    own = description(record, tree.run_id, links)
    written = tree.client.get_run(tree.run_id).data.tags.get(_DESCRIPTION, "")
    both = f"{own}\n\n{written}".strip()
    return written if own in written or len(both) > _MOST_LETTERS else both
