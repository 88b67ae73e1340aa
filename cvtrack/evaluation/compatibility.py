"""Refusing a model, metric or analysis that cannot work with the others, before the first fit."""

from collections.abc import Iterator, Sequence
from inspect import signature

import numpy as np
import pandas as pd
from optuna.trial import FixedTrial
from sklearn.base import clone, is_classifier, is_regressor

from cvtrack.adapters.arguments import (
    fit_arguments,
    scorer_keywords,
    takes_any_keyword,
    weight_argument,
)
from cvtrack.adapters.pipelines import (
    estimators_in,
    predictor_of,
    separate_steps,
)
from cvtrack.adapters.registry import adapter_for
from cvtrack.adapters.scikit_learn_private import scorer_arguments
from cvtrack.common.errors import USER_ERRORS
from cvtrack.common.text import is_plain
from cvtrack.common.types import Estimator, Scorer
from cvtrack.config.model import Model
from cvtrack.config.options import Analyses
from cvtrack.config.samplers import Sampling
from cvtrack.config.space import all_choices, quiet_optuna
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.plan import SplitPlan
from cvtrack.data.tasks.task import Family, Response
from cvtrack.engine.fit.internal_cv.adapt import adapt_internal_cv
from cvtrack.engine.fit.scoring import RESPONSE_METHODS
from cvtrack.engine.search.inputs import check_input
from cvtrack.evaluation.analyses.relabelling import choose_scheme
from cvtrack.exceptions import InputError, OptionError
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.scoring import check_suits, resolve_metrics

MAX_IMPORTANCE_COLUMNS = 5_000

_SAMPLE_TRIALS = 20
_NEEDS = {
    "prediction": ("predictions", "Give it a `predict` method"),
    "survival": ("survival curves", "Use a Cox model or a forest"),
}


def family_of(estimator: Estimator) -> Family | None:
    """Return the kind of task that an estimator says it is for."""
    predictors = [
        part for part, _ in estimators_in(predictor_of(estimator)) if hasattr(part, "predict")
    ]
    if any(adapter_for(part).is_for_survival for part in predictors):
        return "survival"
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


def check_metrics(metrics: Sequence[Metric], data: Dataset, has_choice: bool) -> None:
    """Raise `InputError` unless the metrics suit the data, and the first can drive a search."""
    for metric in metrics:
        check_suits(metric, data.task)
    if has_choice and (ideal := metrics[0].ideal) is not None:
        raise OptionError(
            ("scoring",),
            f"starts with {metrics[0].name}, which is best at {ideal:g} and so cannot drive a "
            "search. "
            "List another metric first, such as log_loss.",
        )
    if not data.scores_groups:
        return
    if data.groups is None:
        raise OptionError(("score_by",), "is group, which needs `groups`. Declare them.")
    can_average = not data.task.stratified and not any(metric.scorer for metric in metrics)
    if not data.has_one_label_per_unit and not can_average:
        raise OptionError(
            ("score_by",),
            "is group, but the target varies within a group, so there is no one value to score its "
            "prediction against. Give each group one target, or score by row.",
        )


def with_quantile_of(models: Sequence[Model], metrics: tuple[Metric, ...]) -> tuple[Metric, ...]:
    """Return the metrics, with a plain `pinball_loss` set to the models' own quantile."""
    is_plain_loss = [
        bool(metric.function) and (metric.builtin_name or metric.name) == "pinball_loss"
        for metric in metrics
    ]
    if not any(is_plain_loss):
        return metrics
    predictors = [predictor_of(model.example) for model in models]
    quantiles = {adapter_for(predictor).quantile(predictor) for predictor in predictors} - {None}
    if len(quantiles) > 1:
        raise OptionError(
            ("scoring",),
            "has pinball_loss, but the models predict different quantiles. Name one, as in "
            "pinball_loss_0.9.",
        )
    if not quantiles or quantiles == {0.5}:
        return metrics
    name = f"pinball_loss_{quantiles.pop():g}"
    [loss] = resolve_metrics(name)
    return tuple(
        (loss.renamed(metric.name) if metric.builtin_name else loss) if is_replaced else metric
        for metric, is_replaced in zip(metrics, is_plain_loss, strict=True)
    )


