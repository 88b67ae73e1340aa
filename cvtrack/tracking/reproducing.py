"""What a reproduction reads from its original's run, and adds to its own."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cvtrack.tracking.client import connected, download_file

VERDICT = "cvtrack.verdict"


def download_files(
    run_id: str, tracking_uri: str | None, names: Iterable[str], folder: Path
) -> str:
    """Put those artifacts in `folder`, and return the name of the run's experiment."""
    with connected(tracking_uri) as client:
        run = client.get_run(run_id)
        for name in names:
            download_file(client, run.info.artifact_uri, name, folder)
        return client.get_experiment(run.info.experiment_id).name


def log_verdict(run_id: str, tracking_uri: str | None, report: dict[str, Any]) -> None:
    with connected(tracking_uri) as client:
        client.log_text(run_id, json.dumps(report, indent=2), "reproduction.json")
        client.set_tag(run_id, VERDICT, report["verdict"], synchronous=True)
