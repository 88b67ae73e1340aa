"""Importing MLflow makes a million objects and no garbage. By default, Python would scan them a dozen times."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collecting_rarely() -> Iterator[None]:
    young, *older = gc.get_threshold()
    gc.set_threshold(young and max(young, 100_000), *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)


def skip_last_collections() -> None:
    """At the exit of our own program, they would take a second."""
    # Python empties the modules that outlive it, which closes any file that the user's code has left open in one.
    kept: list[object] = list(sys.modules.values())
    kept.append(kept)
    gc.freeze()
