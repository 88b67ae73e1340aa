"""Finding out whether a store's server is there at all. MLflow itself takes minutes."""

import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from cvtrack.common.messages import start_thread

SILENCE_SECONDS = 5.0
_TRIES = 3


def probe(uri: str) -> Exception | None:
    """Return why the server cannot be reached. Only the first contact is timed."""
    # Imports come before the clock starts: on a loaded machine they take longer than any answer.
    if uri.startswith("http"):
        import requests

        def ask_for_health() -> None:
            # Any answer will do, even a failed handshake. The real client has the certificates.
            with suppress(requests.exceptions.SSLError):
                requests.get(
                    f"{uri.rstrip('/')}/health", timeout=2 * SILENCE_SECONDS, allow_redirects=False
                )

        return _error_within_limit(ask_for_health)
    if uri.startswith(("postgresql", "mysql", "mssql")):
        from sqlalchemy import NullPool, create_engine

        engine = create_engine(uri, poolclass=NullPool)
        return _error_within_limit(lambda: engine.connect().close())
    return None


def _error_within_limit(contact: Callable[[], object]) -> Exception | None:
    # No client's own time limit covers the name look-up and all of a host's addresses.
    answers: SimpleQueue[Exception | None] = SimpleQueue()
    start_thread(lambda: answers.put(_last_error(contact)), "cvtrack-probe")
    try:
        return answers.get(timeout=SILENCE_SECONDS)
    except Empty:
        return TimeoutError(f"no answer within {SILENCE_SECONDS:g} s")


def _last_error(contact: Callable[[], object]) -> Exception | None:
    for attempt in range(1, _TRIES + 1):
        try:
            contact()
            break
        except Exception as error:
            if attempt == _TRIES:
                return error
            time.sleep(0.3)
    return None
