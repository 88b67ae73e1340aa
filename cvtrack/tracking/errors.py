"""What a failed request to MLflow means, and what to tell the user about it."""

import os
import re
from typing import Any

from cvtrack.common.text import join_sentences, redact
from cvtrack.exceptions import CvtrackError, TrackingError

_SECRET_VARIABLES = ("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN")
_MAX_CAUSE_LENGTH = 400
_REMEDIES = {
    401: (
        "It wants a valid login: set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or a "
        "token."
    ),
    403: (
        "It denies you permission: ask the owner of the experiment for it, or use an experiment "
        "of your own."
    ),
    404: "The server does not have this, or does not offer it.",
    429: "It keeps refusing requests as too many. Try again later.",
}
# MLflow's client reports a 429 as an internal error, and keeps the status only in its message.
_THROTTLED = re.compile(
    "too many 429 error|error code 429|429 Client Error|REQUEST_LIMIT_EXCEEDED|RESOURCE_EXHAUSTED"
)


def store_error(uri: str, error: BaseException) -> TrackingError:
    return TrackingError(f"Cannot use the MLflow store at {redact(uri)}. {explain(error)}")


def explain(error: BaseException) -> str:
    """Return the remedy for a failed request, and its cause without any password."""
    if isinstance(error, CvtrackError):
        return str(error)
    cause = str(error) if _http_status(error) else f"{type(error).__name__}: {error}"
    for variable in _SECRET_VARIABLES:
        if secret := os.environ.get(variable, "").strip():
            cause = cause.replace(secret, "***")
    cause = redact(" ".join(cause.split()))
    if len(cause) >= _MAX_CAUSE_LENGTH:
        half = _MAX_CAUSE_LENGTH // 2
        cause = f"{cause[:half]} ... {cause[-half:]}"
    return join_sentences(_remedy(error), f"The cause: {cause}")


def is_denial(error: BaseException) -> bool:
    """Return whether the login is wrong, or lacks a permission."""
    return _http_status(error) in (401, 403)


def is_refusal(error: BaseException) -> bool:
    """Return whether the same request would fail again, however well the server and network are."""
    if status := _http_status(error):
        return status < 500 and status not in (408, 429)
    return not isinstance(error, OSError)


def is_throttled(error: BaseException) -> bool:
    return bool(_THROTTLED.search(str(error)))


def _remedy(error: BaseException) -> str | None:
    status = 429 if is_throttled(error) else _http_status(error)
    if isinstance(error, ImportError):
        return f"It needs the package {error.name or 'named below'}. Install that."
    if status in _REMEDIES:
        return _REMEDIES[status]
    if isinstance(error, OSError) and error.filename:
        return "Check that this path exists on this machine, and that you may write there."
    return None if is_refusal(error) else "Check the tracking URI, and that the server is running."


def _http_status(error: Any) -> int:
    """Return the status in an error of MLflow or of requests, or 0."""
    if hasattr(error, "get_http_status_code"):
        return error.get_http_status_code()
    return getattr(getattr(error, "response", None), "status_code", 0)
