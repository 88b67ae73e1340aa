"""Reaching an MLflow store, without touching MLflow's global state."""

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
from cvtrack.common.messages import redact
from cvtrack.exceptions import CvtrackError, InputError, TrackingError
from cvtrack.tracking.context import launcher_folder
from cvtrack.tracking.creating import creation_guarded
from cvtrack.tracking.database import check_schema
from cvtrack.tracking.probing import probe
from cvtrack.tracking.throttling import PatientClient, is_throttled, patiently

if TYPE_CHECKING:
    from mlflow import MlflowClient

# By default one call to a dead server blocks for four minutes, and ending a run prints to standard output.
_SETTINGS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
_SETTINGS |= {"MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false"}
_PAGE = 1000
_SECRETS = ("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN")
_REMEDIES = {
    401: "It wants a valid login: set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or a token.",
    403: "It denies you permission: ask the owner of the experiment for it, or use an experiment of your own.",
    404: "The server does not have this, or does not offer it.",
    429: "It keeps refusing requests as too many. Try again later.",
}


def is_remote(uri: str) -> bool:
    return uri.startswith(("http", "databricks"))


def resolve_uri(given: str | None) -> str:
    """The tracking URI, with a SQLite path made absolute."""
    # Importing MLflow takes seconds, which a dead server's report should not wait for.
    uri = (
        given
        or ("mlflow" not in sys.modules and os.environ.get("MLFLOW_TRACKING_URI"))
        or _mlflows_uri()
    )
    if (path := _sqlite_path(uri)) and not path.is_absolute():
        # `mlflow run` passes a relative path on as it is, to a process in another folder.
        base = Path.cwd() if given else launcher_folder() or Path.cwd()
        return f"sqlite:///{base / uri.removeprefix('sqlite:///')}"
    if re.match(r"https?://[^/?#]*:[^/?#]*[/?#].*@", uri) or re.match(
        r"[\w+]+://[^/]*(:[^/]*@.*@|\s.*@)", uri
    ):
        # Parsers would take a part of the password for the host, and quote it in their errors.
        raise InputError(
            "The password in the tracking URI holds a character such as / ? # @ or a space. Percent-encode it, or "
            "set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD instead."
        )
    return uri


def _mlflows_uri() -> str:
    import mlflow

    return mlflow.get_tracking_uri()


def _sqlite_path(uri: str) -> Path | None:
    return (
        Path(unquote(uri.removeprefix("sqlite:///").partition("?")[0]))
        if uri.startswith("sqlite:///")
        else None
    )


def open_client(uri: str, create: bool = False) -> "MlflowClient":
    path = _sqlite_path(uri)
    if path and not create and not path.exists():
        raise InputError(
            f"There is no MLflow store at {path}. Go to the folder that holds mlflow.db, or name the store with "
            "--tracking-uri or MLFLOW_TRACKING_URI."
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
    """MLflow takes these only from the environment. The user's own values stand."""
    added = {name: value for name, value in _SETTINGS.items() if name not in os.environ}
    os.environ.update(added)

    def only_warnings(record: logging.LogRecord) -> bool:
        """It also raises each error that it logs, and would print a traceback for every retry."""
        return record.levelno == logging.WARNING

    logger = logging.getLogger("mlflow.store.db.utils")
    logger.addFilter(only_warnings)
    try:
        yield
    finally:
        logger.removeFilter(only_warnings)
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


def store_error(uri: str, error: BaseException) -> TrackingError:
    return TrackingError(f"Cannot use the MLflow store at {redact(uri)}. {explain(error)}")


def explain(error: BaseException) -> str:
    """Return the remedy for a failed request, and its cause without any password."""
    if isinstance(error, CvtrackError):
        return str(error)
    cause = str(error) if _status(error) else f"{type(error).__name__}: {error}"
    for secret in filter(None, (os.environ.get(name, "").strip() for name in _SECRETS)):
        cause = cause.replace(secret, "***")
    cause = redact(" ".join(cause.split()))
    cause = cause if len(cause) < 400 else f"{cause[:200]} ... {cause[-200:]}"
    return f"{_remedy(error)}The cause: {cause}"


def _remedy(error: BaseException) -> str:
    status = 429 if is_throttled(error) else _status(error)
    if isinstance(error, ImportError):
        return f"It needs the package {error.name or 'named below'}. Install that. "
    if status in _REMEDIES:
        return f"{_REMEDIES[status]} "
    if isinstance(error, OSError) and error.filename:
        return "Check that this path exists on this machine, and that you may write there. "
    return "" if is_refusal(error) else "Check the tracking URI, and that the server is running. "


def is_denial(error: BaseException) -> bool:
    return _status(error) in (401, 403)


def is_refusal(error: BaseException) -> bool:
    """Whether the same request would probably fail again, however well the server and the network are."""
    status = _status(error)
    return status < 500 and status not in (408, 429) if status else not isinstance(error, OSError)


def _status(error: Any) -> int:
    """The HTTP status in an error of MLflow or of requests, and else 0."""
    if hasattr(error, "get_http_status_code"):
        return error.get_http_status_code()
    return getattr(getattr(error, "response", None), "status_code", 0)


def every_page(search: Callable[..., Any], *arguments: Any, **options: Any) -> Iterator[Any]:
    token = None
    while True:
        page = search(*arguments, max_results=_PAGE, page_token=token, **options)
        yield from page
        if not (token := page.token):
            return


def download_file(client: "MlflowClient", location: str, name: str, folder: Path) -> Path:
    """Put one file from an artifact location into a folder, and return its path.

    The client's own method also searches the logged models, which not every server has, and hides the cause of errors.
    """
    from mlflow.artifacts import download_artifacts

    root, mark, query = location.partition("?")
    uri = f"{root.rstrip('/')}/{name}{mark}{query}"
    return Path(
        patiently(download_artifacts, uri, dst_path=str(folder), tracking_uri=client.tracking_uri)
    )


def ui_root(uri: str) -> str:
    local = f"http://127.0.0.1:{os.environ.get('MLFLOW_PORT', 5000)}"
    return redact(uri).rstrip("/") if uri.startswith("http") else local


def run_url(uri: str, experiment_id: str, run_id: str) -> str:
    """Without the workflow type, a new browser opens the view for GenAI."""
    return (
        f"{ui_root(uri)}/#/experiments/{experiment_id}/runs/{run_id}?workflowType=machine_learning"
    )
