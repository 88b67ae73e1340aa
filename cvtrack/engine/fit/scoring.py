"""Predicting with a fitted estimator, and scoring it."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn import config_context

from cvtrack.adapters.registry import adapter_for
from cvtrack.common.seeds import reseed
from cvtrack.common.types import Estimator
from cvtrack.data.dataset import Dataset, take
from cvtrack.data.tasks.task import Response, Task
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.predictions import Responses

RESPONSE_METHODS: dict[Response, tuple[str, ...]] = {
    "prediction": ("predict",),
    "proba": ("predict_proba",),
    "decision": ("decision_function", "predict_proba"),
}
"""The methods that give each response. The first that an estimator has is used."""


def score_estimator(
    fitted: Estimator, metrics: Sequence[Metric], data: Dataset, seed: int
) -> tuple[list[float], Responses]:
    """Return each metric's value on all rows of `data`, and the responses that those rest on."""
    responses = predict(fitted, responses_needed(metrics), data.X, data.task, seed)
    rows = np.arange(len(data))
    return [score(metric, fitted, responses, data, rows, seed) for metric in metrics], responses


def responses_needed(metrics: Iterable[Metric]) -> set[Response]:
    return {metric.response for metric in metrics if metric.function}


def predict(predictor: Estimator, kinds: set[Response], X: Any, task: Task, seed: int) -> Responses:
    """Return those responses for `X`, calling each method of the predictor only once."""
    by_method: dict[str, np.ndarray] = {}
    responses: Responses = {}
    for kind in sorted(kinds, reverse=True):
        method = _method_for(predictor, kind)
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
        outputs = iter([getattr(predictor, method)(X)])
    for output in outputs:
        yield task.encode_output(kind, np.asarray(output), predictor)


def score(
    metric: Metric,
    fitted: Estimator,
    responses: Responses,
    data: Dataset,
    rows: np.ndarray,
    seed: int,
) -> float:
    """Return a metric's value on some rows: from their responses, or else from its scorer."""
    weight = take(data.weight, rows)
    if metric.scorer:
        weights = {} if weight is None else {"sample_weight": weight}
        reseed(seed)
        value = metric.scorer(fitted, take(data.X, rows), data.labels(rows), **weights)
        return metric.sign * float(value)
    with config_context(skip_parameter_validation=True), warnings.catch_warnings():
        if len(rows) == 1:  # under leave-one-out, it is the pooled value that counts
            warnings.simplefilter("ignore")
        return metric.value(data.task, data.codes[rows], responses, weight)


def _method_for(predictor: Estimator, kind: Response) -> str:
    *preferred, last_resort = RESPONSE_METHODS[kind]
    return next((method for method in preferred if hasattr(predictor, method)), last_resort)
