"""Building blocks for the entries of the built-in metrics."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from cvtrack.data.tasks.task import Task
from cvtrack.metrics.metric import Metric, ScoreFunction

BINARY = ("binary",)
CLASSIFICATION = ("classification",)
REGRESSION = ("regression",)
MULTILABEL = ("multilabel",)
ANY_REGRESSION = ("regression", "multioutput")


def from_function(function: Callable[..., float], **options: Any) -> ScoreFunction:
    """Adapt a function of `(y_true, y_pred, sample_weight)`."""
    return lambda task, y, response, weight: function(y, response, sample_weight=weight, **options)


def of_positive_class(function: Callable[..., float]) -> ScoreFunction:
    """Adapt a function that takes `pos_label`, and predictions or that class's scores."""

    def score(task: Task, y: np.ndarray, response: np.ndarray, weight: np.ndarray | None) -> float:
        if task.parts:
            return function(y, response, sample_weight=weight)
        if response.ndim == 2:
            response = response[:, task.positive]
        return function(y, response, sample_weight=weight, pos_label=task.positive)

    return score


def from_class_scores(function: Callable[..., float], **options: Any) -> ScoreFunction:
    """Adapt a function that takes a score for each class or, of two classes, for the second."""

    def score(task: Task, y: np.ndarray, response: np.ndarray, weight: np.ndarray | None) -> float:
        if task.parts:
            return function(y, response, sample_weight=weight, **options)
        labels = np.arange(response.shape[1])
        if len(labels) == 2:
            response = response[:, 1]
        return function(y, response, sample_weight=weight, labels=labels, **options)

    return score


def score_entry(
    name: str, function: ScoreFunction, quick_form: Any = None, **fields: Any
) -> Metric:
    """Return a classification metric from 0 to 1, where greater is better."""
    usual: dict[str, Any] = {
        "bounds": (0, 1),
        "tasks": CLASSIFICATION,
        "needs": "two values",
        "quick_trial_tasks": CLASSIFICATION + REGRESSION if quick_form else (),
    }
    return Metric(name, function=function, quick_leave_out=quick_form, **usual | fields)


def loss_entry(name: str, function: ScoreFunction, quick_form: Any = None, **fields: Any) -> Metric:
    """Return a regression metric from 0 upwards, where smaller is better."""
    usual = {
        "loss": True,
        "bounds": (0, inf),
        "tasks": ANY_REGRESSION,
        "needs": "one value",
        "averages_rows": True,
        "averages_targets": True,
    }
    return score_entry(name, function, quick_form, **usual | fields)


def ranking_entry(name: str, function: ScoreFunction, quick_form: Any, **fields: Any) -> Metric:
    """Return a metric of how rows are ranked. Two folds' models need not score on one scale."""
    usual = {
        "needs": "every class",
        "response": "decision",
        "pooled": False,
        "ranks_rows": True,
        "averages_targets": True,
        "quick_trial_tasks": BINARY,
    }
    return score_entry(name, function, quick_form, **usual | fields)


def predicted_positive(task: Task, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return predicted == task.positive


def truly_positive(task: Task, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return y == task.positive


def false_positive(task: Task, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return (y != task.positive) & (predicted == task.positive)


def true_negative(task: Task, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return (y != task.positive) & (predicted != task.positive)
