"""Waiting when a server answers "429 Too Many Requests"."""

import re
import time
from collections.abc import Callable
from functools import partial
from random import Random
from typing import Any

MAX_WAIT_SECONDS = 180.0
"""How long one call is tried for, while the server keeps saying that."""
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 8.0


class PatientClient:
    """An MLflow client whose calls wait and try again when they are throttled.

    Only the one call is repeated, so the work before it is kept. A call should therefore make few requests.
    """

    def __init__(self, client: Any) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._client, name)
        return partial(patiently, member) if callable(member) else member


def patiently(call: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Make a call, with growing pauses for as long as it is throttled."""
    deadline, pause = time.monotonic() + MAX_WAIT_SECONDS, _FIRST_PAUSE_SECONDS
    while True:
        try:
            return call(*arguments, **options)
        except Exception as error:
            if not is_throttled(error) or time.monotonic() > deadline:
                raise
        time.sleep(
            pause * Random().uniform(0.5, 1.5)
        )  # uneven, so that threads do not all come back together
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


def is_throttled(error: BaseException) -> bool:
    """MLflow's client reports a 429 as an internal error, and keeps the status only in its message."""
    pattern = r"too many 429 error|error code 429|429 Client Error|REQUEST_LIMIT_EXCEEDED|RESOURCE_EXHAUSTED"
    return bool(re.search(pattern, str(error)))
