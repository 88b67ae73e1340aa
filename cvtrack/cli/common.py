"""Options and output that commands share. Commands import the rest when they run, so that `--help` is quick."""

import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Annotated, Any

import typer

from cvtrack.exceptions import CvtrackError

RunId = Annotated[str, typer.Argument(metavar="RUN_ID", help="The run id of an evaluation.")]
TrackingUri = Annotated[
    str | None,
    typer.Option(
        metavar="URI", help="The MLflow store. By default MLFLOW_TRACKING_URI, or ./mlflow.db."
    ),
]
Json = Annotated[
    bool,
    typer.Option("--json", help="Print one JSON object, and nothing else, on standard output."),
]


def report(work: Callable[[], Any], as_json: bool) -> Any:
    """Print what `work` returns: its text, or its `to_dict()`. What anything else prints goes to standard error."""
    try:
        with redirect_stdout(sys.stderr):
            result = work()
    except CvtrackError as error:
        if error.result:
            _print(error.result, as_json)
        raise
    _print(result, as_json)
    return result


def _print(result: Any, as_json: bool) -> None:
    print(json.dumps(result.to_dict(), allow_nan=False) if as_json else result)
