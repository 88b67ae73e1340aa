"""One fit, as a worker does it."""

import pickle
import warnings
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from math import isfinite, nan
from threading import get_ident
from time import perf_counter
from typing import Any

import numpy as np
from sklearn import config_context

from cvtrack.adapters.ensembles import ensemble_of
from cvtrack.common.pickling import pickle_by_name
from cvtrack.common.randomness import reseed
from cvtrack.data.dataset import Dataset, take
from cvtrack.data.splits.rows import Rows
from cvtrack.data.tasks.task import Target
from cvtrack.engine.fit.pipeline_cache import Cache, Stages
from cvtrack.engine.fit.threshold import threshold_of
from cvtrack.engine.messages import Fit, Outcome, Setting
from cvtrack.exceptions import USER_ERRORS, describe
from cvtrack.metrics.leave_out import quick_value
from cvtrack.metrics.metric import Metric, Response


def run_fit(fit: Fit, setting: Setting, cache: Cache) -> Outcome:
    """Never raises for the estimator's sake: a failure is an outcome like any other."""
    start, thread, noted = perf_counter(), get_ident(), dict[str, None]()

    def note(message: Any, category: type[Warning], *where: Any, **more: Any) -> None:
        # With n_jobs=0, other threads of the coordinator may warn meanwhile.
        if get_ident() == thread and category is not ResourceWarning:
            noted[describe(message)] = None

    with warnings.catch_warnings(action="always"), config_context(**setting.config):
        warnings.showwarning = note
        try:
            outcome = _outcome(fit, setting, cache)
        except USER_ERRORS as error:
            outcome = Outcome([], error=describe(error))
    return replace(outcome, seconds=perf_counter() - start, warnings=list(noted))


def _outcome(fit: Fit, setting: Setting, cache: Cache) -> Outcome:
    stages = Stages(pickle.loads(fit.candidate.pickled.content), fit, setting, cache)
    if fit.sizes and (ensemble := ensemble_of(stages.last)):
        stages.last.set_params(**{ensemble.size_param: fit.sizes[-1]})
    stages.fit()
    scores: list[list[float] | str] = []
    kept: dict[Response, np.ndarray] = {}
    for rows in fit.tests:
        try:
            if fit.purpose == "trial":
                scores.append(_curve(stages, setting, rows, fit.sizes))
            else:
                values, responses = score_all(stages, setting, rows, keep=not scores)
                scores.append(values)
                kept = kept or responses
        except USER_ERRORS as error:
            scores.append(describe(error))
    model = b""
    if fit.purpose == "final":
        try:
            model = pickle_by_name(stages.estimator).content
        except USER_ERRORS as error:
            scores.append(describe(error))
    return Outcome(
        scores,
        prefix_seconds=stages.prefix_seconds,
        threshold=threshold_of(stages.last, setting.data.target),
        responses=kept,
        model=model,
    )


def _curve(stages: Stages, setting: Setting, rows: Rows, sizes: tuple[int, ...]) -> list[float]:
    metric, target = setting.metrics[0], setting.data.target
    if not metric.function:
        return [_value(metric, stages, setting, rows, {})]
    outputs = respond(
        stages.last, metric.response, stages.inputs(rows), target, setting.seed, sizes
    )
    scores, positions = [], rows.positions()
    y, weight = setting.data.codes[positions], take(setting.data.weight, positions)
    for output in outputs:
        score = quick_value(metric, target, y, output, weight) if setting.racing else nan
        scores.append(
            score
            if isfinite(score)
            else _value(metric, stages, setting, rows, {metric.response: output})
        )
    return scores


def score_all(
    stages: Stages, setting: Setting, rows: Rows, keep: bool
) -> tuple[list[float], dict[Response, np.ndarray]]:
    """Every metric from one prediction of each kind. With `keep`, also the kinds that only plots need."""
    target, X = setting.data.target, stages.inputs(rows)
    kinds: set[Response] = {metric.response for metric in setting.metrics if metric.function}
    if keep:
        kinds.add("prediction")
        if target.classes and hasattr(stages.last, "predict_proba"):
            kinds.add("proba")
        elif len(target.classes) == 2 and hasattr(stages.last, "decision_function"):
            kinds.add("decision")
    responses: dict[Response, np.ndarray] = {}
    for kind in sorted(kinds, reverse=True):
        if (
            kind == "decision"
            and "proba" in responses
            and _method(stages.last, kind) == "predict_proba"
        ):
            responses[kind] = responses["proba"]
        else:  # a predictor may work in place, so each kind gets its own rows
            responses[kind] = next(respond(stages.last, kind, deepcopy(X), target, setting.seed))
    return [
        _value(metric, stages, setting, rows, responses) for metric in setting.metrics
    ], responses


def _value(metric: Metric, stages: Stages, setting: Setting, rows: Rows, responses: Any) -> float:
    data, positions = setting.data, rows.positions()
    if metric.scorer:
        return _by_scorer(stages.estimator, metric, data, positions, setting.seed)
    with config_context(skip_parameter_validation=True), warnings.catch_warnings():
        if rows.size == 1:  # under leave-one-out it is the pooled value that counts
            warnings.simplefilter("ignore")
        return metric.value(
            data.target, data.codes[positions], responses, take(data.weight, positions)
        )


def score_estimator(fitted: Any, metric: Metric, data: Dataset, seed: int) -> float:
    """Outside a fit, on all rows of `data`."""
    if metric.scorer:
        return _by_scorer(fitted, metric, data, np.arange(len(data)), seed)
    response = next(respond(fitted, metric.response, deepcopy(data.X), data.target, seed))
    return metric.value(data.target, data.codes, {metric.response: response}, data.weight)


def _by_scorer(fitted: Any, metric: Metric, data: Dataset, rows: np.ndarray, seed: int) -> float:
    assert metric.scorer is not None
    weighted = {} if data.weight is None else {"sample_weight": data.weight[rows]}
    reseed(seed)
    return metric.sign * float(
        metric.scorer(fitted, take(data.X, rows), data.labels(rows), **weighted)
    )


def _method(predictor: Any, kind: Response) -> str:
    if kind == "decision" and hasattr(predictor, "decision_function"):
        return "decision_function"
    return "predict" if kind == "prediction" else "predict_proba"


def respond(
    predictor: Any, kind: Response, X: Any, target: Target, seed: int, sizes: tuple[int, ...] = ()
) -> Iterator[np.ndarray]:
    """One kind of output in the form that metrics take, at each of the ensemble's `sizes` if there are any."""
    method, ensemble = _method(predictor, kind), ensemble_of(predictor)
    reseed(seed)
    outputs = (
        ensemble.respond(predictor, method, X, sizes)
        if ensemble and sizes
        else [getattr(predictor, method)(X)]
    )
    for output in map(np.asarray, outputs):
        if kind == "prediction":
            codes = target.encode(output.ravel())
            if target.classes and codes.min() < 0:
                raise ValueError(
                    f"It predicted {output.ravel()[codes.argmin()]!r}, which is not a class of the "
                    "target."
                )
            yield codes
        else:
            if output.size == len(output):  # one score, which speaks for the second class
                output = np.column_stack([-output, output])
            by_class = np.zeros(
                (len(output), len(target.classes)), dtype=np.result_type(output, np.float32)
            )
            known = getattr(predictor, "classes_", target.classes)
            by_class[:, slice(None) if tuple(known) == target.classes else target.encode(known)] = (
                output
            )
            yield by_class
