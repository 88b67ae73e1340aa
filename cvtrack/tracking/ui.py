"""MLflow's UI, on loopback."""

import os
import socket
from pathlib import Path
from urllib.parse import urlsplit

from cvtrack.common.messages import printable, redact, say
from cvtrack.exceptions import InputError
from cvtrack.tracking.client import connected, is_remote, resolve_uri, ui_root
from cvtrack.tracking.views import EVALUATIONS, VIEW, view_link

_HOST = "127.0.0.1"
_MOST_LINKS = 10


def serve(tracking_uri: str | None, port: int | None) -> None:
    """Print a link to each experiment's evaluations, and serve them until interrupted."""
    uri = resolve_uri(tracking_uri)
    if uri.startswith("databricks"):
        raise InputError(
            "This store is a Databricks workspace, which has its own UI. Open the workspace."
        )
    root = ui_root(uri)
    if not is_remote(uri):
        port = port or urlsplit(root).port
        root = f"http://{_HOST}:{port}"
        _check_free(port or 0)
    with connected(uri) as client:
        experiments = [it for it in client.search_experiments() if VIEW + EVALUATIONS in it.tags]
    links = [
        f"{it.name}: {root}/{view_link(it.experiment_id, EVALUATIONS)}"
        for it in experiments[:_MOST_LINKS]
    ]
    print(
        printable("\n".join(links or [f"{root}/#/experiments?workflowType=machine_learning"])),
        flush=True,
    )
    if is_remote(uri):
        say("This store is a server with its own UI, so there is nothing to start.")
        return

    from mlflow.cli import cli

    say(f"Serving {redact(uri)}. The links work in a few seconds. Ctrl-C stops it.")
    os.environ.setdefault(
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false"
    )  # several processes, for GenAI alone
    options = {"backend-store-uri": uri, "host": _HOST, "port": port, "workers": 1}
    # Otherwise an experiment that is made in the UI takes artifacts only through this server.
    options["default-artifact-root"] = Path("mlruns").absolute().as_uri()
    cli(
        [
            "server",
            "--uvicorn-opts=--log-level warning",
            *(f"--{name}={value}" for name, value in options.items()),
        ]
    )


def _check_free(port: int) -> None:
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"Cannot serve on port {port}: {os.strerror(error.errno or 0)}. Stop what is using it, or set MLFLOW_PORT "
            "to another port, which printed links then use too."
        ) from error
