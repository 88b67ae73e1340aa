"""Making an estimator ready for the workers: seeded, held to its threads, and keyed."""

from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline

from cvtrack.adapters.pipelines import is_stepwise
from cvtrack.common.labels import is_plain, label
from cvtrack.common.pickling import pickle_by_name
from cvtrack.common.seeds import derive
from cvtrack.config.model import Model
from cvtrack.config.options import Procedure
from cvtrack.config.space import Choices, Space
from cvtrack.data.dataset import Dataset
from cvtrack.engine.fit.internal_cv.adapt import settle
from cvtrack.engine.messages import Candidate

_THREAD_PARAMS = ("n_jobs", "nthread", "num_threads", "thread_count")


def make_candidate(
    model: Model, estimator: Any, suggested: dict[str, Any], procedure: Procedure, data: Dataset
) -> Candidate:
    """`suggested` holds the trial's params as Optuna saw them. `estimator` is changed in place."""
    settle(estimator, data)
    settings = estimator.get_params(deep=True)
    changes = {}
    for path, value in settings.items():
        owner, _, name = path.rpartition("__")
        if name == "random_state" and value is None:
            changes[path] = derive(procedure.seed, "estimator", path)
        elif name in _THREAD_PARAMS:
            # None means one job in scikit-learn, and every core in the boosting libraries.
            native = not type(settings.get(owner, estimator)).__module__.startswith("sklearn.")
            if value is not None or (native and name == "n_jobs"):
                changes[path] = procedure.threads
    estimator.set_params(**changes)
    _keep_output(settings.values())

    # A pickle can differ between processes, and a resumed evaluation must find its fits again. A
    # function may give two estimators for the same trial params, so their plain settings count too.
    plain = {path: _sketch(value) for path, value in settings.items()}
    identity = repr((model.name, type(estimator).__name__, suggested, plain))
    return Candidate(
        model.name,
        _digest(identity.encode()),
        pickle_by_name(estimator),
        _prefixes(model, estimator),
    )


def _keep_output(parts: Iterable[Any]) -> None:
    """The final model must transform as it did when scored, also where `sklearn.set_config` was never called."""
    if (output := get_config()["transform_output"]) != "default":
        for part in parts:
            is_step = hasattr(part, "set_output") and not isinstance(part, type | Pipeline)
            if is_step and not getattr(part, "_sklearn_output_config", None):
                with suppress(
                    ValueError
                ):  # it holds a step that takes no notice of the setting either
                    part.set_output(transform=output)


def _sketch(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_sketch(item) for item in value]
    if isinstance(value, dict):
        return {label(key): _sketch(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _sketch(value.tolist())
    return value if is_plain(value) else getattr(value, "__qualname__", type(value).__name__)


def _prefixes(model: Model, estimator: Any) -> tuple[tuple[int, str], ...]:
    if not is_stepwise(estimator):
        return ()
    tuned = {path.partition("__")[0] for path in _paths(model.space)}
    prefixes, lineage = [], ""
    for count, (_, step) in enumerate(estimator.steps[:-1], 1):
        lineage = _digest(lineage.encode() + pickle_by_name(step).content)
        if model.function or count == len(estimator) - 1 or estimator.steps[count][0] in tuned:
            prefixes.append((count, lineage))
    return tuple(prefixes)


def _paths(space: Space) -> list[str]:
    branches = [
        branch for it in space.values() if isinstance(it, Choices) for branch in it.under.values()
    ]
    return [*space, *(path for branch in branches for path in _paths(branch))]


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:32]
