"""`cvtrack ui`."""

from typing import Annotated

import typer

from cvtrack.cli.common import TrackingUri

Port = Annotated[
    int | None,
    typer.Option(
        min=1, max=65_535, envvar="MLFLOW_PORT", help="By default the one in printed links, 5000."
    ),
]


def ui(tracking_uri: TrackingUri = None, port: Port = None) -> None:
    """Serve MLflow's UI for this store, to this machine only."""
    from cvtrack.tracking.ui import serve

    serve(tracking_uri, port)
