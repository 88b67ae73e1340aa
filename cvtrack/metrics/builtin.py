"""The built-in metrics. Their values come from scikit-learn's own functions."""

import re
from collections.abc import Iterator
from functools import cache, partial
from itertools import chain
from math import inf
from typing import Any

from sklearn import metrics

from cvtrack.metrics import quick, ranking, survival
from cvtrack.metrics.clinical import clinical_metrics
from cvtrack.metrics.entries import (
    ANY_REGRESSION,
    BINARY,
    CLASSIFICATION,
    MULTILABEL,
    REGRESSION,
    from_class_scores,
    from_function,
    loss_entry,
    of_positive_class,
    predicted_positive,
    ranking_entry,
    score_entry,
    truly_positive,
)
from cvtrack.metrics.metric import Metric


def _classification_metrics() -> Iterator[Metric]:
    yield score_entry(
        "accuracy",
        from_function(metrics.accuracy_score),
        quick.mean_of(quick.is_correct),
        tasks=CLASSIFICATION + MULTILABEL,
        needs="one value",
        averages_rows=True,
    )
    yield score_entry(
        "balanced_accuracy", from_function(metrics.balanced_accuracy_score), quick.balanced_accuracy
    )
    yield score_entry(
        "matthews_corrcoef",
        from_function(metrics.matthews_corrcoef),
        quick.matthews,
        bounds=(-1, 1),
    )
    yield ranking_entry(
        "roc_auc",
        from_class_scores(metrics.roc_auc_score),
        ranking.roc_auc,
        tasks=BINARY + MULTILABEL,
    )
    yield ranking_entry(
        "average_precision",
        of_positive_class(metrics.average_precision_score),
        ranking.average_precision,
        tasks=BINARY + MULTILABEL,
        quick_trial_tasks=(),
        pooled=True,  # on a small fold, it is too high
    )
    for name, function, row_loss in [
        ("log_loss", metrics.log_loss, quick.log_loss),
        ("brier_score", metrics.brier_score_loss, quick.brier_score),
    ]:
        yield loss_entry(
            name,
            from_class_scores(function),
            quick.mean_of(row_loss),
            tasks=CLASSIFICATION,
            response="proba",
        )


def _class_count_metrics() -> Iterator[Metric]:
    """Yield F1 and its relatives: of the positive class, and under each average over classes."""
    for name, function, denominator, decisive_rows in [
        ("f1", metrics.f1_score, quick.f1_denominator, None),
        ("precision", metrics.precision_score, quick.precision_denominator, predicted_positive),
        ("recall", metrics.recall_score, quick.recall_denominator, truly_positive),
        ("jaccard", metrics.jaccard_score, quick.jaccard_denominator, None),
    ]:
        yield score_entry(
            name,
            of_positive_class(function),
            partial(quick.share_correct, denominator, "binary"),
            tasks=BINARY,
            decisive_rows=decisive_rows,
        )
        for average in ("macro", "micro", "weighted"):
            yield score_entry(
                f"{name}_{average}",
                from_function(function, average=average),
                partial(quick.share_correct, denominator, average),
                needs="one value" if average == "micro" else "two values",
                tasks=CLASSIFICATION + MULTILABEL,
                by_target=name,
                averages_targets=average == "macro",
            )
        yield score_entry(
            f"{name}_samples",
            from_function(function, average="samples"),
            partial(quick.share_correct, denominator, "samples"),
            tasks=MULTILABEL,
            averages_rows=True,
            by_target=name,
        )


@cache
def _pinball_loss(name: str) -> Metric:
    """Return the loss of the quantile in a name such as `pinball_loss_0.9`, or of the median."""
    quantile = float(name.removeprefix("pinball_loss").lstrip("_") or 0.5)
    row_loss = partial(quick.pinball_loss, quantile)
    return loss_entry(
        name, from_function(metrics.mean_pinball_loss, alpha=quantile), quick.mean_of(row_loss)
    )


def _survival_metrics() -> Iterator[Metric]:
    tasks = ("survival",)
    yield score_entry(
        "concordance_index", survival.concordance_index, tasks=tasks, pooled=False, ranks_rows=True
    )
    yield loss_entry(
        "integrated_brier_score", survival.integrated_brier_score, tasks=tasks, response="survival"
    )


def _multiclass_aucs() -> Iterator[Metric]:
    for pairing in ("ovr", "ovo"):
        for suffix, average in [("", "macro"), ("_weighted", "weighted")]:
            yield ranking_entry(
                f"roc_auc_{pairing}{suffix}",
                from_class_scores(metrics.roc_auc_score, multi_class=pairing, average=average),
                partial(
                    ranking.roc_auc, one_vs_one=pairing == "ovo", weighted=average == "weighted"
                ),
                response="proba",
            )


def _regression_metrics() -> Iterator[Metric]:
    explained: dict[str, Any] = {
        "bounds": (-inf, 1),
        "tasks": ANY_REGRESSION,
        "averages_targets": True,
    }
    yield score_entry(
        "r2", from_function(metrics.r2_score), quick.r2, mean_is_best_constant=True, **explained
    )
    yield score_entry(
        "explained_variance",
        from_function(metrics.explained_variance_score),
        quick.explained_variance,
        **explained,
    )
    yield loss_entry(
        "mean_squared_error",
        from_function(metrics.mean_squared_error),
        quick.mean_of(quick.squared_error),
        mean_is_best_constant=True,
    )
    yield loss_entry(
        "mean_squared_log_error",
        from_function(metrics.mean_squared_log_error),
        quick.mean_of(quick.squared_log_error),
    )
    yield loss_entry(
        "root_mean_squared_error",
        from_function(metrics.root_mean_squared_error),
        quick.root_mean_of(quick.squared_error),
        is_root=True,
        mean_is_best_constant=True,
    )
    yield loss_entry(
        "root_mean_squared_log_error",
        from_function(metrics.root_mean_squared_log_error),
        quick.root_mean_of(quick.squared_log_error),
        is_root=True,
    )
    for function, row_loss in [
        (metrics.mean_absolute_error, quick.absolute_error),
        (metrics.mean_absolute_percentage_error, quick.absolute_percentage_error),
    ]:
        yield loss_entry(function.__name__, from_function(function), quick.mean_of(row_loss))
    for function, row_loss in [
        (metrics.mean_poisson_deviance, quick.poisson_deviance),
        (metrics.mean_gamma_deviance, quick.gamma_deviance),
    ]:
        yield loss_entry(
            function.__name__, from_function(function), quick.mean_of(row_loss), tasks=REGRESSION
        )
    yield loss_entry(
        "median_absolute_error",
        from_function(metrics.median_absolute_error),
        quick.median_absolute_error,
        quick_trial_tasks=(),
    )


BUILTIN_METRICS = {
    metric.name: metric
    for metric in chain(
        _classification_metrics(),
        _class_count_metrics(),
        clinical_metrics(),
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
