"""Seeds, and the global random generators that some estimators draw from."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from cvtrack.common.hashing import short_hash

_GENERATORS = threading.RLock()


def derive_seed(seed: int, *path: object) -> int:
    """Return the seed for one use of randomness, named by a path such as `("outer", 2)`.

    Each use has its own name, so adding one moves no other seed. The result is below 2**31,
    which every library accepts.
    """
    name = "/".join(map(str, (seed, *path)))
    return int(short_hash(name, 8), 16) >> 1


def reseed(seed: int) -> None:
    """Seed Python's and NumPy's global generators, so that earlier fits have no effect."""
    global_seed = derive_seed(seed, "global")
    random.seed(global_seed)
    np.random.seed(global_seed)


@contextmanager
def global_generators_borrowed() -> Iterator[None]:
    """Hold the global generators for one fit or score, and restore their state afterwards.

    This is for work in the user's own process. Two fits on different threads would otherwise
    change each other's numbers.
    """
    with _GENERATORS:
        python_state, numpy_state = random.getstate(), np.random.get_state()
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
