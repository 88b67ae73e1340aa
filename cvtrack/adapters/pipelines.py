"""Looking inside pipelines and other estimators that hold estimators."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, cast

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from cvtrack.common.types import Estimator


def predictor_of(estimator: Estimator) -> Estimator:
    """Return the last step of a pipeline, however deeply it is nested, or the estimator itself."""
    return predictor_of(estimator.steps[-1][1]) if isinstance(estimator, Pipeline) else estimator


def is_plain_pipeline(estimator: Estimator) -> bool:
    """Return whether cvtrack may fit its steps one by one. A subclass may fit in its own way."""
    return type(estimator) is Pipeline and not estimator.transform_input


def separate_steps(estimator: Estimator) -> list[tuple[str | None, Any]]:
    """Return the steps that are fitted one by one, with their names. A lone one has none."""
    return estimator.steps if is_plain_pipeline(estimator) else [(None, estimator)]


def final_step(estimator: Estimator) -> Estimator:
    """Return what is fitted after the steps that can be cached."""
    return separate_steps(estimator)[-1][1]


def estimators_in(value: object) -> Iterator[tuple[Estimator, dict[str, Any]]]:
    """Yield every estimator that fitting `value` may fit, with its own parameters.

    Unlike `get_params`, this also finds those in the grid of a nested search.
    """
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from estimators_in(item)
    elif hasattr(value, "get_params") and not isinstance(value, type | FrozenEstimator):
        params = value.get_params(deep=False)
        yield cast(Estimator, value), params
        yield from estimators_in(params)


def has_internal_cv(params: Mapping[str, Any]) -> bool:
    """Return whether an estimator with these parameters trains on splits that it draws itself."""
    is_prefit = isinstance(params.get("cv"), str) or isinstance(
        params.get("estimator"), FrozenEstimator
    )
    return "cv" in params and not is_prefit


def is_pairwise(estimator: object) -> bool:
    """Return whether an estimator takes a precomputed kernel or distance matrix as its `X`."""
    with suppress(AttributeError):  # it has no tags
        return get_tags(estimator).input_tags.pairwise
    return False


def with_params(estimator: Estimator, params: Mapping[str, Any]) -> Estimator:
    """Set params in place, and return the estimator, which not every `set_params` does."""
    if params:
        estimator.set_params(**params)
    return estimator


def fitted_predictor(fitted: Estimator) -> Estimator:
    """Return what makes a fitted model's predictions, inside any pipelines and searches."""
    predictor = predictor_of(fitted)
    return (
        fitted_predictor(predictor.best_estimator_)
        if hasattr(predictor, "best_estimator_")
        else predictor
    )
