"""`cvtrack holdout`."""

from pathlib import Path
from typing import Annotated

import typer

from cvtrack.cli.common import Json, RunId, TrackingUri, report


def holdout(
    run_id: RunId,
    data: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="The table that was evaluated, if it has moved."),
    ] = None,
    table: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", help="The second table that `holdout` names, if it has moved."
        ),
    ] = None,
    trust: Annotated[
        bool, typer.Option("--trust", help="Load a model or scorer that can run any code.")
    ] = False,
    tracking_uri: TrackingUri = None,
    as_json: Json = False,
) -> None:
    """Score the final model on the sealed rows, and count the look."""
    from cvtrack.api.holdout import score as scoring

    report(
        lambda: scoring.holdout(
            run_id, data=data, table=table, trust=trust, tracking_uri=tracking_uri
        ),
        as_json,
    )
