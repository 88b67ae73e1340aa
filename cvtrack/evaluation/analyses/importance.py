"""Permutation importance: how much worse each fold's chosen model does on its test rows with one column shuffled."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
from optuna.trial import FixedTrial
from sklearn.base import clone

from cvtrack.common.labels import label
from cvtrack.engine.journal import Journal
from cvtrack.engine.messages import Fit, Outcome
from cvtrack.engine.search.candidates import make_candidate
from cvtrack.engine.workers.driver import drive
from cvtrack.engine.workers.local import Pool
from cvtrack.engine.workers.scheduler import Scheduler
from cvtrack.evaluation.analyses.shuffled_scorer import Shuffled
from cvtrack.evaluation.nested_cv import setting_of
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
    tick: Callable[[], None],
) -> pd.DataFrame:
    data, first = evaluation.data, evaluation.metrics[0]
    names = [
        str(name)
        for name in getattr(data.X, "columns", [f"x{at}" for at in range(data.X.shape[1])])
    ]
    shuffled = [
        Metric(name, scorer=Shuffled(first, data.target, column, repeats, evaluation.options.seed))
        for column, name in enumerate(names)
    ]
    workers = pool.workers(replace(setting_of(evaluation), metrics=(first, *shuffled)))
    outcomes: list[Outcome] = []

    async def work() -> None:
        outcomes.extend(await scheduler.outcomes(list(_refits(evaluation, record))))

    with closing(
        Journal(journal.folder / f"importance-{repeats}")
    ) as own:  # its fits hold other metrics
        scheduler = Scheduler(workers, own, None)
        drive(scheduler, work, tick)

    losses = {}
    for number, outcome in enumerate(outcomes, 1):
        scores = outcome.error or outcome.scores[0]
        if isinstance(scores, str):
            raise FitError(
                f"`importance` failed on outer fold {number}. Leave it out, or fix the cause: "
                f"{scores}"
            )
        losses[f"fold_{number}"] = first.sign * scores[0] - np.array(scores[1:])
    folds = pd.DataFrame(losses)
    spread = folds.agg(["mean", "std", "min", "max"], axis=1).rename(
        columns={"mean": "importance", "std": "sd"}
    )
    table = pd.concat([pd.Series(names, name="feature"), spread, folds], axis=1)
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def _refits(evaluation: Evaluation, record: Record) -> Iterator[Fit]:
    models = {model.name: model for model in evaluation.models}
    chosen = record.folds(record.headline)
    for fold, name, params in zip(
        evaluation.plan.folds, chosen["model"], chosen["params"], strict=True
    ):
        model = models[name]
        if model.function:
            estimator = model.build(FixedTrial(params))[0]
        else:
            estimator = clone(model.estimator).set_params(**clone(params, safe=False))
        labels = {path: label(value) for path, value in params.items()}
        candidate = make_candidate(
            model, estimator, labels, evaluation.options.procedure, evaluation.data
        )
        yield Fit(candidate, fold.train, (fold.test,), "refit")
