"""Permutation importance: how much worse each fold's model does with one column shuffled."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd

from cvtrack.common.text import describe_value
from cvtrack.engine.events import Callbacks
from cvtrack.engine.journal import Journal
from cvtrack.engine.messages import Fit, Outcome
from cvtrack.engine.search.candidates import make_candidate
from cvtrack.engine.workers.driver import drive
from cvtrack.engine.workers.pool import Pool
from cvtrack.engine.workers.scheduler import Scheduler
from cvtrack.evaluation.analyses.shuffled_scorer import ShuffledScorer
from cvtrack.evaluation.nested_cv import fit_context
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Record
from cvtrack.exceptions import FitError
from cvtrack.metrics.metric import Metric


def importance(
    evaluation: Evaluation,
    record: Record,
    repeats: int,
    pool: Pool,
    journal: Journal,
    callbacks: Callbacks,
) -> pd.DataFrame:
    """Return a row for each column, the most important first."""
    data, metric = evaluation.data, evaluation.metrics[0]
    if isinstance(data.X, pd.DataFrame):
        names = [str(name) for name in data.X.columns]
    else:
        names = [f"x{column}" for column in range(data.X.shape[1])]
    # Each fold's model is fitted once more, and scored by one more metric for each column.
    shuffled_metrics = [
        Metric(
            name, scorer=ShuffledScorer(metric, data.task, column, repeats, evaluation.options.seed)
        )
        for column, name in enumerate(names)
    ]
    workers = pool.workers(replace(fit_context(evaluation), metrics=(metric, *shuffled_metrics)))
    outcomes: list[Outcome] = []

    async def refit_all() -> None:
        outcomes.extend(await scheduler.outcomes(list(_refits(evaluation, record))))

    # These fits hold other metrics, so they need a journal of their own.
    with closing(Journal(journal.folder / f"importance-{repeats}")) as own_journal:
        scheduler = Scheduler(workers, own_journal)
        drive(scheduler, refit_all, callbacks.poll)

    by_fold = pd.DataFrame(
        {
            f"fold_{number}": _score_drops(outcome, metric, number)
            for number, outcome in enumerate(outcomes, 1)
        }
    )
    summary = by_fold.agg(["mean", "std", "min", "max"], axis=1)
    summary = summary.rename(columns={"mean": "importance", "std": "sd"})
    table = pd.concat([pd.Series(names, name="feature"), summary, by_fold], axis=1)
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def _refits(evaluation: Evaluation, record: Record) -> Iterator[Fit]:
    models = {model.name: model for model in evaluation.models}
    chosen = record.folds(record.main_model)
    for fold, name, params in zip(
        evaluation.plan.folds, chosen["model"], chosen["params"], strict=True
    ):
        model = models[name]
        labels = {path: describe_value(value) for path, value in params.items()}
        candidate = make_candidate(
            model, model.with_params(params), labels, evaluation.options, evaluation.data
        )
        yield Fit(candidate, fold.train, (fold.test,), "refit")


def _score_drops(outcome: Outcome, metric: Metric, fold: int) -> np.ndarray:
    scores = outcome.error or outcome.scores[0]
    if isinstance(scores, str):
        raise FitError(
            f"`importance` failed on outer fold {fold}. Leave it out, or fix the cause: {scores}"
        )
    return metric.sign * scores[0] - np.array(scores[1:])
