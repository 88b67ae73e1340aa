"""From what the engine found to a `Record`, with its estimates."""

import json
from itertools import combinations
from math import nan
from typing import Any

import numpy as np
import pandas as pd
from optuna.distributions import BaseDistribution, CategoricalDistribution, distribution_to_json

from cvtrack.common.labels import is_plain
from cvtrack.config.names import BASELINE
from cvtrack.config.space import Choices
from cvtrack.data.dataset import Dataset, take
from cvtrack.data.splits.plan import FINAL
from cvtrack.engine.events import Finished, Trial
from cvtrack.engine.search.nested import Nested
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import About, Record, SummaryRow, Timing
from cvtrack.metrics.differences import differences
from cvtrack.metrics.intervals import estimate
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.predictions import Predictions, Scored


def assemble(
    evaluation: Evaluation, nested: Nested, timing: Timing, warnings: dict[str, int]
) -> Record:
    plan, metrics, names = (
        evaluation.plan,
        evaluation.metrics,
        [model.name for model in evaluation.models],
    )
    with_baseline = all((BASELINE, fold.number) in nested.finished for fold in plan.folds)
    outer = {
        name: [nested.finished[name, fold.number] for fold in plan.folds]
        for name in names + [BASELINE] * with_baseline
    }
    searches = [
        it
        for name, folds in outer.items()
        for it in (*folds, nested.finished.get((name, FINAL)))
        if it
    ]
    chosen = {fold.number: nested.chosen(fold.number) for fold in plan}
    about = About(
        name=evaluation.name,
        target=evaluation.data.target,
        n_rows=len(evaluation.data),
        models=tuple(names),
        losses={metric.name: metric.loss for metric in metrics},
        procedure=evaluation.options.procedure,
        sampler=evaluation.sampler_name,
        warnings=warnings,
        timing=timing,
    )
    record = Record(
        about,
        plan,
        pd.DataFrame(
            [
                search_row(it, metrics) | {"chosen": it is chosen[it.search.fold.number]}
                for it in searches
            ]
        ),
        _trials([trial for search in searches for trial in search.trials]),
        {
            name: Predictions.concat([_predictions(it, evaluation.data) for it in folds])
            for name, folds in outer.items()
        },
    )
    return record.noting(**_estimates(record))


def search_row(finished: Finished, metrics: tuple[Metric, ...]) -> dict[str, Any]:
    fold = finished.search.fold
    test, train = (finished.scores(side) or [nan] * len(metrics) for side in ("test", "train"))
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
    return row


def _trials(trials: list[Trial]) -> pd.DataFrame:
    columns = [
        "model",
        "fold",
        "number",
        "state",
        "score",
        "params",
        "projected_score",
        "error",
        "seconds",
        "optuna",
    ]
    table = pd.DataFrame([_trial_row(trial) for trial in trials], columns=columns)
    inner = pd.DataFrame(dict(enumerate(trial.verdict.inner_scores)) for trial in trials)
    inner.columns = [f"inner_{at + 1}" for at in range(inner.shape[1])]
    return pd.concat([table[columns[:6]], inner, table[columns[6:]]], axis=1)


def _trial_row(trial: Trial) -> tuple[Any, ...]:
    search, it = trial.search, trial.verdict
    asked = {
        name: _as_asked(value, trial.distributions[name]) for name, value in trial.suggested.items()
    }
    what = (search.model, search.fold.number, trial.number, it.state, it.score, trial.params)
    return *what, it.projected, it.error, it.seconds, json.dumps(asked, default=float)


def _as_asked(value: Any, distribution: BaseDistribution) -> list[Any]:
    """Optuna only warns of choices that it could not store."""
    if isinstance(distribution, CategoricalDistribution) and not all(
        map(is_plain, distribution.choices)
    ):
        labels = Choices(tuple(distribution.choices)).labels
        value, distribution = (
            labels[int(distribution.to_internal_repr(value))],
            CategoricalDistribution(labels),
        )
    return [value, distribution_to_json(distribution)]


def _predictions(finished: Finished, data: Dataset) -> Predictions:
    assert finished.refit is not None
    fold = finished.search.fold
    rows = fold.test.positions()
    roles = (take(values, rows) for values in (data.weight, data.groups, data.time))
    numbers = np.full(len(rows), fold.number), np.full(len(rows), fold.repeat)
    return Predictions(*numbers, rows, data.codes[rows], finished.refit.responses, *roles)


def _estimates(record: Record) -> dict[str, Any]:
    about, first = record.about, record.metrics[0]
    scored = {
        (name, it): record.scored(name, it)
        for name in record.scored_models
        for it in record.metrics
    }
    pairs = [(record.headline, BASELINE)] * (BASELINE in record.predictions) + list(
        combinations(about.models, 2)
    )
    on_first = {name: scored[name, first] for name in record.scored_models}
    return {
        "summary": tuple(
            _summary_row(record, name, metric, it) for (name, metric), it in scored.items()
        ),
        "differences": tuple(
            differences(first, about.target, on_first, pairs, about.procedure.interval)
        ),
    }


def _summary_row(record: Record, model: str, metric: Metric, scored: Scored) -> SummaryRow:
    found = estimate(metric, record.about.target, scored, record.about.procedure.interval)
    folds = record.folds(model)
    test, train = folds[f"test_{metric.name}"], folds[f"train_{metric.name}"]
    inner = folds["inner_score"].mean(skipna=False) if metric == record.metrics[0] else nan
    mean = test.mean(skipna=False)
    spread = (
        mean,
        test.std(skipna=False),
        train.mean(skipna=False),
        inner,
        metric.sign * (inner - mean),
    )
    values: list[Any] = [found.value, found.low, found.high, *map(float, spread), found.method]
    return SummaryRow(model, metric.name, *values)
