"""What stops an evaluation from outside, turned into exceptions, so that its runs can be closed."""

import signal
import sqlite3
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cvtrack.engine.home import home
from cvtrack.exceptions import CvtrackError, Terminated

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def signals_raise() -> Iterator[None]:
    """SIGTERM and a closed terminal end the program as Ctrl-C does, unless it has its own plans for them."""

    def stop(number: int, frame: Any) -> None:
        # `mlflow run` follows Ctrl-C with SIGTERM, which must not cut short the ending that is
        # under way.
        if not isinstance(sys.exception(), KeyboardInterrupt | SystemExit):
            raise Terminated(130)

    main = threading.current_thread() is threading.main_thread()
    taken = [number for number in _SIGNALS if main and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # whoever read our messages has gone
        raise
    except (OSError, sqlite3.DatabaseError) as error:
        raise CvtrackError(
            f"Cannot keep the journal under {home()}: {error}. Free some space there, or move that "
            "folder and set CVTRACK_HOME to its new place."
        ) from error
