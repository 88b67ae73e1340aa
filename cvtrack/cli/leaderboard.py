"""`cvtrack list`."""

from typing import Annotated

import typer

from cvtrack.cli.common import Json, TrackingUri, report

Experiment = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="The MLflow experiment. By default MLFLOW_EXPERIMENT_NAME, or all."
    ),
]


def leaderboard(
    experiment: Experiment = None, tracking_uri: TrackingUri = None, as_json: Json = False
) -> None:
    """List evaluations, best first, in groups that can be compared."""
    from cvtrack.tracking.search_runs import find_leaderboard

    report(lambda: find_leaderboard(tracking_uri, experiment), as_json)
