"""Predicting with a fitted estimator, and scoring it."""

import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import config_context

from cvtrack.adapters.arguments import call_scorer, scorer_keywords, with_positive_class
from cvtrack.adapters.generators import reseed
from cvtrack.adapters.pipelines import fitted_predictor
from cvtrack.adapters.registry import adapter_for
from cvtrack.common.types import Estimator
from cvtrack.data.dataset import Dataset
from cvtrack.data.tasks.task import Response, Task
from cvtrack.engine.fit.stored_model import StoredModel
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.predictions import Predictions, Responses

RESPONSE_METHODS: dict[Response, tuple[str, ...]] = {
    "prediction": ("predict",),
    "proba": ("predict_proba",),
    "decision": ("decision_function", "predict_proba"),
    "survival": ("predict_survival_function",),
}
"""The methods that give each response. The first that an estimator has is used."""


def score_estimator(
    fitted: Estimator, metrics: Sequence[Metric], data: Dataset, seed: int
) -> tuple[list[float], Responses]:
    """Return each metric's value on all rows of `data`, and the responses that those rest on."""
    responses = predict(
        fitted,
        responses_needed(metrics),
        data.given_X,
        data.task,
        seed,
        _responses_for_scorers(metrics, data.task),
    )
    values = []
    for metric in metrics:
        # A scorer may work in place, so each gets its own copy.
        own = data
        if metric.scorer:
            own = replace(data, given_X=deepcopy(data.given_X), given_y=deepcopy(data.given_y))
        values.append(score(metric, fitted, responses, own, seed))
    return values, responses


def responses_needed(metrics: Iterable[Metric]) -> set[Response]:
    return {metric.response for metric in metrics if metric.function}


def predict_all(
    predictor: Estimator, metrics: Sequence[Metric], X: Any, task: Task, seed: int
) -> Responses:
    """Return the responses that the metrics need, and any others that are worth storing."""
    kinds: set[Response] = {"prediction", *responses_needed(metrics)}
    optional = task.stored_responses(predictor) | _responses_for_scorers(metrics, task)
    return predict(predictor, kinds, X, task, seed, optional)


def _responses_for_scorers(metrics: Iterable[Metric], task: Task) -> set[Response]:
    """Return all that the user's scorers might ask for, so that they can be replayed."""
    if not any(metric.scorer for metric in metrics):
        return set()
    return (
        {"prediction", "proba", "decision"} if task.family == "classification" else {"prediction"}
    )


def predict(
    predictor: Estimator,
    kinds: set[Response],
    X: Any,
    task: Task,
    seed: int,
    optional: Collection[Response] = (),
) -> Responses:
    """Return those responses for `X`, and any of the `optional` ones that can be had.

    Each method of the predictor is called only once.
    """
    by_method: dict[str, np.ndarray] = {}
    responses: Responses = {}
    for kind in sorted({*kinds, *optional}, reverse=True):
        method = _method_for(predictor, kind)
        with nullcontext() if kind in kinds else suppress(Exception):
            if method not in by_method:
                # A predictor may work in place, so each call gets its own copy.
                [by_method[method]] = predict_at_sizes(predictor, kind, deepcopy(X), task, seed)
            responses[kind] = by_method[method]
    return responses


def predict_at_sizes(
    predictor: Estimator, kind: Response, X: Any, task: Task, seed: int, sizes: tuple[int, ...] = ()
) -> Iterator[np.ndarray]:
    """Yield a response at each of an ensemble's `sizes` or, without sizes, just once."""
    method = _method_for(predictor, kind)
    reseed(seed)
    if sizes and (ensemble := adapter_for(predictor).ensemble(predictor)):
        outputs = ensemble.staged_outputs(predictor, method, X, sizes)
    else:
        outputs = iter([adapter_for(fitted_predictor(predictor)).output(predictor, method, X)])
    for output in outputs:
        yield task.encode_output(kind, output, predictor)


def score(
    metric: Metric, fitted: Estimator, responses: Responses, data: Dataset, seed: int
) -> float:
    """Return a metric's value on all rows of `data`: from their responses, or by its scorer."""
    if metric.scorer:
        keys = scorer_keywords(metric.scorer, data.metadata)
        keywords = {keyword: data.metadata[key] for keyword, key in keys.items()}
        if data.weight is not None:
            keywords["sample_weight"] = data.weight
        scorer = with_positive_class(metric.scorer, data.task.positive_label)
        reseed(seed)
        return metric.sign * call_scorer(scorer, fitted, data.given_X, data.given_y, keywords)
    return metric_value(metric, data.task, data.codes, responses, data.weight)


def score_stored(metric: Metric, tested: Predictions, data: Dataset, seed: int) -> float:
    """Return a metric's value on predictions that were made before, for some rows of `data`."""
    if not metric.scorer:
        return metric_value(metric, data.task, tested.y, tested.responses, tested.weight)
    model: Any = StoredModel(data.task, tested)
    return score(metric, model, {}, replace(data.take(tested.row), weight=tested.weight), seed)


def metric_value(
    metric: Metric, task: Task, y: np.ndarray, responses: Responses, weight: np.ndarray | None
) -> float:
    with config_context(skip_parameter_validation=True), warnings.catch_warnings():
        if len(y) == 1:  # under leave-one-out, it is the pooled value that counts
            warnings.simplefilter("ignore")
        return metric.value(task, y, responses, weight)


def _method_for(predictor: Estimator, kind: Response) -> str:
    *preferred, last_resort = RESPONSE_METHODS[kind]
    return next((method for method in preferred if hasattr(predictor, method)), last_resort)
