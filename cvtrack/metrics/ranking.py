"""Leave-out forms of ROC AUC and average precision."""

from collections.abc import Callable
from functools import partial

import numpy as np

from cvtrack.metrics.leave_out import TestedRows
from cvtrack.metrics.units import leave_out_sums

MAX_CUTS = 250
"""Scores are coarsened to about this many steps, which barely moves the interval."""

_Terms = Callable[
    [np.ndarray, np.ndarray, np.ndarray, np.ndarray, int], tuple[np.ndarray, np.ndarray]
]
"""Gives the numerator and denominator of a metric, for one class against the rest."""


def average_precision(rows: TestedRows) -> np.ndarray:
    assert rows.task.positive is not None
    return _of_class(rows, rows.task.positive, _precision_terms)


def roc_auc(rows: TestedRows, one_vs_one: bool = False, weighted: bool = False) -> np.ndarray:
    n_classes = rows.response.shape[1]
    codes = range(n_classes) if n_classes > 2 else [1]
    reweigh = partial(_even_out_classes, n_classes, weighted) if one_vs_one else None
    by_class = np.column_stack([_of_class(rows, code, _auc_terms, reweigh) for code in codes])
    if n_classes == 2 or not weighted:
        return by_class.mean(axis=1)
    class_weight = rows.units.sums(rows.weight, rows.y, n_classes)
    if one_vs_one:
        class_weight = class_weight * (n_classes - 2) + class_weight.sum(axis=1, keepdims=True)
    return (by_class * class_weight).sum(axis=1) / class_weight.sum(axis=1)


def _even_out_classes(
    n_classes: int, weighted: bool, code: int, y: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """Return row weights under which one class against the rest equals it against each in turn."""
    sizes = np.bincount(y, weight, n_classes)
    pair_weights = sizes + sizes[code] if weighted else np.ones(n_classes)
    return weight * (pair_weights / sizes)[y]


def _of_class(
    rows: TestedRows, code: int, terms: _Terms, reweigh: Callable[..., np.ndarray] | None = None
) -> np.ndarray:
    """Return a metric of one class against the rest."""
    weight = reweigh(code, rows.y, rows.weight) if reweigh else rows.weight
    scores = np.ascontiguousarray(rows.response[:, code])
    numerator, denominator = terms(
        scores, rows.y == code, weight, rows.units.block, rows.units.count
    )
    return numerator / denominator


def _auc_terms(
    scores: np.ndarray, is_positive: np.ndarray, weight: np.ndarray, block: np.ndarray, n_units: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weight of the rightly ordered pairs of rows, and of all pairs."""
    rarer = is_positive if is_positive.mean() <= 0.5 else ~is_positive
    cuts = _cuts(scores[rarer], n_units)
    # Even levels lie between two cuts, and odd levels on one.
    cuts_below = cuts.searchsorted(scores)
    level = 2 * cuts_below + (np.append(cuts, np.nan)[cuts_below] == scores)
    positives, negatives = _by_level(level, 2 * len(cuts) + 1, is_positive, weight, block, n_units)
    negatives_up_to = negatives.cumsum(axis=1)
    rightly_ordered = np.einsum("ij,ij->i", positives, negatives_up_to - negatives / 2)
    return rightly_ordered, positives.sum(axis=1) * negatives_up_to[:, -1]


def _precision_terms(
    scores: np.ndarray, is_positive: np.ndarray, weight: np.ndarray, block: np.ndarray, n_units: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the precision at each positive row, summed, and the weight of those rows."""
    cuts = _cuts(-scores[is_positive], n_units)
    level = cuts.searchsorted(-scores)
    positives, negatives = _by_level(level, len(cuts) + 1, is_positive, weight, block, n_units)
    found = positives.cumsum(axis=1)
    flagged = found + negatives.cumsum(axis=1)
    return np.nansum(positives * found / flagged, axis=1), found[:, -1]


def _by_level(
    level: np.ndarray,
    n_levels: int,
    is_positive: np.ndarray,
    weight: np.ndarray,
    block: np.ndarray,
    n_units: int,
) -> list[np.ndarray]:
    """Return the leave-out weight at each level, of the positive rows and of the others."""
    column = np.where(is_positive, level, level + n_levels)
    return np.hsplit(leave_out_sums(block, n_units, weight, column, 2 * n_levels), 2)


def _cuts(scores: np.ndarray, n_units: int) -> np.ndarray:
    distinct = np.unique(scores)
    if len(distinct) <= MAX_CUTS or n_units == 1:
        return distinct
    # The steps are finest at the ends, where a good model makes its few mistakes.
    positions = np.sin(np.linspace(0, np.pi / 2, MAX_CUTS)) ** 2 * (len(distinct) - 1)
    return distinct[np.unique(positions.round().astype(int))]
