"""From what the engine found to a `Record`, with its estimates."""

import warnings
from collections.abc import Iterator
from itertools import combinations, product
from math import nan
from typing import Any

import pandas as pd

from cvtrack.config.model import BASELINE
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.plan import FINAL
from cvtrack.engine.events import FinishedSearch, FinishedTrial
from cvtrack.engine.search.nested import NestedSearch
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Record, RecordInfo, SummaryRow, TargetRow, Timing
from cvtrack.evaluation.suggestions import Suggestion, suggestions_to_json
from cvtrack.metrics.differences import differences
from cvtrack.metrics.intervals import estimate
from cvtrack.metrics.leave_out import metric_by_target, score_folds
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.predictions import Predictions, ScoredModel

_TRIAL_COLUMNS = ["model", "fold", "number", "state", "score", "params"]
_TRIAL_DETAILS = [
    "projected_score",
    "error",
    "seconds",
    "feasible",
    "constraints",
    "user_attrs",
    "optuna",
]


def assemble(
    evaluation: Evaluation, nested: NestedSearch, timing: Timing, warning_counts: dict[str, int]
) -> Record:
    plan, data, finished = evaluation.plan, evaluation.data, nested.finished
    models = [model.name for model in evaluation.models]
    has_baseline = all((BASELINE, fold.number) in finished for fold in plan.folds)

    searches, predictions = [], {}
    for name in [*models, BASELINE] if has_baseline else models:
        outer = [finished[name, fold.number] for fold in plan.folds]
        predictions[name] = Predictions.concat([_predictions(search, data) for search in outer])
        searches += outer
        if name != BASELINE:
            searches.append(finished[name, FINAL])

    chosen = {fold.number: nested.chosen(fold.number) for fold in plan}
    rows = [
        _search_row(
            search, evaluation.metrics, is_chosen=search is chosen[search.search.fold.number]
        )
        for search in searches
    ]
    info = RecordInfo(
        name=evaluation.name,
        task=data.task,
        n_rows=len(data),
        models=tuple(models),
        losses={metric.name: metric.loss for metric in evaluation.metrics},
        builtin_names={
            metric.name: metric.builtin_name for metric in evaluation.metrics if metric.builtin_name
        },
        procedure=evaluation.options.procedure,
        sampler=evaluation.sampler_name,
        warnings=warning_counts,
        timing=timing,
    )
    trials = _trial_table([trial for search in searches for trial in search.trials])
    return _with_estimates(Record(info, plan, pd.DataFrame(rows), trials, predictions))


def _search_row(
    finished: FinishedSearch, metrics: tuple[Metric, ...], is_chosen: bool
) -> dict[str, Any]:
    fold = finished.search.fold
    test = finished.scores("test") or [nan] * len(metrics)
    train = finished.scores("train") or [nan] * len(metrics)
    row = {
        "model": finished.search.model,
        "fold": fold.number,
        "repeat": fold.repeat,
        "score": test[0],
        "train_score": train[0],
        "inner_score": finished.inner_score,
        "params": finished.params,
        **{f"test_{metric.name}": value for metric, value in zip(metrics, test, strict=True)},
        **{f"train_{metric.name}": value for metric, value in zip(metrics, train, strict=True)},
        "split_seed": fold.split_seed,
        "inner_split_seed": fold.inner_split_seed,
        "sampler_seed": finished.search.sampler_seed,
        "n_train": fold.train.size,
        "n_test": fold.test.size,
        "seconds": finished.seconds,
    }
    if finished.refit and finished.refit.threshold is not None:
        row["threshold"] = finished.refit.threshold
    return row | {"chosen": is_chosen}


def _trial_table(trials: list[FinishedTrial]) -> pd.DataFrame:
    table = pd.DataFrame(
        [_trial_row(trial) for trial in trials], columns=_TRIAL_COLUMNS + _TRIAL_DETAILS
    )
    inner = pd.DataFrame(dict(enumerate(trial.result.inner_scores)) for trial in trials)
    inner.columns = [f"inner_{position + 1}" for position in range(inner.shape[1])]
    return pd.concat([table[_TRIAL_COLUMNS], inner, table[_TRIAL_DETAILS]], axis=1)


def _trial_row(trial: FinishedTrial) -> dict[str, Any]:
    result = trial.result
    suggestions = {
        name: Suggestion(value, trial.distributions[name])
        for name, value in trial.suggested.items()
    }
    return {
        "model": trial.search.model,
        "fold": trial.search.fold.number,
        "number": trial.number,
        "state": result.state,
        "score": result.score,
        "params": trial.params,
        "projected_score": result.projected,
        "error": result.error,
        "seconds": result.seconds,
        "feasible": trial.is_feasible,
        "constraints": trial.constraints,
        "user_attrs": trial.user_attrs,
        "optuna": suggestions_to_json(suggestions),
    }


def _predictions(finished: FinishedSearch, data: Dataset) -> Predictions:
    assert finished.refit is not None
    fold = finished.search.fold
    return Predictions.of_rows(
        data, fold.test.positions(), finished.refit.responses, fold.number, fold.repeat
    )


def _with_estimates(record: Record) -> Record:
    info, first_metric = record.info, record.metrics[0]
    summary = [
        _summary_row(record, model, metric)
        for model in record.scored_models
        for metric in record.metrics
    ]
    pairs = list(combinations(info.models, 2))
    if BASELINE in record.predictions:
        pairs.insert(0, (record.main_model, BASELINE))
    scored = {model: record.scored(model, first_metric) for model in record.scored_models}
    found = differences(first_metric, info.task, scored, pairs, info.procedure.interval)
    return record.with_info(
        summary=tuple(summary), differences=tuple(found), targets=tuple(_target_rows(record))
    )


def _target_rows(record: Record) -> Iterator[TargetRow]:
    """Yield each target's own scores, where there are several targets."""
    task = record.info.task
    if not task.parts:
        return
    alone = [metric_by_target(metric) for metric in record.metrics if metric.function]
    metrics = {metric.name: metric for metric in alone}.values()
    for model in record.scored_models:
        whole = record.scored(model, record.metrics[0])
        for metric, (position, part) in product(metrics, enumerate(task.parts)):
            tested = whole.predictions.of_part(task, position)
            # The fits have warned already, as of a label that was never predicted.
            with warnings.catch_warnings(action="ignore"):
                scored = ScoredModel(tested, score_folds(metric, part, tested), whole.n_train)
                found = estimate(metric, part, scored, record.info.procedure.interval)
            yield TargetRow(
                model, part.target_name, metric.name, found.value, found.low, found.high
            )


def _summary_row(record: Record, model: str, metric: Metric) -> SummaryRow:
    found = estimate(
        metric, record.info.task, record.scored(model, metric), record.info.procedure.interval
    )
    folds = record.folds(model)
    test_scores = folds[f"test_{metric.name}"]
    fold_mean = float(test_scores.mean(skipna=False))
    # Trials are scored by the first metric alone.
    inner_score = (
        float(folds["inner_score"].mean(skipna=False)) if metric == record.metrics[0] else nan
    )
    return SummaryRow(
        model,
        metric.name,
        estimate=found.value,
        low=found.low,
        high=found.high,
        fold_mean=fold_mean,
        fold_sd=float(test_scores.std(skipna=False)),
        train_score=float(folds[f"train_{metric.name}"].mean(skipna=False)),
        inner_score=inner_score,
        optimism=metric.sign * (inner_score - fold_mean),
        method=found.method,
    )
