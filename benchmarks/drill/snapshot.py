"""All that MLflow holds of an evaluation, without the ids and times that differ from run to run."""

from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Run

import cvtrack
from cvtrack.tracking.client import every_page

_ID_TAGS = {"mlflow.parentRunId", "cvtrack.evaluation", "cvtrack.key", "cvtrack.model_uri", "mlflow.note.content"}
_ID_TAGS |= {"cvtrack.git_commit", "cvtrack.git_dirty"}  # so that the checkout can be worked on meanwhile


def snapshot(client: MlflowClient, experiment_id: str) -> dict[str, Any]:
    """Of an experiment that should hold one evaluation and nothing else. A doubled run or point shows."""
    runs = {run.info.run_id: run for run in every_page(client.search_runs, [experiment_id])}

    def path(run: Run) -> str:
        parent = run.data.tags.get("mlflow.parentRunId")
        return f"{path(runs[parent])}/{run.info.run_name}" if parent else ""

    found: dict[str, Any] = {"runs": sorted(map(path, runs.values()))}
    for run_id, run in runs.items():
        found |= {f"{path(run)} {part}": value for part, value in _contents(client, run).items()}
        if not path(run):
            result = cvtrack.load(run_id, tracking_uri=client.tracking_uri)
            for name in ("summary", "folds", "trials", "predictions"):
                found[name] = getattr(result, name).drop(columns="seconds", errors="ignore").to_csv()
    found["models"] = [(str(model.status), model.params) for model in client.search_logged_models([experiment_id])]
    return found


def differences(one: dict[str, Any], other: dict[str, Any]) -> list[str]:
    keys = sorted(key for key in one.keys() | other.keys() if one.get(key) != other.get(key))
    return [f"{key}: {one.get(key)!r:.400} != {other.get(key)!r:.400}" for key in keys]


def _contents(client: MlflowClient, run: Run) -> dict[str, Any]:
    run_id, found = run.info.run_id, {"status": run.info.status, "params": run.data.params}
    found["inputs and outputs"] = len(run.inputs.dataset_inputs), len(run.outputs.model_outputs)
    found |= {f"tag {key}": key in _ID_TAGS or value for key, value in run.data.tags.items()}
    for name in run.data.metrics:
        found[f"metric {name}"] = sorted((point.step, point.value) for point in client.get_metric_history(run_id, name))
    if run.data.tags["cvtrack.level"] not in ("trial", "inner_fold"):
        folders = [None, *(artifact.path for artifact in client.list_artifacts(run_id) if artifact.is_dir)]
        found["files"] = sorted(
            artifact.path for folder in folders for artifact in client.list_artifacts(run_id, folder)
        )
    return found
