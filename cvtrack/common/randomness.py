"""The global random generators, which some estimators draw from."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from cvtrack.common.seeds import derive

_GENERATORS = threading.RLock()


def reseed(seed: int) -> None:
    """Whatever draws from the global generators must not depend on what this worker did before."""
    seed = derive(seed, "global")
    random.seed(seed)
    np.random.seed(seed)


@contextmanager
def global_generators_borrowed() -> Iterator[None]:
    """Hold the global generators for one fit or score, in a process that is not ours, and restore their state.

    Two fits on different threads would otherwise change each other's numbers.
    """
    with _GENERATORS:
        states = random.getstate(), np.random.get_state()
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
