"""Leave-out forms of the built-in metrics that need only one pass over the rows."""

from collections.abc import Callable
from dataclasses import replace
from math import nan
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy
from sklearn import metrics

from cvtrack.data.tasks.task import Task
from cvtrack.metrics.leave_out import TestedRows

RowValue = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Gives each row's score or loss, from the targets and a response."""


def mean_of(row_value: RowValue) -> Callable[[TestedRows], np.ndarray]:
    """Return the leave-out form of a metric that is the mean of a value for each row."""
    return lambda rows: rows.means(row_value(rows.y, rows.response))


def root_mean_of(row_value: RowValue) -> Callable[[TestedRows], np.ndarray]:
    """Return the leave-out form of the square root of such a mean."""
    return lambda rows: np.sqrt(rows.means(row_value(rows.y, rows.response)))


def is_correct(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.equal(y, predicted).reshape(len(y), -1).all(axis=1)


def log_loss(y: np.ndarray, proba: np.ndarray) -> np.ndarray:
    if proba.shape[1] == 2:
        of_true_class = np.where(y, proba[:, 1], 1 - proba[:, 1])
    else:
        of_true_class = proba[np.arange(len(y)), y]
    eps = np.finfo(proba.dtype).eps
    return -np.log(of_true_class.clip(eps, 1 - eps))


def brier_score(y: np.ndarray, proba: np.ndarray) -> np.ndarray:
    if proba.shape[1] == 2:
        return (proba[:, 1] - y) ** 2
    return np.einsum("ij,ij->i", proba, proba, dtype=float) - 2 * proba[np.arange(len(y)), y] + 1


def squared_error(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return (y - predicted) ** 2


def squared_log_error(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return (np.log1p(y) - np.log1p(predicted)) ** 2


def absolute_error(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return abs(y - predicted)


def absolute_percentage_error(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return abs(y - predicted) / np.maximum(abs(y), np.finfo(float).eps)


def poisson_deviance(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    deviance = 2 * (xlogy(y, y / predicted) - y + predicted)
    return np.where((y >= 0) & (predicted > 0), deviance, nan)


def gamma_deviance(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    deviance = 2 * (np.log(predicted / y) + y / predicted - 1)
    return np.where((y > 0) & (predicted > 0), deviance, nan)


def r2(rows: TestedRows) -> np.ndarray:
    return _share_explained(rows, rows.means(squared_error(rows.y, rows.response)))


def explained_variance(rows: TestedRows) -> np.ndarray:
    return _share_explained(rows, _variances(rows, rows.y - rows.response))


def _share_explained(rows: TestedRows, unexplained: np.ndarray) -> np.ndarray:
    return 1 - unexplained / _variances(rows, rows.y)


def _variances(rows: TestedRows, values: np.ndarray) -> np.ndarray:
    # Centring on the median keeps the digits, and keeps a constant's variance at exactly zero.
    centred = values - np.median(values)
    return rows.means(centred**2) - rows.means(centred) ** 2


def median_absolute_error(rows: TestedRows) -> np.ndarray:
    """Return the median error, and stand-ins for it without each unit, by Woodruff's method.

    The plain jackknife fails for a median. The share of errors above the median is a mean, which
    it handles. The slope of the errors' quantiles turns that share back into the errors' unit.
    """
    errors = absolute_error(rows.y, rows.response)
    median = metrics.median_absolute_error(rows.y, rows.response, sample_weight=rows.sample_weight)
    shares_above = rows.means(np.sign(errors - median) / 2)
    if not np.isfinite(shares_above).all():
        return np.append(median, np.full(rows.units.count, np.nan))

    standard_error = np.sqrt(rows.units.count * shares_above[1:].var())
    half_width = min(0.4, len(errors) ** -0.5 + 2 * standard_error)
    low, high = np.quantile(
        errors, [0.5 - half_width, 0.5 + half_width], weights=rows.weight, method="inverted_cdf"
    )
    return median + (shares_above - shares_above[0]) * (high - low) / (2 * half_width)


class ClassCounts(NamedTuple):
    """The weight in each class (columns), for all rows and then without each unit (rows)."""

    actual: np.ndarray
    predicted: np.ndarray
    correct: np.ndarray


def _label_counts(rows: TestedRows) -> ClassCounts:
    """Return, for each row and each of several labels, whether it has, got and rightly got it."""
    return ClassCounts(rows.y, rows.response, rows.y * rows.response)


def _class_counts(rows: TestedRows) -> ClassCounts:
    if rows.task.parts:
        by_label = (
            [rows.units.sums(rows.weight * column) for column in flags.T]
            for flags in _label_counts(rows)
        )
        return ClassCounts(*map(np.column_stack, by_label))
    n_classes = len(rows.task.classes)
    return ClassCounts(
        actual=rows.units.sums(rows.weight, rows.y, n_classes),
        predicted=rows.units.sums(rows.weight, rows.response, n_classes),
        correct=rows.units.sums(rows.weight * (rows.y == rows.response), rows.y, n_classes),
    )


def balanced_accuracy(rows: TestedRows) -> np.ndarray:
    counts = _class_counts(rows)
    return _ratio(counts.correct, counts.actual).sum(axis=1) / (counts.actual > 0).sum(axis=1)


def matthews(rows: TestedRows) -> np.ndarray:
    counts = _class_counts(rows)
    total = counts.actual.sum(axis=1, keepdims=True)
    actual, correct = counts.actual / total, counts.correct / total
    # Divided by its own total, so that a constant prediction has a share of exactly one.
    predicted = counts.predicted / counts.predicted.sum(axis=1, keepdims=True)
    covariance = correct.sum(axis=1) - (actual * predicted).sum(axis=1)
    spread = np.sqrt((1 - (actual**2).sum(axis=1)) * (1 - (predicted**2).sum(axis=1)))
    return _ratio(covariance, spread)


def of_negative_class(form: Callable[[TestedRows], np.ndarray], rows: TestedRows) -> np.ndarray:
    """Return the leave-out form of a binary metric with the two classes swapped."""
    return form(replace(rows, task=swapped_classes(rows.task)))


def swapped_classes(task: Task) -> Task:
    return replace(task, positive=int(not task.positive))


def cohen_kappa(rows: TestedRows) -> np.ndarray:
    counts = _class_counts(rows)
    total = counts.actual.sum(axis=1, keepdims=True)
    by_chance = (counts.actual * counts.predicted / total**2).sum(axis=1)
    return ((counts.correct / total).sum(axis=1) - by_chance) / (1 - by_chance)


def quadratic_kappa(rows: TestedRows) -> np.ndarray:
    y, predicted = rows.y, rows.response
    gap = rows.means(y) - rows.means(predicted)
    by_chance = _variances(rows, y) + _variances(rows, predicted) + gap**2
    return 1 - rows.means(squared_error(y, predicted)) / by_chance


def pearson_r(rows: TestedRows) -> np.ndarray:
    y, predicted = (values - np.median(values) for values in (rows.y, rows.response))
    covariance = rows.means(y * predicted) - rows.means(y) * rows.means(predicted)
    return _ratio(covariance, np.sqrt(_variances(rows, y) * _variances(rows, predicted)))


def pinball_loss(quantile: float, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.maximum(quantile * (y - predicted), (quantile - 1) * (y - predicted))


def likelihood_ratio(of_positive_result: bool, rows: TestedRows) -> np.ndarray:
    """Return how much likelier a positive or a negative result is in a positive row."""
    is_case = rows.y == rows.task.positive
    has_result = (rows.response == rows.task.positive) == of_positive_result
    of_cases, of_others = (
        rows.means(has_result & side) / rows.means(side) for side in (is_case, ~is_case)
    )
    return np.where(of_others > 0, of_cases / of_others, nan)


def precision_denominator(counts: ClassCounts) -> np.ndarray:
    return counts.predicted


def recall_denominator(counts: ClassCounts) -> np.ndarray:
    return counts.actual


def f1_denominator(counts: ClassCounts) -> np.ndarray:
    return (counts.actual + counts.predicted) / 2


def jaccard_denominator(counts: ClassCounts) -> np.ndarray:
    return counts.actual + counts.predicted - counts.correct


def share_correct(
    denominator: Callable[[ClassCounts], np.ndarray], average: str, rows: TestedRows
) -> np.ndarray:
    """Return a metric that divides each class's correct rows by some count, under an `average`."""
    if average == "samples":
        by_row = ClassCounts(*(flags.sum(axis=1) for flags in _label_counts(rows)))
        return rows.means(_ratio(by_row.correct, denominator(by_row)))
    counts = _class_counts(rows)
    out_of = denominator(counts)
    if average == "micro":
        return _ratio(counts.correct.sum(axis=1), out_of.sum(axis=1))
    by_class = _ratio(counts.correct, out_of)
    if average == "binary":
        return by_class[:, rows.task.positive]
    if average == "weighted":
        class_weight = counts.actual
    else:  # each class that occurs at all counts once
        n_classes = len(rows.task.classes)
        n_actual = rows.units.sums(None, rows.y, n_classes)
        n_predicted = rows.units.sums(None, rows.response, n_classes)
        class_weight = n_actual + n_predicted > 0
    return (by_class * class_weight).sum(axis=1) / class_weight.sum(axis=1)


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, with zero where there is nothing to divide by, as in scikit-learn."""
    return np.where(denominator > 0, numerator / denominator, 0.0)
