"""ROC AUC and average precision without each unit in turn.

Rows are ranked only within their fold, because two folds' models need not score on one scale. Each
fold counts in proportion to what is left of it, so the value on all rows is the mean of the folds,
and a fold that loses its only positive drops out and does no harm.
"""

from itertools import pairwise

import numpy as np

from cvtrack.data.tasks.task import Target
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.predictions import Predictions
from cvtrack.metrics.units import Units, leave_out_sums

MAX_CUTS = 250
"""A fold's scores are coarsened to about this many steps. That touches only the interval's width, and barely."""


def is_ranking(metric: Metric) -> bool:
    return metric.needs == "every class"


def stretches(codes: np.ndarray) -> list[slice]:
    """The runs of equal codes, such as each fold's predictions."""
    return [slice(*ends) for ends in pairwise([0, *np.flatnonzero(np.diff(codes)) + 1, len(codes)])]


def ranking_values(
    metric: Metric, target: Target, tested: Predictions, weight: np.ndarray, units: Units
) -> np.ndarray:
    n_classes = len(target.classes)
    precision = metric.name == "average_precision"
    classes = list(range(n_classes)) if n_classes > 2 else [target.positive if precision else 1]
    totals = np.zeros((2, units.count + 1, len(classes)))
    for fold in stretches(tested.fold):
        y, scores, block = (
            tested.y[fold],
            tested.responses[metric.response][fold],
            units.block[fold],
        )
        sizes = np.bincount(y, weight[fold], n_classes)
        for at, code in enumerate(classes):
            # One against one is one against the rest, with the other classes evened out.
            pairs = sizes + sizes[code] if metric.name.endswith("weighted") else np.ones(n_classes)
            evened = weight[fold] * (pairs / sizes)[y] if "ovo" in metric.name else weight[fold]
            terms = _precision_terms if precision else _auc_terms
            top, bottom = terms(
                np.ascontiguousarray(scores[:, code]), y == code, evened, block, units.count
            )
            totals[:, :, at] += np.array([top, bottom]) / bottom[0]
    values = totals[0] / totals[1]
    if n_classes == 2 or not metric.name.endswith("weighted"):
        return values.mean(axis=1)
    share = units.sums(weight, tested.y, n_classes)
    if "ovo" in metric.name:
        share = share * (n_classes - 2) + share.sum(axis=1, keepdims=True)
    return (values * share).sum(axis=1) / share.sum(axis=1)


def _cuts(scores: np.ndarray, n_units: int) -> np.ndarray:
    distinct = np.unique(scores)
    if len(distinct) <= MAX_CUTS or n_units == 1:
        return distinct
    # The steps are finest at the ends, where a good model makes its few mistakes.
    places = np.sin(np.linspace(0, np.pi / 2, MAX_CUTS)) ** 2 * (len(distinct) - 1)
    return distinct[np.unique(places.round().astype(int))]


def _auc_terms(
    scores: np.ndarray, positive: np.ndarray, weight: np.ndarray, block: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The weight of the rightly ordered pairs, and of all pairs."""
    cuts = _cuts(scores[positive if positive.mean() <= 0.5 else ~positive], count)
    below = cuts.searchsorted(scores)
    level = 2 * below + (np.append(cuts, np.nan)[below] == scores)
    width = 2 * len(cuts) + 1
    hits, misses = np.hsplit(
        leave_out_sums(block, count, weight, level + width * ~positive, 2 * width), 2
    )
    beaten = misses.cumsum(axis=1)
    return np.einsum("ij,ij->i", hits, beaten - misses / 2), hits.sum(axis=1) * beaten[:, -1]


def _precision_terms(
    scores: np.ndarray, positive: np.ndarray, weight: np.ndarray, block: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The precision at each positive, summed, and the weight of the positives."""
    cuts = _cuts(-scores[positive], count)
    level, width = cuts.searchsorted(-scores), len(cuts) + 1
    hits, misses = np.hsplit(
        leave_out_sums(block, count, weight, level + width * ~positive, 2 * width), 2
    )
    found = hits.cumsum(axis=1)
    return np.nansum(hits * found / (found + misses.cumsum(axis=1)), axis=1), found[:, -1]
