"""What the main model would decide at other thresholds of its predicted risk."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.common.errors import show_argument
from cvtrack.data.tasks.task import Task
from cvtrack.evaluation.record import Record
from cvtrack.exceptions import InputError
from cvtrack.metrics.builtin import BUILTIN_METRICS
from cvtrack.metrics.intervals import estimate
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.predictions import Predictions
from cvtrack.metrics.quick import mean_of

MAX_THRESHOLDS = 1_000
_RATES = ("sensitivity", "specificity", "ppv", "npv")


def has_risks(record: Record) -> bool:
    """Return whether the main model gives the probability of a positive class."""
    chosen = set(record.folds(record.main_model)["model"])
    has_proba = all("proba" in record.predictions[model].responses for model in chosen)
    return record.info.task.positive is not None and has_proba


def at_thresholds(record: Record, given: Any) -> pd.DataFrame:
    """Return a row for each threshold and metric. A row is flagged if its risk is at least that."""
    if not has_risks(record):
        raise InputError(
            "Thresholds need two classes, and a model that gives probabilities. Wrap one that does "
            "not in CalibratedClassifierCV."
        )
    task, procedure = record.info.task, record.info.procedure
    whole = record.scored(record.main_model, BUILTIN_METRICS["ppv"])
    if whole.reduced and "proba" not in whole.reduced.responses:
        whole = replace(whole, reduced=None)
    rows = []
    for threshold in _checked(given):
        decided = replace(
            whole,
            predictions=_decided(task, whole.predictions, threshold),
            reduced=whole.reduced and _decided(task, whole.reduced, threshold),
            stored_fold_scores=None,
            stored_jackknife=None,
        )
        for metric in [*(BUILTIN_METRICS[name] for name in _RATES), _net_benefit(task, threshold)]:
            found = estimate(replace(decided, metric=metric), procedure.interval, procedure.level)
            rows.append((threshold, metric.name, found.value, found.low, found.high))
    return pd.DataFrame(rows, columns=["threshold", "metric", "estimate", "low", "high"])


def _checked(given: Any) -> list[float]:
    try:
        thresholds = np.array(given, dtype=float).ravel()
    except (TypeError, ValueError):
        thresholds = np.array([])
    if (
        not 1 <= len(thresholds) <= MAX_THRESHOLDS
        or not ((thresholds >= 0) & (thresholds <= 1)).all()
    ):
        raise InputError(
            f"The thresholds are {show_argument(given)}. Give up to {MAX_THRESHOLDS:,} "
            "probabilities from 0 to 1, such as [0.1, 0.2]."
        )
    return thresholds.tolist()


def _decided(task: Task, tested: Predictions, threshold: float) -> Predictions:
    is_flagged = tested.responses["proba"][:, task.positive] >= threshold
    codes = (is_flagged == bool(task.positive)).astype(int)
    return replace(tested, responses={"prediction": codes})


def _net_benefit(task: Task, threshold: float) -> Metric:
    """Return true positives less false ones, per row. A false one costs the threshold's odds."""
    cost = threshold / (1 - threshold) if threshold < 1 else np.nan

    def benefit(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return (predicted == task.positive) * np.where(y == task.positive, 1, -cost)

    return Metric(
        "net_benefit",
        function=lambda task, y, predicted, weight: np.average(
            benefit(y, predicted), weights=weight
        ),
        quick_leave_out=mean_of(benefit),
        averages_rows=True,
    )
