import sys
from types import ModuleType

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(60, 3)), columns=["a", "b", "c"])
    return X.assign(y=(X["a"] + random.normal(size=60) > 0).astype(int), patient=[f"P{at // 5}" for at in range(60)])


@pytest.fixture
def notebook(monkeypatch):
    """Runs code as a script or a notebook's cell would, each time in a new `__main__`."""

    def run(source, **names):
        main = ModuleType("__main__")
        monkeypatch.setitem(sys.modules, "__main__", main)
        vars(main).update(names)
        exec(source, vars(main))
        return main

    return run
