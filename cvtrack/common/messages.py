"""Messages to the user. They go through the logger named `cvtrack`."""

import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context

from cvtrack.common.text import printable

logger = logging.getLogger("cvtrack")

_verbose = ContextVar("verbose", default=True)


class _ConsoleHandler(logging.Handler):
    """Prints to standard error, unless the user's own handlers print the message already."""

    def emit(self, record: logging.LogRecord) -> None:
        handlers = [*logger.handlers, *(logging.getLogger().handlers if logger.propagate else ())]
        for handler in handlers:
            on_console = getattr(handler, "stream", None) in (sys.stdout, sys.stderr)
            if on_console and record.levelno >= handler.level:
                return
        print(record.getMessage(), file=sys.stderr, flush=True)


def _prepare(record: logging.LogRecord) -> bool:
    """Make a message safe to print, and return whether it is wanted."""
    record.msg = printable(str(record.msg))
    return _verbose.get() or record.levelno >= logging.ERROR


logger.addFilter(_prepare)
logger.addHandler(_ConsoleHandler())
if not logger.level:
    logger.setLevel(logging.INFO)


@contextmanager
def verbosity(verbose: bool) -> Iterator[None]:
    """Drop all messages but errors inside the block, unless `verbose`."""
    token = _verbose.set(verbose and _verbose.get())
    try:
        yield
    finally:
        _verbose.reset(token)


def is_verbose() -> bool:
    """Return whether progress is to be shown."""
    return _verbose.get() and logger.isEnabledFor(logging.INFO)


def start_thread(work: Callable[[], object], name: str) -> threading.Thread:
    """Start a daemon thread that is as verbose as the calling one."""
    thread = threading.Thread(target=copy_context().run, args=(work,), name=name, daemon=True)
    thread.start()
    return thread
