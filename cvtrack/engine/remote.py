"""What runs on a Dask worker. The Dask scheduler imports this module too, so heavy imports wait."""

import io
import pickle
import pkgutil
import sys
import threading
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import distributions
from typing import TYPE_CHECKING, Any

import cloudpickle

if TYPE_CHECKING:
    from cvtrack.engine.prefixes import Cache
    from cvtrack.engine.protocol import Outcome, Setting

# A fit sets the global random state and the warning filters, so two in one process would change each other's numbers.
_ONE_AT_A_TIME = threading.Lock()
_LIBRARIES = ("cvtrack", "scikit-learn", "numpy", "scipy", "pandas", "lightgbm", "xgboost", "xgboost-cpu", "catboost")


@dataclass(frozen=True)
class Resident:
    """The result of a task, so that Dask frees it when the coordinator is done, or dead."""

    setting: "Setting"
    own_names: frozenset[str]
    cache: "Cache"


def versions() -> dict[str, str]:
    """Of what decides the numbers."""
    found = {name: it.version for name in _LIBRARIES for it in list(distributions(name=name))[:1]}
    return {"Python": f"{sys.version_info.major}.{sys.version_info.minor}"} | found


def load(parcel: bytes, cache_bytes: int) -> Resident:
    from cvtrack.engine import fitting  # noqa: F401  (importing must not count against the first fit's time limit)
    from cvtrack.engine.prefixes import Cache

    with _ONE_AT_A_TIME:  # the worker is not ready until a fit that was given up on has ended
        _thread_pools()
        setting, own_names = pickle.loads(parcel)
        return Resident(setting, own_names, Cache(cache_bytes))


def fit(resident: Resident, task: bytes) -> "Outcome":
    from cvtrack.engine.fitting import run_fit

    with _ONE_AT_A_TIME, _thread_pools().limit(limits=resident.setting.threads):
        outcome = run_fit(pickle.loads(task), resident.setting, resident.cache)
    if not outcome.model:
        return outcome
    pickler = _ByName(model := io.BytesIO(), resident.own_names)
    pickler.dump(pickle.loads(outcome.model))
    return replace(outcome, model=model.getvalue())


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class _ByName(cloudpickle.Pickler):
    """The user's classes came here as copies. The final model must be made of the originals."""

    def __init__(self, file: io.BytesIO, names: frozenset[str]) -> None:
        super().__init__(file)
        self._names = names

    def reducer_override(self, value: Any) -> Any:
        if callable(value) and hasattr(value, "__qualname__"):
            name = f"{getattr(value, '__module__', '')}:{value.__qualname__}"
            if name in self._names:
                return pkgutil.resolve_name, (name,)
        return super().reducer_override(value)
