"""MLflow and scikit-learn hold half a million objects and no garbage. Scanning them takes a third of a small job."""

import atexit
import gc
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

_MANY_MODULES = 500


@contextmanager
def collecting_rarely() -> Iterator[None]:
    young, *older = gc.get_threshold()
    modules = len(sys.modules)
    gc.set_threshold(young and max(young, 100_000), *older)
    atexit.unregister(_skip_last_collections)
    atexit.register(_skip_last_collections)
    try:
        yield
    finally:
        # This makes all objects old without a scan. Done after every call, it would keep a loop's garbage for good.
        if len(sys.modules) - modules > _MANY_MODULES and not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()
        gc.set_threshold(young, *older)


def _skip_last_collections() -> None:
    """Python makes several as it exits. They are kept if a file is still open for writing, since they may flush it."""
    kinds = (io.BufferedWriter, io.BufferedRandom)
    if not any(_is_unflushed(it) for it in gc.get_objects() if type(it) in kinds):
        gc.freeze()


def _is_unflushed(file: Any) -> bool:
    with suppress(OSError, ValueError):  # closed, or no real file
        return file.fileno() > 2
    return False
