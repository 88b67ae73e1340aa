"""Importing MLflow makes a million objects and no garbage. By default, Python would scan them a dozen times."""

import gc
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
