"""The learning curve: the whole procedure on a share of each fold's training rows, tested on the same rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.common.seeds import derive
from cvtrack.config.names import BASELINE
from cvtrack.data.splits.draw import draw_plan
from cvtrack.data.splits.holdout import set_aside
from cvtrack.data.splits.plan import Plan
from cvtrack.engine.journal import Journal
from cvtrack.engine.workers.local import Pool
from cvtrack.evaluation.nested_cv import compute
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Record
from cvtrack.evaluation.split_audit import audit
from cvtrack.exceptions import FitError, InputError


def learning_curve(
    evaluation: Evaluation,
    record: Record,
    count: int,
    pool: Pool,
    journal: Journal,
    tick: Callable[[], None],
) -> pd.DataFrame:
    models = [name for name in record.scored_models if name != BASELINE]
    points: list[dict[str, Any]] = []
    for share in (step / count for step in range(1, count)):
        splits = list(smaller_splits(evaluation, share))
        place = {"share": share, "n_train": np.mean([len(train) for train, _ in splits])}
        try:
            # The data set is the same, so the evaluation's journal serves, and it holds the final
            # search already.
            smaller = compute(
                replace(evaluation, plan=_plan(evaluation, splits)), pool, journal, tick=tick
            ).record
        except (InputError, FitError) as error:
            missing = dict.fromkeys(("score", "low", "high", "train_score"), nan) | {
                "error": str(error)
            }
            points += [{"model": name} | place | missing for name in models]
        else:
            points += [{"model": name} | place | _scores(smaller, name) for name in models]
    place = {"share": 1.0, "n_train": np.mean([fold.train.size for fold in evaluation.plan.folds])}
    points += [{"model": name} | place | _scores(record, name) for name in models]
    return pd.DataFrame(sorted(points, key=lambda point: models.index(point["model"])))


def smaller_splits(evaluation: Evaluation, share: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The kept rows are stratified, whole groups, or the latest."""
    for fold in evaluation.plan.folds:
        train, seed = (
            fold.train.positions(),
            derive(evaluation.options.seed, "learning curve", fold.number),
        )
        kept, _ = set_aside(replace(evaluation.data, X=None).take(train), share, seed)
        yield train[kept], fold.test.positions()


def _plan(evaluation: Evaluation, splits: list[tuple[np.ndarray, np.ndarray]]) -> Plan:
    full, inner = evaluation.plan, evaluation.inner if evaluation.plan.final.inner else None
    drawn = draw_plan(evaluation.data, splits, inner, evaluation.options.seed)
    folds = [
        replace(it, repeat=fold.repeat) for it, fold in zip(drawn.folds, full.folds, strict=True)
    ]
    plan = replace(full, folds=tuple(folds))
    audit(plan, evaluation.data, evaluation.metrics)
    return plan


def _scores(record: Record, model: str) -> dict[str, Any]:
    it = next(row for row in record.about.summary if row.model == model)
    return {
        "score": it.estimate,
        "low": it.low,
        "high": it.high,
        "train_score": it.train_score,
        "error": "",
    }
