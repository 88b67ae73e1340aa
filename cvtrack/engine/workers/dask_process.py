"""What runs on a Dask worker. The Dask scheduler imports this module too, so heavy imports wait."""

import pickle
import sys
import threading
from functools import cache
from importlib.metadata import distributions
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cvtrack.engine.messages import Outcome
    from cvtrack.engine.workers.payload import WorkerState

# A fit sets the global random state and the warning filters, so two in one process would change
# each other's numbers.
_ONE_AT_A_TIME = threading.Lock()
_LIBRARIES = (
    "cvtrack",
    "scikit-learn",
    "numpy",
    "scipy",
    "pandas",
    "lightgbm",
    "xgboost",
    "xgboost-cpu",
    "catboost",
)


def versions() -> dict[str, str]:
    """Of what decides the numbers."""
    found = {name: it.version for name in _LIBRARIES for it in list(distributions(name=name))[:1]}
    return {"Python": f"{sys.version_info.major}.{sys.version_info.minor}"} | found


def load(parcel: bytes, cache_bytes: int) -> "WorkerState":
    """The state is the result of a task, so that Dask frees it when the coordinator is done, or dead."""
    from cvtrack.engine.workers.payload import WorkerState

    with _ONE_AT_A_TIME:  # the worker is not ready until a fit that was given up on has ended
        _thread_pools()
        return WorkerState(pickle.loads(parcel), cache_bytes)


def fit(state: "WorkerState", task: bytes) -> "Outcome":
    with _ONE_AT_A_TIME, _thread_pools().limit(limits=state.setting.threads):
        return state.run(*pickle.loads(task))


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
