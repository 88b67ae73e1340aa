"""Fitting one step of a pipeline, with control of the rows that it sets aside for itself.

For the length of that fit, and at any depth inside the step:

- under groups or time, anything with a `cv` gets a splitter of ours;
- anything that stops early gets rows to watch;
- a pipeline with a sampler keeps each row's weight and metadata with that row;
- a pipeline gets its weights, even from a wrapper that would drop them.

The code for those is imported only on need, since it brings pydantic into the worker.
"""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any, Literal

import numpy as np
from sklearn import config_context

from cvtrack.adapters.arguments import left_unweighted
from cvtrack.adapters.imbalanced_learn import has_sampler
from cvtrack.adapters.pipelines import estimators_in, has_internal_cv
from cvtrack.adapters.registry import adapter_for
from cvtrack.common.seeds import derive_seed
from cvtrack.common.types import Estimator
from cvtrack.data.dataset import Dataset
from cvtrack.engine.messages import FitContext


def fit_step(
    step: Estimator,
    method: Literal["fit", "fit_transform"],
    X: Any,
    arguments: dict[str, Any],
    rows: np.ndarray,
    context: FitContext,
) -> Any:
    """Call a step's method and return the result. `X` and `arguments` belong to those `rows`."""
    with _rows_controlled(step, rows, context, has_arguments=bool(arguments)):
        return getattr(step, method)(X, context.data.labels(rows), **arguments)


@contextmanager
def _rows_controlled(
    step: Estimator, rows: np.ndarray, context: FitContext, has_arguments: bool
) -> Iterator[None]:
    data = context.data
    parts = [part for part, _ in estimators_in(step)]
    splitting = [part for part in parts if _splits_rows(part, data)]
    watching = [part for part in parts if _must_watch(part, data)]
    is_weighted = has_arguments and data.weight is not None
    sampling = [part for part in parts if has_sampler(part)]
    unweighted = [
        inner for part in parts if is_weighted and (inner := left_unweighted(part)) is not None
    ]
    if not (splitting or watching or sampling or unweighted):
        yield
        return

    from cvtrack.engine.fit.internal_cv.own_fits import (
        fit_replaced,
        fit_sampling,
        fit_watching,
        fit_weighted,
    )
    from cvtrack.engine.fit.internal_cv.splitter import InternalSplitter, KnownRows

    known = KnownRows(
        data.without_features().take(rows), derive_seed(context.seed, "own splits"), context.gap
    )
    with closing(known), ExitStack() as changes:
        for owner in splitting:
            _, *inside = (part for part, _ in estimators_in(owner))
            is_split_again = any(
                _splits_rows(part, data) or _must_watch(part, data) for part in inside
            )
            given = owner.get_params(deep=False)["cv"]
            owner.set_params(
                cv=InternalSplitter(given, type(owner).__name__, is_split_again, known)
            )
        if splitting and not has_arguments:
            # With routing on, TargetEncoder insists on groups, and there is nothing else to route.
            changes.enter_context(config_context(enable_metadata_routing=False))

        for pipeline in sampling:
            # The rows to watch must be set aside before the sampler sees them.
            last = pipeline.steps[-1][1]
            watching = [part for part in watching if part is not last]
            changes.enter_context(
                fit_replaced(pipeline, partial(fit_sampling, known, _must_watch(last, data)))
            )
        for watcher in watching:
            changes.enter_context(fit_replaced(watcher, partial(fit_watching, known)))
        for pipeline in unweighted:
            changes.enter_context(fit_replaced(pipeline, fit_weighted, takes_weights=True))
        yield


def _splits_rows(estimator: Estimator, data: Dataset) -> bool:
    return data.has_dependent_rows and has_internal_cv(estimator.get_params(deep=False))


def _must_watch(estimator: Estimator, data: Dataset) -> bool:
    """Return whether we must set rows aside. Without groups or time, its own split will do."""
    adapter = adapter_for(estimator)
    needs_rows = adapter.stops_early if data.has_dependent_rows else adapter.needs_watched_rows
    return needs_rows(estimator) and adapter.takes_watched_rows(estimator)
