"""The error of a backtest, by how far ahead of its training rows each prediction lies."""

import numpy as np
import pandas as pd

from cvtrack.data.dataset import Dataset
from cvtrack.evaluation.record import Record
from cvtrack.metrics.builtin import BUILTIN_METRICS
from cvtrack.metrics.leave_out import value_or_nan

HORIZON_COLUMNS = ["model", "distance", "n", "metric", "score"]

_MAX_DISTANCES = 60
_BANDS = 20


def horizon_table(record: Record, data: Dataset) -> pd.DataFrame:
    """Return a row for each model and distance, which is in days if the times are dates."""
    assert data.time is not None
    task, metric = record.info.task, record.metrics[0]
    metric = record.callable_metrics.get(metric.name, metric)
    # Any other metric would be pooled over the folds here, and get credit for their differences.
    if not metric.averages_rows or metric.is_total:
        metric = BUILTIN_METRICS.get(task.row_metric, metric)

    clock = data.time if data.utc_offset is None else data.time + data.utc_offset
    if clock.dtype.kind == "M":
        clock = (clock - clock.min()) / np.timedelta64(1, "D")
    origins = np.array([clock[fold.train.positions()].max() for fold in record.plan.folds])
    rows = []
    for model in record.scored_models:
        tested = record.predictions_of(model)
        distance = _banded(clock[tested.row] - origins[tested.fold - 1])
        for ahead, entries in pd.Series(distance).groupby(distance).indices.items():
            score = value_or_nan(metric, task, tested.take(entries))
            rows.append((model, ahead, len(entries), metric.name, score))
    return pd.DataFrame(rows, columns=HORIZON_COLUMNS)


def _banded(distance: np.ndarray) -> np.ndarray:
    """Return the distances or, if they are many, the far end of each one's band."""
    distance = distance.astype(float).round(9)
    if len(np.unique(distance)) <= _MAX_DISTANCES:
        return distance
    ends = np.linspace(distance.min(), distance.max(), _BANDS + 1)[1:]
    return ends[ends.searchsorted(distance)]
