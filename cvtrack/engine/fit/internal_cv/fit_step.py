"""Fitting one step of a pipeline so that the splits it draws for itself follow groups and time.

Estimators are recognised by their parameters, not by their classes. Anything with a `cv` gets a
splitter of ours for the length of one fit. That splitter's module is imported only on need, since
it brings pydantic into the worker.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from typing import Any, Literal

import numpy as np
from sklearn import config_context

from cvtrack.adapters.adapter import WatchedRows
from cvtrack.adapters.pipelines import estimators_in, has_internal_cv
from cvtrack.adapters.registry import adapter_for
from cvtrack.adapters.scikit_learn_private import take_rows
from cvtrack.common.seeds import derive_seed
from cvtrack.common.types import Estimator
from cvtrack.data.dataset import Dataset, take
from cvtrack.engine.messages import FitContext


def fit_step(
    step: Estimator,
    method: Literal["fit", "fit_transform"],
    X: Any,
    weights: dict[str, np.ndarray],
    rows: np.ndarray,
    context: FitContext,
) -> Any:
    """Call a step's method and return the result. `X` and `weights` belong to those `rows`."""
    data = context.data
    if method == "fit" and _must_be_given_watched_rows(step, data):
        return _fit_watching(step, X, weights.get("sample_weight"), rows, context)
    with _internal_splitters(step, rows, context, is_weighted=bool(weights)):
        return getattr(step, method)(X, data.labels(rows), **weights)


def _must_be_given_watched_rows(step: Estimator, data: Dataset) -> bool:
    adapter = adapter_for(step)
    if data.has_dependent_rows and hasattr(step, "get_params"):
        needs_rows = adapter.stops_early(step.get_params(deep=False))
    else:  # its own random split will do, if it can make one
        needs_rows = adapter.needs_watched_rows(step)
    return needs_rows and adapter.takes_watched_rows(step)


def _fit_watching(
    step: Estimator, X: Any, weight: np.ndarray | None, rows: np.ndarray, context: FitContext
) -> Estimator:
    """Fit a predictor that stops early, with rows that we set aside for it to watch."""
    from cvtrack.engine.fit.internal_cv.splitter import WATCHED_SHARE, single_split

    data = _without_features(context.data, rows)
    size = getattr(step, "validation_fraction", WATCHED_SHARE)
    share = size if size < 1 else size / len(data)
    train, test = single_split(data, share, _split_seed(context), context.gap, type(step).__name__)
    watched = WatchedRows(take_rows(X, test), data.y.take(test), take(weight, test))
    return adapter_for(step).fit_watching(
        step, take_rows(X, train), data.y.take(train), take(weight, train), watched
    )


@contextmanager
def _internal_splitters(
    step: Estimator, rows: np.ndarray, context: FitContext, is_weighted: bool
) -> Iterator[None]:
    """Replace every `cv` inside a step, for the length of a block."""
    owners = _with_internal_cv(step) if context.data.has_dependent_rows else []
    if not owners:
        yield
        return
    from cvtrack.engine.fit.internal_cv.splitter import InternalSplitter, KnownRows

    known = KnownRows(_without_features(context.data, rows), _split_seed(context), context.gap)
    for owner in owners:
        given = owner.get_params(deep=False)["cv"]
        has_inner_splitters = len(_with_internal_cv(owner)) > 1
        owner.set_params(
            cv=InternalSplitter(given, type(owner).__name__, has_inner_splitters, known)
        )
    # With routing on, TargetEncoder insists on groups. Without weights there is nothing to route.
    routing = nullcontext() if is_weighted else config_context(enable_metadata_routing=False)
    with closing(known), routing:
        yield


def _with_internal_cv(step: Estimator) -> list[Estimator]:
    return [part for part, params in estimators_in(step) if has_internal_cv(params)]


def _split_seed(context: FitContext) -> int:
    return derive_seed(context.seed, "own splits")


def _without_features(data: Dataset, rows: np.ndarray) -> Dataset:
    return Dataset(
        None, data.y.take(rows), data.task, take(data.groups, rows), take(data.time, rows)
    )
