"""The fits that take the place of an estimator's own, to control what it does with its rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from inspect import signature
from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn.utils.metadata_routing import process_routing

from cvtrack.adapters.adapter import FitInput
from cvtrack.adapters.arguments import is_routing, weight_argument
from cvtrack.adapters.imbalanced_learn import is_sampler, picked_rows
from cvtrack.adapters.registry import adapter_for
from cvtrack.common.types import Estimator
from cvtrack.data.containers import indexable, length_of, take, take_each
from cvtrack.engine.fit.internal_cv.splitter import KnownRows

_WATCHED_ARGUMENTS = {"eval_set", "eval_X", "X_val"}


@contextmanager
def fit_replaced(
    estimator: Estimator, fit: Callable[[Estimator, FitInput], object], takes_weights: bool = False
) -> Iterator[None]:
    """Give an estimator and all its clones another `fit`, for the length of a block.

    They belong to a subclass until the block ends. So the wrappers around them, which clone them
    and call `fit`, need not be known, and the fitted model holds nothing of ours. With
    `takes_weights`, the signature shows them a parameter `sample_weight`.
    """
    kind: Any = type(estimator)
    instances = [estimator]

    def new(cls: Any, *arguments: Any, **keywords: Any) -> Any:
        instances.append(kind.__new__(cls))
        return instances[-1]

    @wraps(kind.fit)
    def other_fit(self: Any, X: Any, y: Any = None, **arguments: Any) -> Any:
        self.__class__ = kind
        try:
            fit(self, FitInput(X, y, arguments))
        finally:
            self.__class__ = subclass
        return self

    if takes_weights:
        vars(other_fit)["__signature__"] = signature(
            lambda self, X, y=None, sample_weight=None, **params: None
        )
    members = {"__new__": new, "fit": other_fit, "__module__": kind.__module__}
    subclass = type(kind)(kind.__name__, (kind,), members)
    estimator.__class__ = subclass
    try:
        with parallel_config(backend="sequential"):  # clones in another process would be lost
            yield
    finally:
        for instance in instances:
            instance.__class__ = kind
        instances.clear()


def fit_watching(known: KnownRows, estimator: Estimator, given: FitInput) -> None:
    """Fit an estimator that stops early, with rows that we set aside for it to watch."""
    if _WATCHED_ARGUMENTS & given.arguments.keys():  # the user has chosen them
        estimator.fit(given.X, given.y, **given.arguments)
        return
    train, test = known.split_for_watching(estimator, given)
    adapter_for(estimator).fit_watching(estimator, _rows_of(given, train), _rows_of(given, test))


def fit_sampling(known: KnownRows, stops_early: bool, pipeline: Estimator, given: FitInput) -> None:
    """Fit a pipeline that has a sampler. Rows to watch, if it `stops_early`, skip the sampler."""
    *earlier, (last_name, last) = pipeline.steps
    train, watched = given, None
    rows = known.find(given)
    if stops_early:
        train_rows, watched_rows = known.split_for_watching(last, given)
        train, watched = _rows_of(given, train_rows), _rows_of(given, watched_rows)
        rows = take(rows, train_rows)

    for name, step in earlier:
        if step is None or isinstance(step, str):
            continue
        arguments = _arguments_of(pipeline, name, train.arguments)
        if is_sampler(step):
            X, y = step.fit_resample(train.X, train.y, **arguments)
            picked = picked_rows(step)
            if picked is None:
                rows = None
            else:
                train, rows = _rows_of(train, picked), take(rows, picked)
            train = train._replace(X=X, y=y)
            known.note(rows)
        else:
            known.note(rows)
            train = train._replace(X=_fit_transform(step, train, arguments))
            watched = watched and watched._replace(X=step.transform(watched.X))

    train = train._replace(arguments=_arguments_of(pipeline, last_name, train.arguments))
    if watched:
        watched = watched._replace(arguments=_arguments_of(pipeline, last_name, watched.arguments))
        adapter_for(last).fit_watching(last, train, watched)
    else:
        last.fit(train.X, train.y, **train.arguments)


def fit_weighted(pipeline: Estimator, given: FitInput) -> None:
    """Fit a pipeline with `sample_weight` addressed to its last step."""
    names = {"sample_weight": weight_argument(pipeline) or "sample_weight"}
    pipeline.fit(
        given.X,
        given.y,
        **{names.get(name, name): value for name, value in given.arguments.items()},
    )


def _rows_of(given: FitInput, rows: np.ndarray) -> FitInput:
    X, n_rows = indexable(given.X), length_of(given.X) or 0
    return FitInput(take(X, rows), take(given.y, rows), take_each(given.arguments, rows, n_rows))


def _fit_transform(step: Estimator, train: FitInput, arguments: dict[str, Any]) -> Any:
    if hasattr(step, "fit_transform"):
        return step.fit_transform(train.X, train.y, **arguments)
    return step.fit(train.X, train.y, **arguments).transform(train.X)


def _arguments_of(pipeline: Estimator, step: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Return those arguments of a pipeline's `fit` that are for one of its steps."""
    if arguments and is_routing():
        by_method = process_routing(pipeline, "fit", **arguments).get(step, {})
        return dict(by_method.get("fit_resample") or by_method.get("fit") or {})
    prefix = f"{step}__"
    return {
        name.removeprefix(prefix): value
        for name, value in arguments.items()
        if name.startswith(prefix)
    }
