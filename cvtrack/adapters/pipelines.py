"""Finding the predictor in a pipeline."""

from typing import Any

from sklearn.pipeline import Pipeline


def last_step(estimator: Any) -> Any:
    return last_step(estimator.steps[-1][1]) if isinstance(estimator, Pipeline) else estimator


def is_stepwise(estimator: Any) -> bool:
    """Whether cvtrack fits its steps one by one. A subclass of Pipeline may fit in its own way."""
    return type(estimator) is Pipeline and not estimator.transform_input


def final_stage(estimator: Any) -> Any:
    """What is fitted after the steps that can be reused."""
    return estimator.steps[-1][1] if is_stepwise(estimator) else estimator
