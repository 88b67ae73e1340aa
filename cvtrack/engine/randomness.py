"""The global random generators, which some estimators draw from."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from cvtrack.splits.seeds import derive


def reseed(seed: int) -> None:
    """Whatever draws from the global generators must not depend on what this worker did before."""
    seed = derive(seed, "global")
    random.seed(seed)
    np.random.seed(seed)


@contextmanager
def random_state_kept() -> Iterator[None]:
    """For fits and scores in the user's own process."""
    states = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