def check_model(model: Model, metrics: Sequence[Metric], data: Dataset) -> None:
    """Raise `InputError` unless a model can be fitted on the data, and scored by the metrics."""
    estimator = model.example
    name = type(predictor_of(estimator)).__name__
    if family_of(estimator) not in (None, data.task.family):
        raise InputError(
            f"{name} is not for {data.task.family}, which is the task here. Use another model, or "
            "set `task`."
        )
    check_input(estimator, data)
    # Where trials pick the estimator, it is each trial that can or cannot give a response.
    is_fixed = not model.function and not any(
        hasattr(choice, "fit") for choice in all_choices(model.space)
    )
    for metric in metrics:
        if metric.function and is_fixed and not can_give(estimator, metric.response):
            needed, remedy = _NEEDS.get(
                metric.response, ("probabilities", "Wrap it in CalibratedClassifierCV")
            )
            raise InputError(
                f"{metric.name} needs {needed}, which {name} does not give. {remedy}, or choose "
                "another metric."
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


def check_sample_trials(
    samplings: Sequence[Sampling], metrics: Sequence[Metric], data: Dataset
) -> None:
    """Raise `InputError` for metadata that nothing takes, or a trial that cannot take the data."""
    choices = [choice for sampling in samplings for choice in all_choices(sampling.model.space)]
    may_be_pairwise = data.is_pairwise or "precomputed" in filter(is_plain, choices)
    if not (data.metadata or may_be_pairwise or data.weight is not None):
        return
    taken = set[str]()
    for sampling in samplings:
        for estimator in _sample_estimators(sampling):
            check_input(estimator, data)
            for name, step in separate_steps(estimator):
                taken.update(fit_arguments(step, data.metadata, name).values())
    for metric in metrics:
        if metric.scorer:
            taken.update(scorer_keywords(metric.scorer, data.metadata).values())

    for key in data.metadata:
        if key not in taken:
            raise OptionError(
                ("metadata", key),
                "is taken by no `fit` and no scorer. Name it as their parameter is named, or as "
                "STEP__NAME for a step of a pipeline.",
            )
        if key.endswith("__sample_weight") and data.weight is not None:
            raise OptionError(("metadata", key), "cannot stand beside `sample_weight`. Keep one.")


def _sample_estimators(sampling: Sampling) -> Iterator[Estimator]:
    yield sampling.model.example
    with quiet_optuna():
        points = sampling.spread(_SAMPLE_TRIALS)
    for point in points:
        try:
            estimator, _ = sampling.model.build(FixedTrial(point))
        except USER_ERRORS:  # the search records a point that gives no estimator
            continue
        yield estimator


def check_analyses(analyses: Analyses, data: Dataset, plan: SplitPlan) -> None:
    """Raise `OptionError` for an analysis that cannot be done on this data."""
    if analyses.importance and (problem := _importance_problem(data, plan)):
        raise OptionError(("analyses", "importance"), problem)
    if analyses.permutation_test and data.task.has_unlabelled_rows:
        raise OptionError(
            ("analyses", "permutation_test"), "needs a label in every row. Leave it out."
        )
    if analyses.permutation_test:
        rows = np.sort(plan.rows.positions())
        choose_scheme(data.without_features().take(rows), analyses.permutation_scheme)
    elif analyses.permutation_scheme != "auto":
        raise OptionError(("analyses", "permutation_scheme"), "needs `permutation_test`. Add that.")


def _importance_problem(data: Dataset, plan: SplitPlan) -> str | None:
    if data.scores_groups:
        return "scores rows, and cannot follow `score_by`. Leave one of them out."
    if data.is_pairwise:
        return "shuffles features, and a precomputed matrix has none. Leave it out."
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
    made = scorer_arguments(scorer)
    function = made.function if made else scorer
    return "sample_weight" in signature(function).parameters or takes_any_keyword(function)
