"""The facts about an evaluation's data and splits that its methods paragraph states."""

from typing import Any

import numpy as np

from cvtrack.data.splits.words import rule_in_words
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Design


def describe_design(evaluation: Evaluation) -> Design:
    data, rows = evaluation.data, evaluation.plan.rows.positions()
    shape: Any = getattr(data.X, "shape", ())
    return Design(
        n_features=shape[1] if len(shape) == 2 and not data.is_pairwise else None,
        n_groups=None if data.groups is None else len(np.unique(data.groups[rows])),
        outcomes=data.task.describe_outcomes(data.codes[data.labelled(rows)]),
        role_names=data.role_names,
        outer=rule_in_words(evaluation.outer, data),
        inner=rule_in_words(evaluation.inner, data),
    )


def held_out_groups(evaluation: Evaluation) -> dict[int, str]:
    """Return the name of the group that each outer fold tests, if each tests just one."""
    data = evaluation.data
    if data.groups is None or data.group_labels is None:
        return {}
    tested = {fold.number: data.groups[fold.test.positions()] for fold in evaluation.plan.folds}
    if any(map(np.ptp, tested.values())):
        return {}
    return {number: str(data.group_labels[codes[0]]) for number, codes in tested.items()}
