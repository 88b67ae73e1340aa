"""The global random generators that some estimators draw from."""

import random
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from cvtrack.adapters.registry import adapters_with_state
from cvtrack.common.seeds import derive_seed

_GENERATORS = threading.RLock()


def reseed(seed: int) -> None:
    """Seed every global generator, so that earlier fits have no effect."""
    global_seed = derive_seed(seed, "global")
    random.seed(global_seed)
    np.random.seed(global_seed)
    for adapter in adapters_with_state():
        adapter.reseed(global_seed)


@contextmanager
def global_generators_borrowed() -> Iterator[None]:
    """Hold the global generators for one fit or score, and restore their state afterwards.

    This is for work in the user's own process. Two fits on different threads would otherwise
    change each other's numbers.
    """
    with _GENERATORS, ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        for adapter in adapters_with_state():
            undo.enter_context(adapter.generator_restored())
        yield
