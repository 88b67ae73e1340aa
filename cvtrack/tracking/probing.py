"""Whether a store's server is there at all. MLflow itself takes minutes to find out."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import Thread

SILENCE_SECONDS = 5.0
_TRIES = 3


def probe(uri: str) -> Exception | None:
    """Why the server cannot be reached, if it cannot. Only the first contact is timed, so that a busy one passes."""
    # Imports come before the clock starts: on a loaded machine they take longer than any answer.
    if uri.startswith("http"):
        import requests  # noqa: F401

        return _ask(partial(_web, uri))
    if uri.startswith(("postgresql", "mysql", "mssql")):
        from sqlalchemy import NullPool, create_engine

        engine = create_engine(uri, poolclass=NullPool)
        return _ask(lambda: engine.connect().close())
    return None


def _web(uri: str) -> None:
    import requests

    # Any answer will do, a failed handshake too: the real client has the certificates and credentials.
    with suppress(requests.exceptions.SSLError):
        requests.get(
            f"{uri.rstrip('/')}/health", timeout=2 * SILENCE_SECONDS, allow_redirects=False
        )


def _ask(contact: Callable[[], object]) -> Exception | None:
    """On a thread, since no client's own time limit covers the name look-up and each of a host's addresses."""
    answers: SimpleQueue[Exception | None] = SimpleQueue()

    def attempt() -> None:
        for left in reversed(range(_TRIES)):
            try:
                contact()
            except Exception as error:
                if left:
                    time.sleep(0.3)
                    continue
                answers.put(error)
            else:
                answers.put(None)
            return

    Thread(target=attempt, name="cvtrack-probe", daemon=True).start()
    try:
        return answers.get(timeout=SILENCE_SECONDS)
    except Empty:
        return TimeoutError(f"no answer within {SILENCE_SECONDS:g} s")
