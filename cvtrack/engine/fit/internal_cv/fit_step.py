"""Making the splits that an estimator draws for itself follow `groups` and `time`.

Estimators are recognised by their parameters, not their classes: anything with a `cv` gets a
splitter of ours for the length of one fit.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from inspect import signature
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.frozen import FrozenEstimator

from cvtrack.common.seeds import derive
from cvtrack.data.dataset import Dataset, take

_ROUNDS = ("early_stopping_rounds", "early_stopping_round")


def fit_step(
    step: Any,
    method: str,
    X: Any,
    weights: dict[str, Any],
    data: Dataset,
    rows: np.ndarray,
    seed: int,
    gap: Any,
) -> Any:
    """Call a top-level step's `fit` or `fit_transform`. `X` and `weights` belong to those rows of `data`."""
    tied = data.groups is not None or data.time is not None
    # With independent rows scikit-learn's own split will do, but the boosting libraries have none.
    if tied and hasattr(step, "get_params"):
        watches = stops_early(step.get_params(deep=False))
    else:
        watches = any(getattr(step, name, None) for name in _ROUNDS)
    if watches and method == "fit" and takes_validation_rows(step):
        from cvtrack.engine.fit.internal_cv.splitter import fit_watching

        return fit_watching(step, X, weights, _roles(data, rows), derive(seed, "own splits"), gap)
    with (
        _bound(step, data, rows, derive(seed, "own splits"), gap, bool(weights))
        if tied
        else nullcontext()
    ):
        return getattr(step, method)(X, data.labels(rows), **weights)


@contextmanager
def _bound(
    step: Any, data: Dataset, rows: np.ndarray, seed: int, gap: Any, weighted: bool
) -> Iterator[None]:
    holders = [it for it, params in estimators_in(step) if has_splits(params)]
    if not holders:
        yield
        return
    # Imported on need, since it brings pydantic into the worker.
    from cvtrack.engine.fit.internal_cv.splitter import Known, OwnSplitter

    known = Known(_roles(data, rows), seed, gap)
    for holder in holders:
        nests = any(has_splits(params) for it, params in estimators_in(holder) if it is not holder)
        holder.set_params(
            cv=OwnSplitter(holder.get_params(deep=False)["cv"], type(holder).__name__, nests, known)
        )
    try:
        # With routing on, TargetEncoder insists on being passed groups. Without weights there is
        # nothing to route.
        with nullcontext() if weighted else config_context(enable_metadata_routing=False):
            yield
    finally:
        known.close()


def _roles(data: Dataset, rows: np.ndarray) -> Dataset:
    return Dataset(
        None, data.y.take(rows), data.target, take(data.groups, rows), take(data.time, rows)
    )


def estimators_in(value: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Every estimator that fitting `value` may fit, with its own params. `get_params` would miss those in a grid."""
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from estimators_in(item)
    elif hasattr(value, "get_params") and not isinstance(value, type | FrozenEstimator):
        params = value.get_params(deep=False)
        yield value, params
        yield from estimators_in(params)


def has_splits(params: dict[str, Any]) -> bool:
    """Around a model that is fitted already, nothing is trained on one side of the split."""
    prefit = isinstance(params.get("cv"), str) or isinstance(
        params.get("estimator"), FrozenEstimator
    )
    return "cv" in params and not prefit


def stops_early(params: dict[str, Any]) -> bool:
    """Whether it watches rows that it does not train on. Without a fraction, scikit-learn watches its training loss."""
    if "validation_fraction" in params:
        return bool(
            params["validation_fraction"]
            and params.get("early_stopping", params.get("n_iter_no_change"))
        )
    return any(params.get(name) for name in _ROUNDS)


def takes_validation_rows(estimator: Any) -> bool:
    return not {"X_val", "eval_set"}.isdisjoint(signature(estimator.fit).parameters)
