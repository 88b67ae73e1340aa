"""One fit, as a worker does it."""

import pickle
import threading
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from math import isfinite, nan
from time import perf_counter
from typing import Any

import numpy as np
from sklearn import config_context

from cvtrack.adapters.pipelines import predictor_of
from cvtrack.adapters.registry import adapter_for, adapters_with_state
from cvtrack.common.errors import USER_ERRORS, describe_error
from cvtrack.common.model_names import BASELINE
from cvtrack.common.pickling import pickle_by_name
from cvtrack.common.types import Estimator
from cvtrack.data.containers import take
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.plan import RowSet
from cvtrack.data.tasks.task import Task
from cvtrack.engine.fit.default_preprocessing import name_features
from cvtrack.engine.fit.features import feature_use
from cvtrack.engine.fit.pipeline_cache import CachedPipeline, PrefixCache
from cvtrack.engine.fit.scoring import (
    metric_value,
    predict,
    predict_all,
    predict_at_sizes,
    responses_needed,
    score,
    score_stored,
)
from cvtrack.engine.messages import Fit, FitContext, Outcome
from cvtrack.metrics.by_group import by_group
from cvtrack.metrics.leave_out import quick_value
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.predictions import Predictions, Responses


def run_fit(fit: Fit, context: FitContext, cache: PrefixCache) -> Outcome:
    """Fit and score a candidate. Its errors and warnings go into the outcome, unraised."""
    start, stateful = perf_counter(), adapters_with_state()
    with (
        _recorded_warnings() as messages,
        config_context(**context.sklearn_config),
        ExitStack() as held,
    ):
        for adapter in stateful:
            held.enter_context(adapter.threads_held(context.threads))
        try:
            outcome = _fit_and_score(fit, context, cache)
        except USER_ERRORS as error:
            outcome = Outcome([], error=describe_error(error))
    if adapters_with_state() != stateful:  # the fit imported a library, which was not yet seeded
        cache.clear()
        return run_fit(fit, context, cache)
    return replace(outcome, seconds=perf_counter() - start, warnings=list(messages))


@contextmanager
def _recorded_warnings() -> Iterator[Collection[str]]:
    """Collect this thread's different warnings. With n_jobs=0, others may warn too."""
    thread = threading.get_ident()
    messages: dict[str, None] = {}

    def record(message: Any, category: type[Warning], *where: Any, **more: Any) -> None:
        if threading.get_ident() == thread and category is not ResourceWarning:
            messages[describe_error(message)] = None

    with warnings.catch_warnings(action="always"):
        warnings.showwarning = record
        yield messages


def _fit_and_score(fit: Fit, context: FitContext, cache: PrefixCache) -> Outcome:
    pipeline = CachedPipeline(pickle.loads(fit.candidate.pickled.content), fit, context, cache)
    last_step = pipeline.last_step
    if fit.sizes and (ensemble := adapter_for(last_step).ensemble(last_step)):
        last_step.set_params(**{ensemble.size_param: fit.sizes[-1]})
    pipeline.fit()

    scores: list[list[float] | str] = []
    stored_responses: Responses = {}
    for rows in fit.tests:
        try:
            if fit.purpose == "trial":
                scores.append(_score_trial(pipeline, context, rows, fit.sizes))
            else:
                values, responses = _score_refit(pipeline, context, rows, to_store=not scores)
                scores.append(values)
                stored_responses = stored_responses or responses
        except USER_ERRORS as error:
            scores.append(describe_error(error))

    outcome = Outcome(
        scores,
        prefix_seconds=pipeline.prefix_seconds,
        threshold=_threshold(pipeline, context),
        responses=stored_responses,
    )
    if fit.describes_features or fit.keeps_model:
        name_features(pipeline.estimator)
    if fit.describes_features:
        outcome = _with_features(outcome, pipeline.estimator, context.data)
    if fit.purpose == "final" or fit.keeps_model:
        try:
            outcome = replace(outcome, model=pickle_by_name(pipeline.estimator).content)
        except USER_ERRORS as error:
            scores.append(describe_error(error))
    return outcome


