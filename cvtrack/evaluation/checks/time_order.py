"""Rows that have an order in time, and are split without regard to it."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from cvtrack.evaluation.checks.evidence import Evidence
from cvtrack.evaluation.checks.matrix import MISSING
from cvtrack.evaluation.record import Finding

_TIME_NAME = re.compile(
    r"(.*[ ._-])?(date|datetime|timestamp)|time|year|month|week|day|period|t|ts", re.IGNORECASE
)
_BIRTH = re.compile(r"birth|born|dob", re.IGNORECASE)
_HARM = "but the splits ignore that order, so a model is trained on the future of its test rows."


def time_order(evidence: Evidence) -> Iterator[Finding]:
    if evidence.is_forecast:
        return
    if columns := list(_time_columns(evidence)):
        yield Finding(
            "time_order",
            f"{evidence.columns.quoted(columns[:1])} seems to order the rows in time, {_HARM} If "
            "the model is to predict later rows, pass that column as `time`.",
        )
    elif isinstance(getattr(evidence.table, "index", None), pd.DatetimeIndex | pd.PeriodIndex):
        yield Finding(
            "time_order",
            f"The rows are indexed by time, {_HARM} If the model is to predict later rows, pass "
            "`time=X.index`.",
        )
    elif _target_drifts(evidence):
        yield Finding(
            "time_order",
            f"The target changes little from one row to the next, as in a time series, {_HARM} If "
            "the rows are in time order, pass their dates or positions as `time`. If neighbours "
            "belong together, pass `groups`.",
        )


def _time_columns(evidence: Evidence) -> Iterator[int]:
    """Yield the columns that seem to be times.

    A date counts if the table is sorted by it, or the target follows it. A number that is named
    like a time needs both.
    """
    columns, pairs = evidence.columns, evidence.scan.all_pairs
    likeness = 1 - pairs.mean_gap / evidence.chance_gap
    target_follows = likeness >= np.maximum(0.1, 3 / np.sqrt(pairs.count * evidence.pair_worth))
    for column, (name, kind) in enumerate(zip(columns.names, columns.kinds, strict=True)):
        could_be_time = kind == "date" or (kind == "number" and _TIME_NAME.fullmatch(name[-100:]))
        if could_be_time and evidence.scan.n_distinct[column] >= 10 and not _BIRTH.search(name):
            signs = target_follows[column], _is_sorted_by(evidence, column)
            if any(signs) if kind == "date" else all(signs):
                yield column


def _is_sorted_by(evidence: Evidence, column: int) -> bool:
    values = evidence.columns.values[column][np.argsort(evidence.sample)]
    steps = np.sign(np.diff(values[values != MISSING]))
    return bool(abs(steps.sum()) >= 0.98 * np.abs(steps).sum())


def _target_drifts(evidence: Evidence) -> bool:
    if not evidence.scale.is_ordered or len(evidence.rows) < 50:
        return False
    y, fold = evidence.y[evidence.rows], evidence.fold[evidence.rows]
    is_separated = fold[1:] != fold[:-1]
    if is_separated.mean() < 0.2:
        return False
    is_smooth = evidence.scale.gap(y[1:], y[:-1])[is_separated].mean() <= 0.1 * evidence.chance_gap
    # A table that is merely sorted by its target moves one way, and a series moves both ways.
    steps = np.sign(np.diff(y))
    moves_both_ways = abs(steps.sum()) <= 0.5 * np.abs(steps).sum() and np.abs(steps).mean() >= 0.5
    return bool(is_smooth and moves_both_ways)
