"""`cvtrack compare`."""

from typing import Annotated

import typer

from cvtrack.cli.common import Json, TrackingUri, report

RunIds = Annotated[
    list[str],
    typer.Argument(
        metavar="RUN_ID...", help="Evaluations of the same rows and splits. One: its models."
    ),
]
MetricName = Annotated[
    str | None, typer.Option(metavar="NAME", help="By default, the first run's first metric.")
]


def compare(
    run_ids: RunIds,
    metric: MetricName = None,
    tracking_uri: TrackingUri = None,
    as_json: Json = False,
) -> None:
    """Say which evaluation or model is better, by paired differences."""
    from cvtrack.api import compare as comparison

    report(lambda: comparison.compare(*run_ids, metric=metric, tracking_uri=tracking_uri), as_json)
