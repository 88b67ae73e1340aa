"""The built-in metrics. Their values come from scikit-learn's own functions."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain
from math import inf
from typing import Any

import numpy as np
from sklearn import metrics

from cvtrack.data.tasks.task import Task
from cvtrack.metrics import calibration, quick, ranking, survival
from cvtrack.metrics.metric import Metric, ScoreFunction

_BINARY = ("binary",)
_CLASSIFICATION = ("classification",)
_REGRESSION = ("regression",)
_MULTILABEL = ("multilabel",)
_ANY_REGRESSION = ("regression", "multioutput")


def _plain(function: Callable[..., float], **options: Any) -> ScoreFunction:
    """Adapt a function of `(y_true, y_pred, sample_weight)`."""
    return lambda task, y, response, weight: function(y, response, sample_weight=weight, **options)


def _of_positive_class(function: Callable[..., float]) -> ScoreFunction:
    """Adapt a function that takes `pos_label`, and predictions or that class's scores."""

    def score(task: Task, y: np.ndarray, response: np.ndarray, weight: np.ndarray | None) -> float:
        if task.parts:
            return function(y, response, sample_weight=weight)
        if response.ndim == 2:
            response = response[:, task.positive]
        return function(y, response, sample_weight=weight, pos_label=task.positive)

    return score


def _by_class(function: Callable[..., float], **options: Any) -> ScoreFunction:
    """Adapt a function that takes a score for each class or, of two classes, for the second."""

    def score(task: Task, y: np.ndarray, response: np.ndarray, weight: np.ndarray | None) -> float:
        if task.parts:
            return function(y, response, sample_weight=weight, **options)
        labels = np.arange(response.shape[1])
        if len(labels) == 2:
            response = response[:, 1]
        return function(y, response, sample_weight=weight, labels=labels, **options)

    return score


def _score(name: str, function: ScoreFunction, quick_form: Any = None, **fields: Any) -> Metric:
    """Return a classification metric from 0 to 1, where greater is better."""
    usual: dict[str, Any] = {
        "bounds": (0, 1),
        "tasks": _CLASSIFICATION,
        "needs": "two values",
        "quick_trial_tasks": _CLASSIFICATION + _REGRESSION if quick_form else (),
    }
    return Metric(name, function=function, quick_leave_out=quick_form, **usual | fields)


def _loss(name: str, function: ScoreFunction, quick_form: Any = None, **fields: Any) -> Metric:
    """Return a regression metric from 0 upwards, where smaller is better."""
    usual = {
        "loss": True,
        "bounds": (0, inf),
        "tasks": _ANY_REGRESSION,
        "needs": "one value",
        "averages_rows": True,
        "averages_targets": True,
    }
    return _score(name, function, quick_form, **usual | fields)


def _ranking(name: str, function: ScoreFunction, quick_form: Any, **fields: Any) -> Metric:
    """Return a metric of how rows are ranked. Two folds' models need not score on one scale."""
    usual = {
        "needs": "every class",
        "response": "decision",
        "pooled": False,
        "ranks_rows": True,
        "averages_targets": True,
        "quick_trial_tasks": _BINARY,
    }
    return _score(name, function, quick_form, **usual | fields)


def _classification_metrics() -> Iterator[Metric]:
    yield _score(
        "accuracy",
        _plain(metrics.accuracy_score),
        quick.mean_of(quick.is_correct),
        tasks=_CLASSIFICATION + _MULTILABEL,
        needs="one value",
        averages_rows=True,
    )
    yield _score(
        "balanced_accuracy", _plain(metrics.balanced_accuracy_score), quick.balanced_accuracy
    )
    yield _score(
        "matthews_corrcoef", _plain(metrics.matthews_corrcoef), quick.matthews, bounds=(-1, 1)
    )
    yield _ranking(
        "roc_auc", _by_class(metrics.roc_auc_score), ranking.roc_auc, tasks=_BINARY + _MULTILABEL
    )
    yield _ranking(
        "average_precision",
        _of_positive_class(metrics.average_precision_score),
        ranking.average_precision,
        tasks=_BINARY + _MULTILABEL,
        quick_trial_tasks=(),
        pooled=True,  # on a small fold, it is too high
    )
    for name, function, row_loss in [
        ("log_loss", metrics.log_loss, quick.log_loss),
        ("brier_score", metrics.brier_score_loss, quick.brier_score),
    ]:
        yield _loss(
            name,
            _by_class(function),
            quick.mean_of(row_loss),
            tasks=_CLASSIFICATION,
            response="proba",
        )


