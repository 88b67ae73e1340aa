"""The built-in metrics of diagnosis, agreement and calibration."""

from collections.abc import Callable, Iterator
from functools import partial
from math import inf
from typing import Any

import numpy as np
from sklearn import metrics

from cvtrack.data.tasks.task import Task
from cvtrack.metrics import calibration, quick
from cvtrack.metrics.entries import (
    BINARY,
    REGRESSION,
    false_positive,
    of_positive_class,
    predicted_positive,
    score_entry,
    true_negative,
    truly_positive,
)
from cvtrack.metrics.metric import Metric, ScoreFunction


def clinical_metrics() -> Iterator[Metric]:
    yield from _diagnostic_metrics()
    yield from _likelihood_ratios()
    yield from _agreement_metrics()
    yield from _calibration_metrics()


def _diagnostic_metrics() -> Iterator[Metric]:
    """Yield recall and precision under their clinical names, and the same for the other class."""
    for name, of_negatives, function, denominator, decisive_rows in [
        (
            "sensitivity",
            "specificity",
            metrics.recall_score,
            quick.recall_denominator,
            truly_positive,
        ),
        ("ppv", "npv", metrics.precision_score, quick.precision_denominator, predicted_positive),
    ]:
        score, form = (
            of_positive_class(function),
            partial(quick.share_correct, denominator, "binary"),
        )
        yield score_entry(name, score, form, tasks=BINARY, decisive_rows=decisive_rows)
        yield score_entry(
            of_negatives,
            _with_swapped_classes(score),
            partial(quick.of_negative_class, form),
            tasks=BINARY,
            decisive_rows=_with_swapped_classes(decisive_rows),
        )


def _with_swapped_classes(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda task, *arguments: function(quick.swapped_classes(task), *arguments)


def _agreement_metrics() -> Iterator[Metric]:
    def kappa(weights: str | None) -> ScoreFunction:
        return lambda task, y, predicted, weight: metrics.cohen_kappa_score(
            y, predicted, labels=range(len(task.classes)), weights=weights, sample_weight=weight
        )

    yield score_entry("cohen_kappa", kappa(None), quick.cohen_kappa, bounds=(-1, 1))
    yield score_entry(
        "quadratic_kappa",
        kappa("quadratic"),
        quick.quadratic_kappa,
        bounds=(-1, 1),
        needs_order=True,
    )
    yield score_entry("pearson_r", _pearson_r, quick.pearson_r, bounds=(-1, 1), tasks=REGRESSION)


def _pearson_r(
    task: Task, y: np.ndarray, predicted: np.ndarray, weight: np.ndarray | None
) -> float:
    """Return the correlation. A constant has none, which counts as 0, as under Matthews's."""
    if np.ptp(predicted) == 0 or np.ptp(y) == 0:
        return 0
    covariance = np.cov(y, predicted, aweights=weight)
    return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])


def _calibration_metrics() -> Iterator[Metric]:
    usual = {"bounds": (-inf, inf), "tasks": BINARY, "response": "proba", "quick_trial_tasks": ()}
    for function, quick_form, ideal in [
        (calibration.calibration_slope, calibration.quick_slope, 1),
        (calibration.calibration_intercept, calibration.quick_intercept, 0),
    ]:
        yield score_entry(function.__name__, function, quick_form, ideal=ideal, **usual)


def _likelihood_ratio(position: int) -> ScoreFunction:
    def score(task: Task, y: np.ndarray, predicted: np.ndarray, weight: np.ndarray | None) -> float:
        ratios = metrics.class_likelihood_ratios(
            y == task.positive,
            predicted == task.positive,
            sample_weight=weight,
            labels=[False, True],
            replace_undefined_by=1.0,
        )
        return ratios[position]

    return score


def _likelihood_ratios() -> Iterator[Metric]:
    for name, is_positive, decisive_rows in [
        ("positive_likelihood_ratio", True, false_positive),
        ("negative_likelihood_ratio", False, true_negative),
    ]:
        yield score_entry(
            name,
            _likelihood_ratio(0 if is_positive else 1),
            partial(quick.likelihood_ratio, is_positive),
            loss=not is_positive,
            bounds=(0, inf),
            tasks=BINARY,
            decisive_rows=decisive_rows,
            quick_trial_tasks=(),
        )
