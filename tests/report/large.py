"""Records as large as cvtrack allows, without the hours of fitting."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
from optuna.distributions import FloatDistribution, distribution_to_json

from cvtrack.data.splits.plan import RowSet
from cvtrack.data.tasks.multiclass import Multiclass
from cvtrack.metrics.predictions import Predictions


def with_rows(record, n_rows, n_classes=None):
    """Random predictions, with a time and a group for each row."""
    rng, count, rows = np.random.default_rng(0), len(record.plan.folds), np.arange(n_rows)
    target, fold = record.info.task, 1 + rows * count // n_rows
    if n_classes:
        target = Multiclass(target.target_name, tuple(f"class {number}" for number in range(n_classes)))
    if target.classes:
        proba = rng.random((n_rows, len(target.classes)), np.float32)
        proba /= proba.sum(axis=1, keepdims=True)
        y = rng.integers(len(target.classes), size=n_rows)
        responses = {"prediction": proba.argmax(axis=1), "proba": proba, "decision": proba}
    else:
        y, responses = rng.normal(size=n_rows), {"prediction": rng.normal(size=n_rows)}
    tested = Predictions(fold, np.ones(n_rows, int), rows, y, responses, None, rows // 3, rows.astype("datetime64[m]"))
    folds = [
        replace(item, train=RowSet.of(rows[fold != item.number]), test=RowSet.of(rows[fold == item.number]))
        for item in record.plan.folds
    ]
    plan = replace(record.plan, folds=tuple(folds), final=replace(record.plan.final, train=RowSet.of(rows)))
    about = record.info.model_copy(update={"n_rows": n_rows, "task": target})
    return replace(record, info=about, plan=plan, predictions=dict.fromkeys(record.predictions, tested))


def with_trials(record, n_trials, n_params):
    """That many in each search of each model."""
    rng, distribution = np.random.default_rng(0), distribution_to_json(FloatDistribution(0, 1))
    searches = record.searches[record.searches["model"].isin(record.info.models)]
    trials = searches[["model", "fold"]].merge(pd.DataFrame({"number": range(n_trials)}), how="cross")
    params = [{f"p{at}": value for at, value in enumerate(row)} for row in rng.random((len(trials), n_params)).tolist()]
    pruned, scores = rng.random(len(trials)) < 0.5, rng.random(len(trials))
    trials = trials.assign(
        feasible=True,
        state=np.where(pruned, "PRUNED", "COMPLETE"),
        score=np.where(pruned, np.nan, scores),
        projected_score=np.where(pruned, scores, np.nan),
        params=params,
        error="",
        optuna=[json.dumps({name: [value, distribution] for name, value in param.items()}) for param in params],
    )
    return replace(record, trials=trials, searches=record.searches.assign(params=params[: len(record.searches)]))


def with_folds(record, count):
    """Leave-one-out of that many rows, from a smaller leave-one-out."""
    large, numbers = with_rows(record, count), np.arange(1, count + 1)
    folds = tuple(replace(record.plan.folds[0], number=item) for item in numbers.tolist())
    final = record.searches["fold"] == 0
    outer = record.searches[record.searches["fold"] == 1].drop(columns="fold")
    outer = outer.merge(pd.DataFrame({"fold": numbers}), how="cross")
    outer["score"] = np.random.default_rng(0).random(len(outer))
    predictions = {name: replace(value, fold=numbers, time=None) for name, value in large.predictions.items()}
    searches = pd.concat([outer, record.searches[final]], ignore_index=True)
    return replace(large, plan=replace(large.plan, folds=folds), searches=searches, predictions=predictions)
