"""Serving MLflow's UI, on loopback."""

import os
import socket
from pathlib import Path
from urllib.parse import urlsplit

from cvtrack.common.messages import logger
from cvtrack.common.text import printable, redact
from cvtrack.exceptions import InputError
from cvtrack.tracking.client import connected, is_remote, resolve_uri, ui_root
from cvtrack.tracking.views import EVALUATIONS_VIEW, VIEW_PREFIX, view_link

_HOST = "127.0.0.1"
_MAX_LINKS = 10


def serve_ui(tracking_uri: str | None, port: int | None) -> None:
    """Print a link to each experiment's evaluations, and serve them until interrupted."""
    uri = resolve_uri(tracking_uri)
    if uri.startswith("databricks"):
        raise InputError(
            "This store is a Databricks workspace, which has its own UI. Open the workspace."
        )
    if is_remote(uri):
        _print_links(uri, ui_root(uri))
        logger.info("This store is a server with its own UI, so there is nothing to start.")
        return
    port = port or urlsplit(ui_root(uri)).port or 0
    _check_free(port)
    _print_links(uri, f"http://{_HOST}:{port}")
    from mlflow.cli import cli

    logger.info(f"Serving {redact(uri)}. The links work in a few seconds. Ctrl-C stops it.")
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")  # it is only for GenAI
    options = {
        "backend-store-uri": uri,
        # Otherwise an experiment that is made in the UI takes artifacts only through this server.
        "default-artifact-root": Path("mlruns").absolute().as_uri(),
        "host": _HOST,
        "port": port,
        "workers": 1,
        "uvicorn-opts": "--log-level warning",
    }
    cli(["server", *(f"--{name}={value}" for name, value in options.items())])


def _print_links(uri: str, root: str) -> None:
    with connected(uri) as client:
        experiments = client.search_experiments()
    links = [
        f"{experiment.name}: {root}/{view_link(experiment.experiment_id, EVALUATIONS_VIEW)}"
        for experiment in experiments
        if VIEW_PREFIX + EVALUATIONS_VIEW in experiment.tags
    ]
    lines = links[:_MAX_LINKS] or [f"{root}/#/experiments?workflowType=machine_learning"]
    print(printable("\n".join(lines)), flush=True)


def _check_free(port: int) -> None:
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"Cannot serve on port {port}: {os.strerror(error.errno or 0)}. Stop what is using it, "
            "or set MLFLOW_PORT to another port, which printed links then use too."
        ) from error
