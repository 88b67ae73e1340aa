"""The learning curve: the whole procedure, on a share of each fold's training rows."""

from collections.abc import Iterator
from dataclasses import replace
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.common.model_names import BASELINE
from cvtrack.common.seeds import derive_seed
from cvtrack.data.splits.draw import draw_plan
from cvtrack.data.splits.holdout import set_aside
from cvtrack.data.splits.plan import SplitPlan, TrainTest
from cvtrack.engine.events import Callbacks
from cvtrack.engine.journal import Journal
from cvtrack.engine.workers.pool import Pool
from cvtrack.evaluation.nested_cv import compute
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Record
from cvtrack.evaluation.split_audit import audited
from cvtrack.exceptions import CvtrackError, FitError, InputError


def learning_curve(
    evaluation: Evaluation,
    record: Record,
    n_sizes: int,
    pool: Pool,
    journal: Journal,
    callbacks: Callbacks,
) -> pd.DataFrame:
    """Return a row for each model and training size. Every size is tested on the same rows."""
    models = [name for name in record.scored_models if name != BASELINE]
    points: dict[str, list[dict[str, Any]]] = {name: [] for name in models}

    def add(share: float, train_sizes: list[int], result: Record | CvtrackError) -> None:
        for name in models:
            size = {"model": name, "share": share, "n_train": np.mean(train_sizes)}
            points[name].append(size | _scores(result, name))

    for step in range(1, n_sizes):
        share = step / n_sizes
        splits = list(smaller_splits(evaluation, share))
        result: Record | CvtrackError
        try:
            # The data set is the same, so the journal serves, and has the final search already.
            smaller = replace(evaluation.without_extras(), plan=_plan_for(evaluation, splits))
            result = compute(smaller, pool, journal, callbacks).record
        except (InputError, FitError) as error:
            result = error
        add(share, [len(train) for train, _ in splits], result)
    add(1.0, [fold.train.size for fold in evaluation.plan.folds], record)
    return pd.DataFrame([point for name in models for point in points[name]])


def smaller_splits(evaluation: Evaluation, share: float) -> Iterator[TrainTest]:
    """Yield each outer fold with part of its training rows: stratified, by group, or latest."""
    data = evaluation.data.without_features()
    for fold in evaluation.plan.folds:
        train = fold.train.positions()
        seed = derive_seed(evaluation.options.seed, "learning curve", fold.number)
        yield train[set_aside(data.take(train), share, seed).rows], fold.test.positions()


def _plan_for(evaluation: Evaluation, splits: list[TrainTest]) -> SplitPlan:
    drawn = draw_plan(evaluation.data, splits, evaluation.inner_in_use, evaluation.options.seed)
    folds = [
        replace(smaller, repeat=full.repeat)
        for smaller, full in zip(drawn.folds, evaluation.plan.folds, strict=True)
    ]
    return audited(
        replace(evaluation.plan, folds=tuple(folds)), evaluation.data, evaluation.metrics
    )


def _scores(result: Record | CvtrackError, model: str) -> dict[str, Any]:
    if isinstance(result, CvtrackError):
        return {"score": nan, "low": nan, "high": nan, "train_score": nan, "error": str(result)}
    row = result.summary_of(model)
    return {
        "score": row.estimate,
        "low": row.low,
        "high": row.high,
        "train_score": row.train_score,
        "error": "",
    }
