"""What only the finished searches show."""

from collections.abc import Iterator
from math import inf, isnan, nan
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.common.model_names import BASELINE
from cvtrack.common.text import join_sentences
from cvtrack.data.splits.plan import FINAL
from cvtrack.evaluation.record import Finding, Record
from cvtrack.evaluation.suggestions import ParamRange, searched_params

_MAX_FAILED_SHARE = 0.2
_RARE_SHARE = 0.3
_MIN_TRIALS = 8
_EDGE = 0.1
"""The share of a range, at each end, that counts as its edge."""


def no_better_than_baseline(record: Record) -> Iterator[Finding]:
    for difference in record.info.differences:
        if difference.second != BASELINE or difference.better == difference.first:
            continue
        if isnan(difference.low) and difference.value * record.metrics[0].sign > 0:
            continue
        if isnan(difference.value):
            problem = f"The model's {difference.metric} is undefined, so it is not shown to beat"
        else:
            relation = "is worse than" if difference.better else "is not shown to be better than"
            problem = f"On {difference.metric}, the model {relation}"
        baseline = (
            "the given baseline" if record.info.baseline else "a baseline that ignores the features"
        )
        yield Finding(
            "no_better_than_baseline",
            join_sentences(
                f"{problem} {baseline}. Do not rely on it as it is. Try "
                "other features or models, or more rows.",
                _ranking_advice(record),
            ),
        )


def _ranking_advice(record: Record) -> str | None:
    """Return advice for a metric of labels under a rare class, which can hide a good ranking."""
    metric, task = record.metrics[0], record.info.task
    if task.positive is None or not metric.function or metric.response != "prediction":
        return None
    is_rare = min(rows.mean() for rows in task.limiting_rows(record.tested.y)) < _RARE_SHARE
    if not is_rare or any(other.ranks_rows for other in record.metrics):
        return None
    return "One class is rare, so it may yet rank the rows well: roc_auc would show that."


def failed_trials(record: Record) -> Iterator[Finding]:
    for model in record.info.models:
        has_failed = record.trials_of(model)["state"] == "FAIL"
        if has_failed.mean() >= _MAX_FAILED_SHARE:
            # The causes are not quoted, as an estimator's error can hold a cell.
            yield Finding(
                "failed_trials",
                f"{has_failed.sum():,} of {len(has_failed):,} trials of {model!r} failed, so less "
                "was searched than you asked for. The trials' `error` column has the causes. Fix "
                "them, or take those values out of the space.",
            )


def edge_of_range(record: Record) -> Iterator[Finding]:
    """Find the final model's parameters whose score still improves at an end of their range."""
    model = record.final["model"]
    trials = record.trials_of(model)
    trials = trials[(trials["state"] != "FAIL") & trials["feasible"].astype(bool)]
    merits = record.metrics[0].sign * trials["score"].fillna(trials["projected_score"]).to_numpy(
        dtype=float
    )
    by_fold = trials.groupby("fold").indices
    summary = record.summary_of(model)
    # A gain that is lost in the estimate's own uncertainty is not worth another run.
    min_gain = np.nan_to_num(0.1 * (summary.high - summary.low) / 2)

    for name, (searched, values) in searched_params(trials).items():
        if searched is None or not _is_explored(searched, [values[row] for row in by_fold[FINAL]]):
            continue
        positions = np.array(
            [nan if value is None else searched.position(value) for value in values]
        )
        for end, limit, distances in _open_ends(searched, positions):
            gains = pd.Series(
                {fold: _gain(distances[rows], merits[rows]) for fold, rows in by_fold.items()}
            )
            if gains[FINAL] > 0 and gains.median() > min_gain:
                yield Finding(
                    "edge_of_range",
                    f"The best {name} of {model!r} is at or near the {end} end of its range "
                    f"({limit:g}), in the final search and in {(gains.drop(FINAL) > 0).sum()} of "
                    f"{len(gains) - 1} folds, and the score still improves towards it. The "
                    "estimate holds, but a wider range may give a better model.",
                )


def _is_explored(searched: ParamRange, values: list[Any]) -> bool:
    """Return whether enough was tried. The better of two random points says nothing of the best."""
    n_possible = searched.high - searched.low + 1 if searched.is_whole else inf
    n_tried = sum(value is not None for value in values)
    return bool(searched.levels) or n_tried >= min(_MIN_TRIALS, n_possible)


def _open_ends(
    searched: ParamRange, positions: np.ndarray
) -> Iterator[tuple[str, float, np.ndarray]]:
    """Yield each end of a range that could be moved, its value, and each trial's distance from it.

    Nothing lies below a weight of 0 or a count of 1, or above a share of 1.
    """
    low, high = searched.low, searched.high
    if low != 0 and not (searched.is_whole and low <= 2):
        yield "lower", low, positions
    spans_decades = (searched.is_log or bool(searched.levels)) and low != 0 and low < 0.05
    if high != 1 or spans_decades:
        yield "upper", high, 1 - positions


def _gain(distances: np.ndarray, merits: np.ndarray) -> float:
    """Return the best trial's lead over the best one well inside, or 0 unless it is at the edge."""
    best = np.nanargmax(merits)
    is_inside = distances >= 2 * _EDGE
    # A short search may never come close to the end.
    is_outermost = distances[best] < 2 * _EDGE and distances[best] == np.nanmin(distances)
    if (distances[best] <= _EDGE or is_outermost) and is_inside.any():
        return float(merits[best] - np.nanmax(merits[is_inside]))
    return 0
