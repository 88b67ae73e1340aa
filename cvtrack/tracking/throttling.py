"""Waiting when a server answers "429 Too Many Requests"."""

import time
from collections.abc import Callable
from functools import partial
from random import Random
from typing import Any

from cvtrack.tracking.errors import is_throttled

MAX_WAIT_SECONDS = 180.0
"""How long one call is tried for, while the server keeps saying that."""

_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 8.0


class PatientClient:
    """An MLflow client whose calls wait and try again when they are throttled.

    A call is repeated whole, so each should make only a few requests.
    """

    def __init__(self, client: Any) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._client, name)
        return partial(call_patiently, member) if callable(member) else member


def call_patiently(call: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Make a call, with growing pauses for as long as it is throttled."""
    deadline = time.monotonic() + MAX_WAIT_SECONDS
    pause = _FIRST_PAUSE_SECONDS
    while True:
        try:
            return call(*arguments, **options)
        except Exception as error:
            if not is_throttled(error) or time.monotonic() > deadline:
                raise
        time.sleep(pause * Random().uniform(0.5, 1.5))  # so that threads do not return together
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