def _class_count_metrics() -> Iterator[Metric]:
    """Yield F1 and its relatives: of the positive class, and under each average over classes."""
    for name, function, denominator, decisive_rows in [
        ("f1", metrics.f1_score, quick.f1_denominator, None),
        ("precision", metrics.precision_score, quick.precision_denominator, _predicted_positive),
        ("recall", metrics.recall_score, quick.recall_denominator, _truly_positive),
        ("jaccard", metrics.jaccard_score, quick.jaccard_denominator, None),
    ]:
        yield _score(
            name,
            _of_positive_class(function),
            partial(quick.share_correct, denominator, "binary"),
            tasks=_BINARY,
            decisive_rows=decisive_rows,
        )
        for average in ("macro", "micro", "weighted"):
            yield _score(
                f"{name}_{average}",
                _plain(function, average=average),
                partial(quick.share_correct, denominator, average),
                needs="one value" if average == "micro" else "two values",
                tasks=_CLASSIFICATION + _MULTILABEL,
                by_target=name,
                averages_targets=average == "macro",
            )
        yield _score(
            f"{name}_samples",
            _plain(function, average="samples"),
            partial(quick.share_correct, denominator, "samples"),
            tasks=_MULTILABEL,
            averages_rows=True,
            by_target=name,
        )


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
        ("positive_likelihood_ratio", True, _false_positive),
        ("negative_likelihood_ratio", False, _true_negative),
    ]:
        yield _score(
            name,
            _likelihood_ratio(0 if is_positive else 1),
            partial(quick.likelihood_ratio, is_positive),
            loss=not is_positive,
            bounds=(0, inf),
            tasks=_BINARY,
            decisive_rows=decisive_rows,
            quick_trial_tasks=(),
        )


def _diagnostic_metrics() -> Iterator[Metric]:
    """Yield recall and precision under their clinical names, and the same for the other class."""
    for name, of_negatives, function, denominator, decisive_rows in [
        (
            "sensitivity",
            "specificity",
            metrics.recall_score,
            quick.recall_denominator,
            _truly_positive,
        ),
        ("ppv", "npv", metrics.precision_score, quick.precision_denominator, _predicted_positive),
    ]:
        score, form = (
            _of_positive_class(function),
            partial(quick.share_correct, denominator, "binary"),
        )
        yield _score(name, score, form, tasks=_BINARY, decisive_rows=decisive_rows)
        yield _score(
            of_negatives,
            _with_swapped_classes(score),
            partial(quick.of_negative_class, form),
            tasks=_BINARY,
            decisive_rows=_with_swapped_classes(decisive_rows),
        )


def _with_swapped_classes(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda task, *arguments: function(quick.swapped_classes(task), *arguments)


def _agreement_metrics() -> Iterator[Metric]:
    def kappa(weights: str | None) -> ScoreFunction:
        return lambda task, y, predicted, weight: metrics.cohen_kappa_score(
            y, predicted, labels=range(len(task.classes)), weights=weights, sample_weight=weight
        )

    yield _score("cohen_kappa", kappa(None), quick.cohen_kappa, bounds=(-1, 1))
    yield _score(
        "quadratic_kappa",
        kappa("quadratic"),
        quick.quadratic_kappa,
        bounds=(-1, 1),
        needs_order=True,
    )
    yield _score("pearson_r", _pearson_r, quick.pearson_r, bounds=(-1, 1), tasks=_REGRESSION)


def _pearson_r(
    task: Task, y: np.ndarray, predicted: np.ndarray, weight: np.ndarray | None
) -> float:
    """Return the correlation. A constant has none, which counts as 0, as under Matthews's."""
    if np.ptp(predicted) == 0 or np.ptp(y) == 0:
        return 0
    covariance = np.cov(y, predicted, aweights=weight)
    return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])


def _calibration_metrics() -> Iterator[Metric]:
    usual = {"bounds": (-inf, inf), "tasks": _BINARY, "response": "proba", "quick_trial_tasks": ()}
    for function, quick_form, ideal in [
        (calibration.calibration_slope, calibration.quick_slope, 1),
        (calibration.calibration_intercept, calibration.quick_intercept, 0),
    ]:
        yield _score(function.__name__, function, quick_form, ideal=ideal, **usual)


