"""Metrics for the time to an event. They equal scikit-survival's, and take weights too."""

from math import nan

import numpy as np

from cvtrack.data.tasks.survival import curve_at, kaplan_meier
from cvtrack.data.tasks.task import Task

_TIED_RISK = 1e-8


def concordance_index(
    task: Task, y: np.ndarray, risk: np.ndarray, weight: np.ndarray | None
) -> float:
    """Return Harrell's C: how often the row with the earlier event has the higher risk.

    It counts pairs by sorting, since an interval needs hundreds of these values.
    """
    if not np.isfinite(risk).all():
        return nan
    event, duration = y[:, 0], y[:, 1]
    weight = np.ones(len(y)) if weight is None else weight
    distinct, position = np.unique(risk, return_inverse=True)
    rank = np.cumsum(np.diff(distinct, prepend=distinct[0]) > _TIED_RISK)[position]

    # A row that is censored at the time of an event has outlived that event.
    moment = 2 * np.unique(duration, return_inverse=True)[1] + (event == 0)
    later = weight.sum() - np.bincount(moment, weight).cumsum()[moment]
    lower = _later_and_lower(moment, rank, weight)
    higher = _later_and_lower(moment, rank.max() - rank, weight)
    n_pairs = (weight * event) @ later
    return float(0.5 + (weight * event) @ (lower - higher) / (2 * n_pairs)) if n_pairs else nan


def _later_and_lower(moment: np.ndarray, rank: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return, for each row, the weight of the rows that have a later moment and a lower rank.

    Two ranks first differ at one bit, so each bit counts the pairs that share all higher bits.
    """
    totals = np.zeros(len(rank))
    in_time = np.lexsort((rank, moment))
    for bit in range(int(rank.max()).bit_length()):
        order = in_time[np.argsort(rank[in_time] >> (bit + 1), kind="stable")]
        higher_bits, is_set = rank[order] >> (bit + 1), (rank[order] >> bit) & 1
        unset_so_far = np.cumsum(weight[order] * (1 - is_set))
        last_alike = np.searchsorted(higher_bits, higher_bits, side="right") - 1
        totals[order] += is_set * (unset_so_far[last_alike] - unset_so_far)
    return totals


def brier_scores(
    task: Task, y: np.ndarray, survival: np.ndarray, weight: np.ndarray | None
) -> np.ndarray:
    """Return the Brier score at each of the task's horizons.

    A row whose fate is known by then counts for more, to make up for those censored before.
    """
    event, duration = y[:, :1] == 1, y[:, 1:]
    horizons = np.array(task.horizons)
    followed = curve_at(kaplan_meier(y, weight, of_censoring=True), np.minimum(duration, horizons))
    has_survived = duration > horizons
    is_known = (event | has_survived) & (followed > 0)
    losses = np.divide(
        (has_survived - survival) ** 2, followed, out=np.zeros(survival.shape), where=is_known
    )
    return np.average(losses, axis=0, weights=weight)


def integrated_brier_score(
    task: Task, y: np.ndarray, survival: np.ndarray, weight: np.ndarray | None
) -> float:
    """Return the mean Brier score over the time from the first horizon to the last."""
    scores, horizons = brier_scores(task, y, survival, weight), task.horizons
    if len(horizons) == 1:
        return float(scores[0])
    return float(np.trapezoid(scores, horizons) / (horizons[-1] - horizons[0]))
