"""Reaching an MLflow store, without touching MLflow's global state.

MLflow takes seconds to import, so this package imports it only where it is needed.
"""

import logging
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import unquote

from cvtrack.common.host import shared_change
from cvtrack.common.text import redact
from cvtrack.exceptions import CvtrackError, InputError
from cvtrack.tracking.context import launcher_folder
from cvtrack.tracking.database import check_schema, creation_guarded
from cvtrack.tracking.errors import store_error
from cvtrack.tracking.probing import probe
from cvtrack.tracking.throttling import PatientClient, call_patiently

if TYPE_CHECKING:
    from mlflow import MlflowClient

_CLIENT_VARIABLES = {
    # By default, one call to a dead server blocks for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
_PAGE_SIZE = 1000
_SQLITE = "sqlite:///"
_UNENCODED_PASSWORD = re.compile(
    r"https?://[^/?#]*:[^/?#]*[/?#].*@|[\w+]+://[^/]*(:[^/]*@.*@|\s.*@)"
)


@contextmanager
def connected(tracking_uri: str | None) -> Iterator["MlflowClient"]:
    """Give a client for a store that exists. Any error in the block becomes a `TrackingError`."""
    uri = resolve_uri(tracking_uri)
    with client_settings():
        try:
            yield open_client(uri)
        except CvtrackError:
            raise
        except Exception as error:
            raise store_error(uri, error) from None  # the original may quote a password


def resolve_uri(given: str | None) -> str:
    """Return the tracking URI that is in force, with a SQLite path made absolute."""
    uri = given or _default_uri()
    if (path := _sqlite_path(uri)) and not path.is_absolute():
        # `mlflow run` passes a relative path on as it is, to a process in another folder.
        base = Path.cwd() if given else launcher_folder() or Path.cwd()
        return f"{_SQLITE}{base / uri.removeprefix(_SQLITE)}"
    if _UNENCODED_PASSWORD.match(uri):
        # Parsers would take a part of the password for the host, and quote it in their errors.
        raise InputError(
            "The password in the tracking URI holds a character such as / ? # @ or a space. "
            "Percent-encode it, or set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD "
            "instead."
        )
    return uri


def is_remote(uri: str) -> bool:
    return uri.startswith(("http", "databricks"))


def open_client(uri: str, create: bool = False) -> "MlflowClient":
    """Return a client for a store that answers. With `create`, a missing database is made."""
    path = _sqlite_path(uri)
    if path and not create and not path.exists():
        raise InputError(
            f"There is no MLflow store at {path}. Go to the folder that holds mlflow.db, or name "
            "the store with --tracking-uri or MLFLOW_TRACKING_URI."
        )
    if path and path.exists() and not (path.is_file() and os.access(path, os.R_OK)):
        raise InputError(
            f"{path} is not a file that you can read. Name another store with --tracking-uri."
        )
    if cause := probe(uri):
        raise store_error(uri, cause)
    from mlflow import MlflowClient

    with creation_guarded(path) if path else nullcontext():
        if not path or path.exists():
            check_schema(uri, may_create=create)
        return cast(MlflowClient, PatientClient(MlflowClient(uri)))


@shared_change
def client_settings() -> Iterator[None]:
    """Set what MLflow takes only from the environment. The user's own values stand."""
    added = {name: value for name, value in _CLIENT_VARIABLES.items() if name not in os.environ}
    os.environ.update(added)

    # This logger repeats each error that MLflow also raises, with a traceback for every retry.
    def is_warning(record: logging.LogRecord) -> bool:
        return record.levelno == logging.WARNING

    database_logger = logging.getLogger("mlflow.store.db.utils")
    database_logger.addFilter(is_warning)
    try:
        yield
    finally:
        database_logger.removeFilter(is_warning)
        for name in added:
            os.environ.pop(name, None)


def every_page(search: Callable[..., Any], *arguments: Any, **options: Any) -> Iterator[Any]:
    """Yield all results of one of the client's search methods."""
    token = None
    while True:
        page = search(*arguments, max_results=_PAGE_SIZE, page_token=token, **options)
        yield from page
        if not (token := page.token):
            return


def download_file(client: "MlflowClient", location: str, name: str, folder: Path) -> Path:
    """Put one file from an artifact location into a folder, and return its path.

    The client's own method also searches the logged models, which not every server has.
    """
    from mlflow.artifacts import download_artifacts

    root, mark, query = location.partition("?")
    uri = f"{root.rstrip('/')}/{name}{mark}{query}"
    return Path(
        call_patiently(
            download_artifacts, uri, dst_path=str(folder), tracking_uri=client.tracking_uri
        )
    )


def ui_root(uri: str) -> str:
    if uri.startswith("http"):
        return redact(uri).rstrip("/")
    return f"http://127.0.0.1:{os.environ.get('MLFLOW_PORT', 5000)}"


def run_url(uri: str, experiment_id: str, run_id: str) -> str:
    # Without the workflow type, a new browser opens the view for GenAI.
    return (
        f"{ui_root(uri)}/#/experiments/{experiment_id}/runs/{run_id}?workflowType=machine_learning"
    )


def _default_uri() -> str:
    # The report of a dead server should not have to wait for MLflow's import.
    if "mlflow" not in sys.modules and (uri := os.environ.get("MLFLOW_TRACKING_URI")):
        return uri
    import mlflow

    return mlflow.get_tracking_uri()


def _sqlite_path(uri: str) -> Path | None:
    if not uri.startswith(_SQLITE):
        return None
    return Path(unquote(uri.removeprefix(_SQLITE).partition("?")[0]))
