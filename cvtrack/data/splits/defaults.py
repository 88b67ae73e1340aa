"""The rules of both loops, with default fold counts that the data is enough for."""

from math import inf
from typing import Any

import numpy as np

from cvtrack.common.types import Splits
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.draw import draw_plan
from cvtrack.data.splits.holdout import draw_holdout
from cvtrack.data.splits.splitters import (
    DEFAULT_FOLDS,
    Folds,
    SplitRule,
    check_can_stratify,
    make_split_rule,
)
from cvtrack.data.timeline import Timeline

_MANY_GROUPS = 50


def split_rules(
    data: Dataset, outer: Splits | None, inner: Splits | None, seed: int, holdout: float | None
) -> tuple[SplitRule, SplitRule]:
    """Check `outer` and `inner`, and give them defaults that the groups are enough for."""
    groups, n_groups = data.groups, inf
    has_few_groups = groups is not None and data.time is None and groups.max() < _MANY_GROUPS
    if groups is not None and has_few_groups:
        n_groups = len(np.unique(np.delete(groups, draw_holdout(data, holdout).rows)))
    outer_rule = make_split_rule("outer", outer, data, n_groups=n_groups)
    check_can_stratify("outer", outer_rule, data)

    has_horizon = isinstance(outer_rule, Folds) and outer_rule.horizon
    if inner is None and (has_few_groups or has_horizon):
        plan = draw_plan(data, outer_rule, None, seed, holdout)
        training_sets = [fold.train.positions() for fold in plan.folds]
        if has_horizon:
            inner = _n_backtests(outer_rule, data.timeline(min(training_sets, key=len)))
        elif groups is not None:
            n_groups = min(len(np.unique(groups[rows])) for rows in training_sets)
    return outer_rule, make_split_rule("inner", inner, data, outer_rule, n_groups)


def _n_backtests(outer: Any, timeline: Timeline) -> int:
    """Return how many inner folds of the outer horizon leave a third of the rows to train on."""
    n_rows = len(timeline.order)
    for count in range(DEFAULT_FOLDS["inner"] if n_rows else 0, 1, -1):
        start = timeline.latest_start((count - 1) * (outer.step or outer.horizon) + outer.horizon)
        if start < n_rows and timeline.gap_start(start, outer.gap or 0) >= n_rows / 3:
            return count
    return 1
