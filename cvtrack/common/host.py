"""Temporary changes to the state of the user's process, undone when our last call ends."""

import sys
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import wraps
from typing import Any


def shared_change(change: Callable[..., Iterator[None]]) -> Callable[..., Any]:
    """Like `contextmanager`, but overlapping blocks with equal arguments share one change.

    The first block to start makes the change, and the last to end undoes it. If each saved and
    restored the state for itself, a block on another thread could save the changed state, and put
    that back for good.
    """
    make_change: Callable[..., AbstractContextManager[None]] = contextmanager(change)
    lock = threading.Lock()
    open_blocks = Counter[tuple[Any, ...]]()
    undo: dict[tuple[Any, ...], ExitStack] = {}

    @contextmanager
    @wraps(change)
    def block(*arguments: Any) -> Iterator[None]:
        with lock:
            if not open_blocks[arguments]:
                undo[arguments] = ExitStack()
                undo[arguments].enter_context(make_change(*arguments))
            open_blocks[arguments] += 1
        try:
            yield
        finally:
            with lock:
                open_blocks[arguments] -= 1
                if not open_blocks[arguments]:
                    undo.pop(arguments).close()

    return block


@shared_change
def warning_filters_restored() -> Iterator[None]:
    """Put the warning filters back afterwards.

    Every public function runs inside this. `warnings.catch_warnings` is not thread-safe, and
    libraries use it on our threads too.
    """
    with warnings.catch_warnings():
        yield


@shared_change
def importable(folder: str) -> Iterator[None]:
    """Let the modules in a folder be imported. It is searched last, to hide no library."""
    if folder in sys.path:
        yield
        return
    sys.path.append(folder)
    try:
        yield
    finally:
        with suppress(ValueError):
            sys.path.remove(folder)
