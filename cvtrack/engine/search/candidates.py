"""Making an estimator ready for the workers: seeded, held to its threads, and given a key."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline

from cvtrack.adapters import scikit_learn_private
from cvtrack.adapters.pipelines import estimators_in, is_plain_pipeline, predictor_of
from cvtrack.adapters.registry import adapter_for
from cvtrack.common.hashing import short_hash
from cvtrack.common.model_names import BASELINE
from cvtrack.common.pickling import pickle_by_name
from cvtrack.common.seeds import derive_seed
from cvtrack.common.text import describe_value, is_plain
from cvtrack.common.types import Estimator
from cvtrack.config.model import Model
from cvtrack.config.options import Procedure
from cvtrack.config.space import all_dimensions
from cvtrack.data.dataset import Dataset
from cvtrack.engine.fit.internal_cv.adapt import adapt_internal_cv
from cvtrack.engine.messages import Candidate, Prefix
from cvtrack.engine.search.inputs import check_input


def make_candidate(
    model: Model,
    estimator: Estimator,
    suggested: dict[str, Any],
    procedure: Procedure,
    data: Dataset,
) -> Candidate:
    """Change `estimator` in place, and pack it. `suggested` is its params as Optuna saw them."""
    if model.name != BASELINE:  # a constant reads no features, and any other was checked before
        check_input(estimator, data)
    _set_positive_class(estimator, data)
    adapt_internal_cv(estimator, data)
    params = estimator.get_params(deep=True)
    estimator.set_params(**_seeds_and_threads(estimator, params, procedure))
    _add_missing_params(estimator, params, procedure)
    _pin_transform_output(params.values())

    # The key is not a hash of the pickle, which can differ between processes: a resumed evaluation
    # must find its fits again. The params count too, since a model function may give two
    # estimators for the same suggestions.
    outline = {path: _outline(value) for path, value in params.items()}
    key = short_hash(repr((model.name, type(estimator).__name__, suggested, outline)), 32)
    return Candidate(model.name, key, pickle_by_name(estimator), _prefixes(model, estimator))


def _set_positive_class(estimator: Estimator, data: Dataset) -> None:
    if data.task.positive is not None:
        predictor = predictor_of(estimator)
        adapter_for(predictor).set_positive_class(predictor, data.task.positive_label)


def _seeds_and_threads(
    estimator: Estimator, params: dict[str, Any], procedure: Procedure
) -> dict[str, int]:
    changes = {}
    for path, value in params.items():
        owner_path, _, name = path.rpartition("__")
        owner = params.get(owner_path, estimator)
        adapter = adapter_for(owner)
        if adapter.is_seed_param(owner, name) and value is None:
            changes[path] = derive_seed(procedure.seed, "estimator", path)
        elif adapter.is_thread_param(owner, name, value):
            changes[path] = procedure.threads
    return changes


def _add_missing_params(estimator: Estimator, params: dict[str, Any], procedure: Procedure) -> None:
    to_be_fitted = {id(part) for part, _ in estimators_in(estimator)}  # so nothing that is frozen
    for path, part in {"": estimator, **params}.items():
        if id(part) in to_be_fitted:
            seed = derive_seed(procedure.seed, "estimator", path)
            if missing := adapter_for(part).missing_params(part, seed, procedure.threads):
                part.set_params(**missing)


def _pin_transform_output(parts: Iterable[Any]) -> None:
    """Write the global `transform_output` into each step, so that it holds in production."""
    output = get_config()["transform_output"]
    if output == "default":
        return
    for part in parts:
        is_step = hasattr(part, "set_output") and not isinstance(part, type | Pipeline)
        if is_step and not scikit_learn_private.output_setting(part):
            # This fails if it holds a step that ignores the global setting too.
            with suppress(ValueError):
                part.set_output(transform=output)


def _outline(value: Any) -> Any:
    """Return a param as plain values, with only a name for each object."""
    if isinstance(value, list | tuple):
        return [_outline(item) for item in value]
    if isinstance(value, dict):
        return {describe_value(key): _outline(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _outline(value.tolist())
    return value if is_plain(value) else getattr(value, "__qualname__", type(value).__name__)


def _prefixes(model: Model, estimator: Estimator) -> tuple[Prefix, ...]:
    """Return the prefixes that trials may share: those before a tuned step or the last one."""
    if not is_plain_pipeline(estimator):
        return ()
    tuned_steps = {path.partition("__")[0] for path, _ in all_dimensions(model.space)}
    steps = estimator.steps
    prefixes, digest = [], ""
    for n_steps, (name, step) in enumerate(steps[:-1], 1):
        digest = short_hash(f"{digest} {name}".encode() + pickle_by_name(step).content, 32)
        next_name = steps[n_steps][0]
        if model.function or next_name in tuned_steps or n_steps == len(steps) - 1:
            prefixes.append(Prefix(n_steps, digest))
    return tuple(prefixes)
