"""Refusing a model, metric or analysis that cannot work with the others, before the first fit."""

from collections.abc import Sequence
from inspect import Parameter, signature

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import get_tags

from cvtrack.adapters.pipelines import predictor_of
from cvtrack.adapters.registry import adapter_for
from cvtrack.adapters.weights import weight_argument
from cvtrack.common.types import Estimator, Scorer
from cvtrack.config.model import Model
from cvtrack.config.options import Analyses
from cvtrack.config.space import all_choices
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.plan import SplitPlan
from cvtrack.data.tasks.task import Family, Response
from cvtrack.engine.fit.internal_cv.adapt import adapt_internal_cv
from cvtrack.engine.fit.scoring import RESPONSE_METHODS
from cvtrack.exceptions import InputError, OptionError
from cvtrack.metrics.metric import Metric

MAX_IMPORTANCE_COLUMNS = 5_000


def family_of(estimator: Estimator) -> Family | None:
    """Return the kind of task that an estimator says it is for."""
    if hasattr(estimator, "__sklearn_tags__"):
        if is_classifier(estimator):
            return "classification"
        if is_regressor(estimator):
            return "regression"
    return None


def can_give(estimator: Estimator, response: Response) -> bool:
    """Return whether an estimator will give a kind of output, once it is fitted."""
    predictor = predictor_of(estimator)
    has_method = any(hasattr(estimator, method) for method in RESPONSE_METHODS[response])
    return has_method or adapter_for(predictor).hides_methods_until_fitted(predictor)


def check_model(model: Model, metrics: Sequence[Metric], data: Dataset) -> None:
    """Raise `InputError` unless a model can be fitted on the data, and scored by the metrics."""
    estimator = model.example
    name = type(predictor_of(estimator)).__name__
    if family_of(estimator) not in (None, data.task.family):
        raise InputError(
            f"{name} is not for {data.task.family}, which is the task here. Use another model, or "
            "set `task`."
        )
    if hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise:
        raise InputError(
            f"{name} takes a precomputed matrix, which cannot be split by rows. Give it the "
            "features."
        )
    # Where trials pick the estimator, it is each trial that can or cannot give a response.
    is_fixed = not model.function and not any(
        hasattr(choice, "fit") for choice in all_choices(model.space)
    )
    for metric in metrics:
        if metric.function and is_fixed and not can_give(estimator, metric.response):
            needed = "predictions" if metric.response == "prediction" else "probabilities"
            raise InputError(
                f"{metric.name} needs {needed}, which {name} does not give. Wrap it in "
                "CalibratedClassifierCV, or choose another metric."
            )
        if metric.scorer and data.weight is not None and not _takes_weights(metric.scorer):
            raise InputError(
                f"The scorer {metric.name} takes no `sample_weight`. Add that argument to it."
            )
    if data.weight is not None and weight_argument(estimator) is None:
        raise InputError(
            f"{name} cannot be fitted with weights. Use another model, or leave `sample_weight` "
            "out."
        )
    adapt_internal_cv(clone(estimator), data)


def check_analyses(analyses: Analyses, data: Dataset, plan: SplitPlan) -> None:
    """Raise `OptionError` for an analysis that cannot be done on this data."""
    if analyses.importance and (problem := _importance_problem(data, plan)):
        raise OptionError(("analyses", "importance"), problem)


def _importance_problem(data: Dataset, plan: SplitPlan) -> str | None:
    if not isinstance(data.X, pd.DataFrame | np.ndarray) or data.X.ndim != 2:
        return (
            "shuffles columns, so `X` must be a DataFrame or a dense table. Give one, or "
            "leave it out."
        )
    if (n_columns := data.X.shape[1]) > MAX_IMPORTANCE_COLUMNS:
        return (
            f"takes up to {MAX_IMPORTANCE_COLUMNS:,} columns, and there are {n_columns:,}. "
            "Leave it out."
        )
    unit = "row" if data.groups is None else "group"
    for fold in plan.folds:
        rows = fold.test.positions()
        if np.ptp(rows if data.groups is None else data.groups[rows]) == 0:
            return (
                f"shuffles values between test {unit}s, and outer {fold.name} has only one. Use "
                "fewer outer folds."
            )
    return None


def _takes_weights(scorer: Scorer) -> bool:
    return any(
        parameter.name == "sample_weight" or parameter.kind is Parameter.VAR_KEYWORD
        for parameter in signature(scorer).parameters.values()
    )
