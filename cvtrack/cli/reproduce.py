"""`cvtrack reproduce`."""

import json
import os
import subprocess
from pathlib import Path
from typing import Annotated, Any

import typer

from cvtrack.cli.common import Json, RunId, TrackingUri, report
from cvtrack.cli.options import Cluster, Jobs

_FRESH = "Run in a new virtual environment, with the run's package versions."
_TRUST = "Import the modules and load the pickles that the run names. Both can run any code."


def reproduce(
    run_id: RunId,
    data: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Your copy of the run's table.")
    ] = None,
    trust: Annotated[bool, typer.Option("--trust", help=_TRUST)] = False,
    fresh_env: Annotated[bool, typer.Option("--fresh-env", help=_FRESH)] = False,
    tolerance: Annotated[
        float | None, typer.Option(metavar="X", help="Relative. By default 1e-6.")
    ] = None,
    n_jobs: Jobs = None,
    cluster: Cluster = None,
    experiment: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default the original's.")
    ] = None,
    resume: Annotated[
        str | None, typer.Option(metavar="RUN_ID", help="Finish this reproduction.")
    ] = None,
    tracking_uri: TrackingUri = None,
    as_json: Json = False,
) -> None:
    """Refit an evaluation on its stored splits, and say whether the numbers are the same. Exits with 1 if not."""
    from cvtrack.api.reproduce import rerun
    from cvtrack.api.reproduce.changed import ChangedDataError
    from cvtrack.tracking.context import as_typed

    given = {
        "data": data and as_typed(data),
        "tolerance": tolerance,
        "n_jobs": n_jobs,
        "cluster": cluster,
    }
    given |= {"experiment": experiment, "resume": resume}
    options: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    if fresh_env:
        typed = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        raise typer.Exit(
            _afresh(
                run_id, tracking_uri, trust, [*typed, *["--trust"] * trust, *["--json"] * as_json]
            )
        )

    try:
        outcome = report(
            lambda: rerun.reproduce(run_id, trust=trust, tracking_uri=tracking_uri, **options),
            as_json,
        )
    except ChangedDataError as error:
        print(json.dumps(error.to_dict()) if as_json else f"Verdict: {error.verdict}\n{error}")
        raise typer.Exit(1) from None
    raise typer.Exit(int(outcome.verdict == "different"))


def _afresh(run_id: str, tracking_uri: str | None, trust: bool, options: list[str]) -> int:
    from cvtrack.api.reproduce.fresh_env import fresh_python
    from cvtrack.api.reproduce.stored_run import fetch_stored
    from cvtrack.tracking.client import resolve_uri

    stored = fetch_stored(run_id, tracking_uri, trust)
    # The URI may hold a password, and anyone on the machine can read a command line.
    environment = os.environ | {"MLFLOW_TRACKING_URI": resolve_uri(tracking_uri)}
    with fresh_python(stored) as python:
        command = [str(python), "-P", "-m", "cvtrack", "reproduce", stored.result.run_id, *options]
        return subprocess.run(command, env=environment).returncode
