"""An evaluation's data, as an input of its run."""

import json
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag


def log_dataset(client: MlflowClient, run_id: str, facts: dict[str, Any]) -> None:
    """Safe to repeat. The digest is of every row, where MLflow's own covers the first 10,000."""
    data, source = facts["data"], facts["source"]
    if source["kind"] == "file":
        kind, where = "local", {"uri": source["location"]}
    else:
        kind, where = "code", {"tags": {"mlflow.source.name": source["location"] or "Python"}}
    profile = json.dumps({"num_rows": data["rows"], "num_columns": len(data["features"])})
    dataset = Dataset(
        source["name"][:250], data["digest"], kind, json.dumps(where), profile=profile
    )
    client.log_inputs(
        run_id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "evaluation")])]
    )
