"""Leave-out forms of ROC AUC and average precision.

Rows are ranked only within their fold, because two folds' models need not score on one scale.
Each fold counts in proportion to what is left of it. So the value on all rows is the mean of the
folds, and a fold that loses its only positive drops out and does no harm.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from cvtrack.metrics.leave_out import TestedRows
from cvtrack.metrics.predictions import equal_runs
from cvtrack.metrics.units import leave_out_sums

MAX_CUTS = 250
"""A fold's scores are coarsened to about this many steps, which barely moves the interval."""

_Terms = Callable[
    [np.ndarray, np.ndarray, np.ndarray, np.ndarray, int], tuple[np.ndarray, np.ndarray]
]
"""Gives the numerator and denominator of a metric, for one class against the rest in one fold."""


def average_precision(rows: TestedRows) -> np.ndarray:
    assert rows.task.positive is not None
    return _over_folds(rows, rows.task.positive, _precision_terms)


def roc_auc(rows: TestedRows, one_vs_one: bool = False, weighted: bool = False) -> np.ndarray:
    n_classes = rows.response.shape[1]
    codes = range(n_classes) if n_classes > 2 else [1]
    reweigh = partial(_even_out_classes, n_classes, weighted) if one_vs_one else None
    by_class = np.column_stack([_over_folds(rows, code, _auc_terms, reweigh) for code in codes])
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


def _over_folds(
    rows: TestedRows, code: int, terms: _Terms, reweigh: Callable[..., np.ndarray] | None = None
) -> np.ndarray:
    """Return a metric of one class against the rest, combined over the folds."""
    numerators, denominators = np.zeros((2, rows.units.count + 1))
    for fold in equal_runs(rows.fold):
        y, weight = rows.y[fold], rows.weight[fold]
        if reweigh:
            weight = reweigh(code, y, weight)
        scores = np.ascontiguousarray(rows.response[fold, code])
        numerator, denominator = terms(
            scores, y == code, weight, rows.units.block[fold], rows.units.count
        )
        numerators += numerator / denominator[0]
        denominators += denominator / denominator[0]
    return numerators / denominators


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
