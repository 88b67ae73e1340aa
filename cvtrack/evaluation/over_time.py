"""The first metric on successive stretches of a series."""

from typing import NamedTuple

import numpy as np

from cvtrack.evaluation.record import Record
from cvtrack.metrics.leave_out import value_or_nan

_MAX_STRETCHES = 15
_MIN_ROWS = 20


class Stretches(NamedTuple):
    entries: list[np.ndarray]
    """The positions of each stretch's predictions. No stretch crosses from one fold to the next."""
    scores: dict[str, np.ndarray]
    """By model."""


def score_stretches(record: Record, models: list[str]) -> Stretches:
    """Cut each fold into equally many stretches, or leave it whole if those cannot be scored."""
    metric, task, tested = (
        record.metrics[0],
        record.info.task,
        record.predictions_of(record.main_model),
    )
    time = tested.row if tested.time is None else tested.time
    folds = tested.by_fold()
    n_pieces = min(_MAX_STRETCHES // len(folds), min(map(len, folds)) // _MIN_ROWS)
    if n_pieces > 1 and metric.function:
        in_order = [rows[np.argsort(time[rows], kind="stable")] for rows in folds]
        pieces = [piece for rows in in_order for piece in np.array_split(rows, n_pieces)]
        has_weight = tested.weight_or_ones > 0
        counted = [rows[has_weight[rows]] for rows in pieces]
        if all(len(rows) and metric.is_defined_on(task, tested.y[rows]) for rows in counted):
            scores = {}
            for model in models:
                predictions = record.predictions_of(model)
                scores[model] = np.array(
                    [value_or_nan(metric, task, predictions.take(rows)) for rows in pieces]
                )
            return Stretches(pieces, scores)
    return Stretches(folds, {model: record.folds(model)["score"].to_numpy() for model in models})