@cache
def _pinball_loss(name: str) -> Metric:
    """Return the loss of the quantile in a name such as `pinball_loss_0.9`, or of the median."""
    quantile = float(name.removeprefix("pinball_loss").lstrip("_") or 0.5)
    row_loss = partial(quick.pinball_loss, quantile)
    return _loss(name, _plain(metrics.mean_pinball_loss, alpha=quantile), quick.mean_of(row_loss))


def _survival_metrics() -> Iterator[Metric]:
    tasks = ("survival",)
    yield _score(
        "concordance_index", survival.concordance_index, tasks=tasks, pooled=False, ranks_rows=True
    )
    yield _loss(
        "integrated_brier_score", survival.integrated_brier_score, tasks=tasks, response="survival"
    )


def _predicted_positive(task: Task, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return predicted == task.positive


def _truly_positive(task: Task, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return y == task.positive


def _false_positive(task: Task, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return (y != task.positive) & (predicted == task.positive)


def _true_negative(task: Task, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return (y != task.positive) & (predicted != task.positive)


def _multiclass_aucs() -> Iterator[Metric]:
    for pairing in ("ovr", "ovo"):
        for suffix, average in [("", "macro"), ("_weighted", "weighted")]:
            yield _ranking(
                f"roc_auc_{pairing}{suffix}",
                _by_class(metrics.roc_auc_score, multi_class=pairing, average=average),
                partial(
                    ranking.roc_auc, one_vs_one=pairing == "ovo", weighted=average == "weighted"
                ),
                response="proba",
            )


def _regression_metrics() -> Iterator[Metric]:
    explained: dict[str, Any] = {
        "bounds": (-inf, 1),
        "tasks": _ANY_REGRESSION,
        "averages_targets": True,
    }
    yield _score("r2", _plain(metrics.r2_score), quick.r2, mean_is_best_constant=True, **explained)
    yield _score(
        "explained_variance",
        _plain(metrics.explained_variance_score),
        quick.explained_variance,
        **explained,
    )
    yield _loss(
        "mean_squared_error",
        _plain(metrics.mean_squared_error),
        quick.mean_of(quick.squared_error),
        mean_is_best_constant=True,
    )
    yield _loss(
        "mean_squared_log_error",
        _plain(metrics.mean_squared_log_error),
        quick.mean_of(quick.squared_log_error),
    )
    yield _loss(
        "root_mean_squared_error",
        _plain(metrics.root_mean_squared_error),
        quick.root_mean_of(quick.squared_error),
        is_root=True,
        mean_is_best_constant=True,
    )
    yield _loss(
        "root_mean_squared_log_error",
        _plain(metrics.root_mean_squared_log_error),
        quick.root_mean_of(quick.squared_log_error),
        is_root=True,
    )
    for function, row_loss in [
        (metrics.mean_absolute_error, quick.absolute_error),
        (metrics.mean_absolute_percentage_error, quick.absolute_percentage_error),
    ]:
        yield _loss(function.__name__, _plain(function), quick.mean_of(row_loss))
    for function, row_loss in [
        (metrics.mean_poisson_deviance, quick.poisson_deviance),
        (metrics.mean_gamma_deviance, quick.gamma_deviance),
    ]:
        yield _loss(function.__name__, _plain(function), quick.mean_of(row_loss), tasks=_REGRESSION)
    yield _loss(
        "median_absolute_error",
        _plain(metrics.median_absolute_error),
        quick.median_absolute_error,
        quick_trial_tasks=(),
    )


BUILTIN_METRICS = {
    metric.name: metric
    for metric in chain(
        _classification_metrics(),
        _class_count_metrics(),
        _diagnostic_metrics(),
        _likelihood_ratios(),
        _agreement_metrics(),
        _calibration_metrics(),
        _multiclass_aucs(),
        _regression_metrics(),
        [_pinball_loss("pinball_loss")],
        _survival_metrics(),
    )
}


def builtin_metric(name: str) -> Metric | None:
    if re.fullmatch(r"pinball_loss_0\.\d*[1-9]", name):
        return _pinball_loss(name)
    return BUILTIN_METRICS.get(name)
