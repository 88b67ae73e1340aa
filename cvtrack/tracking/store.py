"""Reaching an MLflow store, without touching MLflow's global state."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from filelock import FileLock

from cvtrack.errors import CvtrackError, InputError, TrackingError
from cvtrack.home import home
from cvtrack.tracking.launcher import launcher_folder

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

LOCAL_UI = "http://127.0.0.1:5000"
# By default one call to a dead server blocks for four minutes, and ending a run prints to standard output.
_SETTINGS = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true"}
_SETTINGS |= {"MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false"}


def redact(text: str) -> str:
    """Remove the credentials and query string from every URL in `text`."""
    text = re.sub(r"(\w://)[^\s]*@", r"\1", text)
    return re.sub(r"(\w://[^\s?#]*)\?[^\s'\"]*", r"\1", text)


def is_remote(uri: str) -> bool:
    return uri.startswith(("http", "databricks"))


def resolve_uri(given: str | None) -> str:
    """The tracking URI, with a SQLite path made absolute."""
    import mlflow

    uri = given or mlflow.get_tracking_uri()
    if (path := _sqlite_path(uri)) and not path.is_absolute():
        # `mlflow run` passes a relative path on as it is, to a process in another folder.
        base = Path.cwd() if given else launcher_folder() or Path.cwd()
        return f"sqlite:///{base / uri.removeprefix('sqlite:///')}"
    return uri


def _sqlite_path(uri: str) -> Path | None:
    return Path(unquote(uri.removeprefix("sqlite:///").partition("?")[0])) if uri.startswith("sqlite:///") else None


def open_client(uri: str, create: bool = False) -> "MlflowClient":
    from mlflow import MlflowClient

    path = _sqlite_path(uri)
    if path and not create and not path.exists():
        raise InputError(
            f"There is no MLflow store at {path}. Go to the folder that holds mlflow.db, or name the store with "
            "--tracking-uri or MLFLOW_TRACKING_URI."
        )
    # Processes that create one store at once crash in each other's migrations.
    lock = FileLock(home() / "locks" / sha256(uri.encode()).hexdigest()[:32]) if path else nullcontext()
    with lock, _quiet("mlflow.store.db.utils"):
        return MlflowClient(uri)


@contextmanager
def _quiet(name: str) -> Iterator[None]:
    def serious(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.WARNING

    logging.getLogger(name).addFilter(serious)
    try:
        yield
    finally:
        logging.getLogger(name).removeFilter(serious)


@contextmanager
def client_settings() -> Iterator[None]:
    """MLflow takes these only from the environment. The user's own values stand."""
    added = {name: value for name, value in _SETTINGS.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


@contextmanager
def connected(tracking_uri: str | None) -> Iterator["MlflowClient"]:
    """A client for a store that exists. Whatever goes wrong with it becomes a `TrackingError`."""
    uri = resolve_uri(tracking_uri)
    with client_settings():
        try:
            yield open_client(uri)
        except CvtrackError:
            raise
        except Exception as error:
            raise store_error(uri, error) from None  # the original may quote a password


def store_error(uri: str, error: BaseException | str) -> TrackingError:
    cause = redact(" ".join(str(error).split()))
    cause = cause if len(cause) < 400 else f"{cause[:200]} ... {cause[-200:]}"
    return TrackingError(
        f"Cannot use the MLflow store at {redact(uri)}. Check the tracking URI, the server and your credentials. "
        f"The cause: {cause}"
    )


def find_runs(client: "MlflowClient", experiment_id: str, condition: str, **options: Any) -> Iterator["Run"]:
    """All matches, page after page."""
    token = None
    while True:
        page = client.search_runs([experiment_id], condition, max_results=1000, page_token=token, **options)
        yield from page
        if not (token := page.token):
            return


def ui_root(uri: str) -> str:
    return redact(uri).rstrip("/") if uri.startswith("http") else LOCAL_UI


def run_url(uri: str, experiment_id: str, run_id: str) -> str:
    """Without the workflow type, a new browser opens the view for GenAI."""
    return f"{ui_root(uri)}/#/experiments/{experiment_id}/runs/{run_id}?workflowType=machine_learning"
