"""A record's estimates, intervals and differences."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product
from math import isnan, nan

import numpy as np

from cvtrack.adapters.generators import global_generators_borrowed
from cvtrack.common.model_names import BASELINE
from cvtrack.common.types import Estimator
from cvtrack.config.options import Procedure
from cvtrack.data.dataset import Dataset
from cvtrack.engine.fit.scoring import (
    predict_all,
    score_estimator,
    score_stored,
)
from cvtrack.evaluation.own_metrics import complete_metric
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import STATISTICS_VERSION, OwnMetric, Record, SummaryRow, TargetRow
from cvtrack.exceptions import FitError
from cvtrack.metrics.by_group import by_group
from cvtrack.metrics.differences import differences
from cvtrack.metrics.intervals import Estimate, estimate, needs_corrected_t
from cvtrack.metrics.jackknife import point_estimate
from cvtrack.metrics.leave_out import metric_by_target
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.pooling import choose_pooling
from cvtrack.metrics.predictions import Predictions
from cvtrack.metrics.scored import ScoredModel


def with_estimates(record: Record, evaluation: Evaluation) -> Record:
    with global_generators_borrowed():  # the user's scorers are seeded
        metrics = [_completed(record, evaluation, metric) for metric in evaluation.metrics]
        scored = {
            model: [record.scored(model, metric) for metric in metrics]
            for model in record.scored_models
        }
        summary = [_summary_row(record, model, each) for model in scored for each in scored[model]]
        is_default = BASELINE in scored and not record.info.baseline
        if is_default and metrics[0].scorer and isnan(summary[-len(metrics)].estimate):
            record, summary = _without_baseline(record), summary[: -len(metrics)]
        own = {position: metric for position, metric in enumerate(metrics) if metric.replay}
        jackknives = {
            metric.name: {
                model: jackknife
                for model in record.scored_models
                if (jackknife := scored[model][position].jackknife)
            }
            for position, metric in own.items()
        }

        pairs = list(combinations(record.info.models, 2))
        if BASELINE in record.predictions and metrics[0].ideal is None:
            pairs.insert(0, (record.main_model, BASELINE))
        procedure = record.info.procedure
        by_first_metric = {model: each[0] for model, each in scored.items()}
        found = differences(by_first_metric, pairs, procedure.interval, procedure.level)
    callable_metrics = {metric.name: metric for metric in own.values()}
    return replace(record, jackknives=jackknives, callable_metrics=callable_metrics).with_info(
        statistics=STATISTICS_VERSION,
        own_metrics={
            metric.name: OwnMetric(metric.bounds, metric.needs) for metric in own.values()
        },
        summary=tuple(summary),
        differences=tuple(found),
        targets=tuple(_target_rows(record)),
    )


def main_score(record: Record, evaluation: Evaluation) -> float:
    """Return the estimate of the main model under the first metric, without its interval."""
    with global_generators_borrowed():
        scored = record.scored(
            record.main_model, _completed(record, evaluation, evaluation.metrics[0])
        )
        if needs_corrected_t(scored, evaluation.options.interval):
            return float(scored.fold_scores.mean())
        return point_estimate(scored, choose_pooling(scored))


def fitted_model_estimates(
    model: Estimator, data: Dataset, metrics: Sequence[Metric], procedure: Procedure
) -> dict[str, Estimate]:
    """Return each metric's estimate for a model that is fitted already, on rows that are new."""
    rows, task, seed = np.arange(len(data)), data.task, procedure.seed
    if procedure.score_by == "group":
        responses = predict_all(model, metrics, data.given_X, task, seed)
        tested = by_group(task, Predictions.of_rows(data, rows, responses))
        values = [score_stored(metric, tested, data, seed) for metric in metrics]
    else:
        values, responses = score_estimator(model, metrics, data, seed)
        tested = Predictions.of_rows(data, rows, responses)
    estimates = {}
    for metric, value in zip(metrics, values, strict=True):
        scored = ScoredModel.of_fitted(metric, data.task, tested, value)
        scored = replace(scored, metric=complete_metric([scored], data, procedure.seed))
        estimates[metric.name] = estimate(scored, level=procedure.level)
    return estimates


def _completed(record: Record, evaluation: Evaluation, metric: Metric) -> Metric:
    """Return a metric as one that pools, if it can. If not, every fold must have its score."""
    if metric.function:
        return metric
    scored = [record.scored(model, metric) for model in record.info.models]
    completed = complete_metric(scored, evaluation.data, evaluation.options.seed)
    for model, each in zip(record.info.models, scored, strict=True):
        is_missing = ~np.isfinite(each.fold_scores)
        if is_missing.any() and not completed.replay:
            raise FitError(
                f"{model} failed on outer fold {is_missing.argmax() + 1}, so there is no estimate: "
                f"one from the other folds would be biased. Fix the cause: {metric.name} was "
                f"{each.fold_scores[is_missing][0]}, or raised an error on those rows."
            )
    return completed


def _without_baseline(record: Record) -> Record:
    searches = record.searches[record.searches["model"] != BASELINE]
    predictions = {model: record.predictions[model] for model in record.info.models}
    return replace(record, searches=searches, predictions=predictions)


def _summary_row(record: Record, model: str, scored: ScoredModel) -> SummaryRow:
    metric, procedure, folds = scored.metric, record.info.procedure, record.folds(model)
    found = estimate(scored, procedure.interval, procedure.level)
    test_scores = folds[f"test_{metric.name}"]
    fold_mean = float(test_scores.mean())
    inner_score = nan
    if metric.name == record.metrics[0].name:  # trials are scored by no other
        inner_score = float(folds["inner_score"].mean(skipna=False))
    return SummaryRow(
        model,
        metric.name,
        estimate=found.value,
        low=found.low,
        high=found.high,
        fold_mean=fold_mean,
        fold_sd=float(test_scores.std()),
        train_score=float(folds[f"train_{metric.name}"].mean(skipna=False)),
        inner_score=inner_score,
        optimism=metric.sign * (inner_score - fold_mean),
        method=found.method,
        basis=found.basis,
    )


def _target_rows(record: Record) -> Iterator[TargetRow]:
    """Yield each target's own scores, where there are several targets."""
    task, procedure = record.info.task, record.info.procedure
    alone = [metric_by_target(metric) for metric in record.metrics if metric.function]
    metrics = {metric.name: metric for metric in alone}.values()
    for model in record.scored_models if task.parts else ():
        whole = record.scored(model, record.metrics[0])
        for metric, (position, part) in product(metrics, enumerate(task.parts)):
            tested = whole.predictions.of_part(task, position)
            scored = replace(
                whole,
                metric=metric,
                task=part,
                predictions=tested,
                stored_fold_scores=None,
                reduced=whole.reduced and whole.reduced.of_part(task, position),
                stored_jackknife=None,
            )
            found = estimate(scored, procedure.interval, procedure.level)
            yield TargetRow(
                model, part.target_name, metric.name, found.value, found.low, found.high
            )
