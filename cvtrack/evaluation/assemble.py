"""From what the engine found to a `Record`, which has no estimates yet."""

from collections.abc import Iterator, Sequence
from math import nan
from typing import Any

import pandas as pd

from cvtrack.common.model_names import BASELINE
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.plan import FINAL, SplitPlan
from cvtrack.engine.events import FinishedSearch, FinishedTrial
from cvtrack.engine.messages import Outcome
from cvtrack.engine.search.nested import NestedSearch
from cvtrack.evaluation.features import feature_table
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Record, RecordInfo, Timing
from cvtrack.evaluation.suggestions import Suggestion, suggestions_to_json
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.predictions import Predictions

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
    if given := evaluation.given_baseline:
        scored = given.searches(data, plan, evaluation.metrics, evaluation.options.seed)
        finished = finished | {(BASELINE, search.search.fold.number): search for search in scored}
    models = [model.name for model in evaluation.models]
    has_baseline = all((BASELINE, fold.number) in finished for fold in plan.folds)

    searches, predictions, reduced = [], {}, {}
    for name in [*models, BASELINE] if has_baseline else models:
        outer = [finished[name, fold.number] for fold in plan.folds]
        predictions[name] = _predictions(data, plan, [search.refit for search in outer])
        if all(search.reduced_fit for search in outer):
            reduced[name] = _predictions(data, plan, [search.reduced_fit for search in outer])
        searches += outer
        if (name, FINAL) in finished:
            searches.append(finished[name, FINAL])

    numbers = {search.search.fold.number for search in searches}
    chosen = {number: nested.chosen(number) for number in numbers}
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
            metric.name: metric.builtin_name
            for metric in evaluation.metrics
            if metric.builtin_name or metric.scorer
        },
        baseline="predictions" if given else "model" if evaluation.baseline else "",
        baseline_name=given.name if given else "",
        procedure=evaluation.options.procedure,
        sampler=evaluation.sampler_name,
        warnings=warning_counts,
        timing=timing,
    )
    trials = _trial_table([trial for search in searches for trial in search.trials])
    table = pd.DataFrame(rows)
    if nested.final_fit and nested.final_fit.threshold is not None:
        table.loc[(table["fold"] == FINAL) & table["chosen"], "threshold"] = (
            nested.final_fit.threshold
        )
    features = pd.concat(_feature_tables(evaluation, nested), ignore_index=True)
    return Record(
        info,
        plan,
        table,
        trials,
        predictions,
        reduced_predictions=reduced,
        tables={"features": features},
    )


def _feature_tables(evaluation: Evaluation, nested: NestedSearch) -> Iterator[pd.DataFrame]:
    final_model = nested.chosen(FINAL).search.model if nested.final_fit else None
    for model in evaluation.models:
        refits = [nested.finished[model.name, fold.number].refit for fold in evaluation.plan.folds]
        final = nested.final_fit if model.name == final_model else None
        yield feature_table(
            model.name, evaluation.data.feature_names, list(filter(None, refits)), final
        )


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
        "n_reduced": finished.n_reduced,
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


def _predictions(data: Dataset, plan: SplitPlan, fits: Sequence[Outcome | None]) -> Predictions:
    parts = []
    for fold, fit in zip(plan.folds, fits, strict=True):
        assert fit is not None
        rows = fold.test.positions()
        parts.append(Predictions.of_rows(data, rows, fit.responses, fold.number, fold.repeat))
    return Predictions.concat(parts)
