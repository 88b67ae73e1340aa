"""Rows that have an order in time, and are split without regard to it."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from cvtrack.evaluation.checks.evidence import Evidence
from cvtrack.evaluation.checks.matrix import MISSING
from cvtrack.evaluation.record import Finding

_TIME = re.compile(
    r"(.*[ ._-])?(date|datetime|timestamp)|time|year|month|week|day|period|t|ts", re.IGNORECASE
)
_BIRTH = re.compile(r"birth|born|dob", re.IGNORECASE)
_HARM = "but the splits ignore that order, so a model is trained on the future of its test rows."


def time_order(seen: Evidence) -> Iterator[Finding]:
    if seen.forward:
        return
    if found := _time_columns(seen):
        yield Finding(
            "time_order",
            f"{seen.columns.quoted(found[:1])} seems to order the rows in time, {_HARM} If the "
            "model is to predict later rows, pass that column as `time`.",
        )
    elif isinstance(getattr(seen.table, "index", None), pd.DatetimeIndex | pd.PeriodIndex):
        yield Finding(
            "time_order",
            f"The rows are indexed by time, {_HARM} If the model is to predict later rows, pass "
            "`time=X.index`.",
        )
    elif _drifts(seen):
        yield Finding(
            "time_order",
            f"The target changes little from one row to the next, as in a time series, {_HARM} If "
            "the rows are in time order, pass their dates or positions as `time`. If neighbours "
            "belong together, pass `groups`.",
        )


def _time_columns(seen: Evidence) -> list[int]:
    """A date counts if the table is sorted by it or the target follows it. A number named like a time needs both."""
    columns, every = seen.columns, seen.scan.tied + seen.scan.untied
    alike = 1 - every.mean / seen.chance
    follows = alike >= np.maximum(0.1, 3 / np.sqrt(every.count * seen.information))
    found = []
    for at, (name, kind) in enumerate(zip(columns.names, columns.kinds, strict=True)):
        timely = kind == "date" or (kind == "number" and _TIME.fullmatch(name[-100:]))
        if timely and seen.scan.distinct[at] >= 10 and not _BIRTH.search(name):
            signs = follows[at], _sorted(seen, columns.values[at])
            if any(signs) if kind == "date" else all(signs):
                found.append(at)
    return found


def _sorted(seen: Evidence, sampled: np.ndarray) -> bool:
    values = sampled[np.argsort(seen.sample)]
    steps = np.sign(np.diff(values[values != MISSING]))
    return bool(abs(steps.sum()) >= 0.98 * np.abs(steps).sum())


def _drifts(seen: Evidence) -> bool:
    if seen.data.target.classes or len(seen.rows) < 50:
        return False
    y, fold = seen.y[seen.rows], seen.fold[seen.rows]
    apart = fold[1:] != fold[:-1]
    if apart.mean() < 0.2 or not seen.gap(y[1:], y[:-1])[apart].mean() <= 0.1 * seen.chance:
        return False
    # A table that is merely sorted by its target moves one way, and a series moves both ways.
    steps = np.sign(np.diff(y))
    return bool(abs(steps.sum()) <= 0.5 * np.abs(steps).sum() and np.abs(steps).mean() >= 0.5)
