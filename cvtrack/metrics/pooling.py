"""Which predictions are scored together. No model gets credit for differences between folds."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from cvtrack.data.tasks.task import Task, Variety
from cvtrack.metrics.predictions import Predictions

if TYPE_CHECKING:
    from cvtrack.metrics.scored import ScoredModel

Basis = Literal["pooled", "pooled ranks", "fold mean", "stretch mean", "total per fold"]

MIN_FOLD_ROWS = 5
_MIN_STRETCH_ROWS = 20
_SCALE_P_VALUE = 0.01


@dataclass(frozen=True, eq=False)
class Pooling:
    basis: Basis
    part: np.ndarray
    """For each prediction, the number of those that it is scored or ranked with."""
    prefers_proba: bool = False

    def apply(self, tested: Predictions) -> Predictions:
        """Return the predictions with one fold for each part that the estimate is a mean over."""
        responses = tested.responses
        if self.prefers_proba and "proba" in responses:
            responses = responses | {"decision": responses["proba"]}
        parted = replace(tested, fold=self.part, responses=responses)
        if self.basis == "pooled ranks":
            return replace(parted.ranked(), fold=tested.repeat)
        return parted


def choose_pooling(scored: "ScoredModel") -> Pooling:
    metric, task, tested = scored.metric, scored.task, scored.predictions
    if metric.averages_rows:
        return Pooling("total per fold" if metric.is_total else "pooled", tested.repeat)
    if not metric.pooled and _folds_hold_most_cases(scored):
        return Pooling("fold mean", tested.fold)

    # A fold's model knows the level of the recent past. Pooled, that would pass for skill.
    if scored.is_forward:
        if metric.ranks_rows and metric.pooled:
            return Pooling("pooled ranks", _stretches(task, tested, "one value"))
        stretch = _stretches(task, tested, metric.needs)
        return Pooling("fold mean" if stretch[-1] == len(scored.folds) else "stretch mean", stretch)

    if metric.ranks_rows and metric.pooled and _scales_differ(scored):
        return Pooling("pooled ranks", tested.fold)
    # Different kinds of model share no scale but that of probabilities.
    return Pooling("pooled", tested.repeat, metric.ranks_rows and scored.mixes_models)


def _folds_hold_most_cases(scored: "ScoredModel") -> bool:
    """Return whether the folds that can be scored alone hold half of the rarest kind of row."""
    tested = scored.predictions
    is_defined = [scored.metric.is_defined_on(scored.task, fold.y) for fold in scored.folds]
    is_used = np.repeat(is_defined, [len(fold.y) for fold in scored.folds])
    cases = min(scored.task.limiting_rows(tested.y), key=np.sum, default=slice(None))
    return bool(is_used[cases].mean() >= 0.5)


def _stretches(task: Task, tested: Predictions, variety: Variety) -> np.ndarray:
    """Number the folds from 1. One that cannot be scored alone is joined to the next."""
    folds = tested.by_fold()
    are_tiny = np.median([len(rows) for rows in folds]) < MIN_FOLD_ROWS
    min_rows = _MIN_STRETCH_ROWS if are_tiny else 1
    stretch, number, start = np.zeros(len(tested.y), dtype=int), 0, 0
    for end in (rows[-1] + 1 for rows in folds):
        if end - start >= min_rows and task.has_variety(tested.y[start:end], variety):
            number += 1
            stretch[start:end], start = number, end
    stretch[start:] = max(number, 1)
    return stretch


def _scales_differ(scored: "ScoredModel") -> bool:
    """Return whether the folds' scores differ in level or spread, beyond chance.

    Ranks can take their place only if each fold has enough rows, and holds every class.
    """
    tested = scored.predictions
    scores = tested.responses.get("decision")
    if scores is None or scored.is_fixed or len(scored.folds) == 1:
        return False
    for fold in scored.folds:
        if len(fold.y) < _MIN_STRETCH_ROWS or not scored.task.has_variety(fold.y, "every class"):
            return False
    # Kruskal and Wallis's test, on the ranks and on their distance from the middle.
    ranks = pd.DataFrame(scores).rank()
    both = pd.concat([ranks, (ranks - ranks.mean()).abs()], axis=1)
    between_folds = both.groupby(tested.fold).transform("mean").var(ddof=0)
    statistics = (len(both) - 1) * between_folds / both.var(ddof=0)
    return bool((chdtrc(len(scored.folds) - 1, statistics) < _SCALE_P_VALUE).any())
