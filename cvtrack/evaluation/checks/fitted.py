"""What only the finished searches show."""

from collections.abc import Iterator
from math import isnan
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.config.names import BASELINE
from cvtrack.data.splits.plan import FINAL
from cvtrack.evaluation.record import Finding, Record
from cvtrack.evaluation.stability import Axis, suggested

_FAILED = 0.2
_TRIALS = 8
_EDGE = 0.1
"""The share of a range, at each end, that counts as its edge."""


def no_better_than_baseline(record: Record) -> Iterator[Finding]:
    for it in record.about.differences:
        if it.second != BASELINE or it.better == it.first:
            continue
        if isnan(it.low) and it.value * record.metrics[0].sign > 0:
            continue
        verdict = "is worse than" if it.better else "is not shown to be better than"
        yield Finding(
            "no_better_than_baseline",
            f"On {it.metric}, the model {verdict} a baseline that ignores the features. Do not "
            "rely on it as it is. Try other features or models, more rows or, if one class is "
            "rare, a metric such as roc_auc.",
        )


def failed_trials(record: Record) -> Iterator[Finding]:
    for model, failed in (record.trials["state"] == "FAIL").groupby(
        record.trials["model"], sort=False
    ):
        if failed.mean() >= _FAILED:
            # The causes are not quoted, as an estimator's error can hold a cell.
            yield Finding(
                "failed_trials",
                f"{failed.sum():,} of {len(failed):,} trials of {model!r} failed, so less was "
                "searched than you asked for. The trials' `error` column has the causes. Fix them, "
                "or take those values out of the space.",
            )


def edge_of_range(record: Record) -> Iterator[Finding]:
    """Only for the model to deploy, and only where the score is still rising at the edge."""
    model, sign = record.final["model"], record.metrics[0].sign
    trials = record.trials[(record.trials["model"] == model) & (record.trials["state"] != "FAIL")]
    merit = sign * trials["score"].fillna(trials["projected_score"]).to_numpy(dtype=float)
    row = next(it for it in record.about.summary if it.model == model)
    # A gain that is lost in the estimate's own uncertainty is not worth another run.
    worthwhile = np.nan_to_num(0.1 * (row.high - row.low) / 2)
    for name, (axis, values) in suggested(trials).items():
        if axis is None or not (axis.levels or _explored(axis, values, trials["fold"])):
            continue
        places = np.array([np.nan if value is None else axis.place(value) for value in values])
        for end, limit, distance in (("lower", axis.low, places), ("upper", axis.high, 1 - places)):
            gains = pd.Series({
                fold: _gain(distance[at], merit[at]) for fold, at in trials.groupby("fold").indices.items()
            })  # fmt: skip
            if _can_widen(axis, end) and gains[FINAL] > 0 and gains.median() > worthwhile:
                yield Finding(
                    "edge_of_range",
                    f"The best {name} of {model!r} is at or near the {end} end of its range "
                    f"({limit:g}), in the final search and in {(gains.drop(FINAL) > 0).sum()} of "
                    f"{len(gains) - 1} folds, and the score still improves towards it. The "
                    "estimate holds, but a wider range may give a better model.",
                )


def _explored(axis: Axis, values: list[Any], folds: pd.Series) -> bool:
    """The better of two or three random points says nothing of where the best one lies."""
    tried = pd.Series(values, index=folds.index)[folds == FINAL].count()
    return tried >= (min(_TRIALS, axis.high - axis.low + 1) if axis.whole else _TRIALS)


def _gain(distance: np.ndarray, merit: np.ndarray) -> float:
    """If the best trial is at the edge, its lead over the best that is well inside. Else 0."""
    best, inside = np.nanargmax(merit), distance >= 2 * _EDGE
    # A short search may never come close to the end.
    at_edge = distance[best] <= _EDGE or (
        distance[best] < 2 * _EDGE and distance[best] == np.nanmin(distance)
    )
    return float(merit[best] - np.nanmax(merit[inside])) if at_edge and inside.any() else 0


def _can_widen(axis: Axis, end: str) -> bool:
    """Nothing lies below a weight of 0 or a count of 1, or above a share of 1."""
    if end == "lower":
        return axis.low != 0 and not (axis.whole and axis.low <= 2)
    return (
        axis.high != 1
        or (axis.log and axis.low < 0.05)
        or bool(axis.levels and axis.low < 0.05 and axis.low)
    )