def _with_features(outcome: Outcome, fitted: Estimator, data: Dataset) -> Outcome:
    """Add what the model does with each feature. One that cannot say so loses nothing else."""
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        if data.feature_names:
            derived, measure, table = feature_use(fitted, data.feature_names, data.task)
            return replace(
                outcome, features=table, derived_features=derived, feature_measure=measure
            )
    return outcome


def _score_trial(
    pipeline: CachedPipeline, context: FitContext, rows: RowSet, sizes: tuple[int, ...]
) -> list[float]:
    """Return the first metric at each ensemble size or, without sizes, its one value."""
    metric, data, seed = context.metrics[0], context.data, context.seed
    if data.scores_groups:
        return _score_groups(pipeline, context, rows, context.metrics[:1], is_refit=False)[0]
    if not metric.function:
        return [_score_on(metric, pipeline, context, rows, {})]

    positions = pipeline.scored(rows)
    X, y, weight = pipeline.transform(rows), data.codes[positions], take(data.weight, positions)
    values = []
    for output in predict_at_sizes(pipeline.last_step, metric.response, X, data.task, seed, sizes):
        value = quick_value(metric, data.task, y, output, weight) if context.prune else nan
        if not isfinite(value):
            value = metric_value(metric, data.task, y, {metric.response: output}, weight)
        values.append(value)
    return values


def _score_refit(
    pipeline: CachedPipeline, context: FitContext, rows: RowSet, to_store: bool
) -> tuple[list[float], Responses]:
    """Return every metric's value, and the responses. Those `to_store` include what plots need."""
    if context.data.scores_groups:
        return _score_groups(pipeline, context, rows, context.metrics, is_refit=True)
    task, predictor = context.data.task, pipeline.last_step
    X = pipeline.transform(rows)
    if to_store:
        responses = predict_all(predictor, context.metrics, X, task, context.seed)
    else:
        responses = predict(predictor, responses_needed(context.metrics), X, task, context.seed)
    y = context.data.codes[pipeline.scored(rows)]
    return [
        _unless_undefined(
            partial(_score_on, metric, pipeline, context, rows, responses),
            metric,
            task,
            y,
            responses,
            pipeline.model,
        )
        for metric in context.metrics
    ], responses


def _score_groups(
    pipeline: CachedPipeline,
    context: FitContext,
    rows: RowSet,
    metrics: tuple[Metric, ...],
    is_refit: bool,
) -> tuple[list[float], Responses]:
    """Return the metrics on each group's mean prediction, and the responses for each row."""
    data, task, seed = context.data, context.data.task, context.seed
    responses = predict_all(pipeline.last_step, metrics, pipeline.transform(rows), task, seed)
    groups = by_group(task, Predictions.of_rows(data, pipeline.scored(rows), responses))
    values = []
    for metric in metrics:
        compute = partial(score_stored, metric, groups, data, seed)
        values.append(
            _unless_undefined(compute, metric, task, groups.y, groups.responses, pipeline.model)
            if is_refit
            else compute()
        )
    return values, responses


def _unless_undefined(
    compute: Callable[[], float],
    metric: Metric,
    task: Task,
    y: np.ndarray,
    responses: Responses,
    model: str,
) -> float:
    """Return a metric's value, or NaN where it is undefined on these rows alone."""
    if metric.function and metric.has_no_value(task, y, responses):
        return nan
    try:
        return compute()
    except Exception as error:
        lacks_variety = len(y) == 1 or not task.has_variety(y, "every class")
        # A scorer may also want more than a baseline has.
        is_expected = lacks_variety or model == BASELINE or isinstance(error, ZeroDivisionError)
        if metric.scorer and is_expected:
            return nan
        raise


def _score_on(
    metric: Metric,
    pipeline: CachedPipeline,
    context: FitContext,
    rows: RowSet,
    responses: Responses,
) -> float:
    data, positions = context.data, pipeline.scored(rows)
    if metric.scorer:
        return score(
            metric, pipeline.estimator, {}, data.take(positions, pipeline.train_rows), context.seed
        )
    return metric_value(
        metric, data.task, data.codes[positions], responses, take(data.weight, positions)
    )


def _threshold(pipeline: CachedPipeline, context: FitContext) -> float | None:
    task, predictor = context.data.task, predictor_of(pipeline.last_step)
    if task.positive is None:
        return None
    return adapter_for(predictor).decision_threshold(predictor, task.positive_label)
