"""Turning signals and a full disk into exceptions, so that an evaluation can close its runs."""

import signal
import sqlite3
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from cvtrack.common.errors import Terminated
from cvtrack.engine.journal import cvtrack_home
from cvtrack.exceptions import CvtrackError

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def signals_raise() -> Iterator[None]:
    """Let SIGTERM and a closed terminal raise as Ctrl-C does, unless the program handles them."""

    def stop(number: int, frame: object) -> None:
        # `mlflow run` follows Ctrl-C with SIGTERM, which must not cut short the ending that is
        # under way.
        if not isinstance(sys.exception(), KeyboardInterrupt | SystemExit):
            raise Terminated(130)

    is_main = threading.current_thread() is threading.main_thread()
    taken = [
        number for number in _SIGNALS if is_main and signal.getsignal(number) == signal.SIG_DFL
    ]
    for number in taken:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def disk_errors() -> Iterator[None]:
    """Report a failure of the journal's disk as a `CvtrackError`, with the remedy."""
    try:
        yield
    except BrokenPipeError:  # whoever read our messages has gone
        raise
    except (OSError, sqlite3.DatabaseError) as error:
        raise CvtrackError(
            f"Cannot keep the journal under {cvtrack_home()}: {error}. Free some space there, or "
            "move that folder and set CVTRACK_HOME to its new place."
        ) from error
