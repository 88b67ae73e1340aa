"""What runs on a Dask worker. The Dask scheduler imports this module too, so heavy imports wait."""

import pickle
import sys
import threading
from functools import cache
from typing import TYPE_CHECKING, Any

from cvtrack.common.packages import versions_of

if TYPE_CHECKING:
    from cvtrack.engine.messages import Outcome
    from cvtrack.engine.workers.payload import WorkerState

# A fit sets the global random state and the warning filters, so two in one process would change
# each other's numbers.
_ONE_AT_A_TIME = threading.Lock()


def versions(packages: list[str]) -> dict[str, str]:
    """Return the version of Python, and of those packages that are installed."""
    return {"Python": f"{sys.version_info.major}.{sys.version_info.minor}"} | versions_of(packages)


def load(payload: bytes, cache_bytes: int) -> "WorkerState":
    """Return the state as a task's result, so that Dask frees it when the coordinator is gone."""
    from cvtrack.engine.workers.payload import WorkerState

    with _ONE_AT_A_TIME:  # the worker is not ready until a fit that was given up on has ended
        _thread_pools()
        return WorkerState(pickle.loads(payload), cache_bytes)


def fit(state: "WorkerState", arguments: bytes) -> "Outcome":
    with _ONE_AT_A_TIME, _thread_pools().limit(limits=state.context.threads):
        return state.run(*pickle.loads(arguments))


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
