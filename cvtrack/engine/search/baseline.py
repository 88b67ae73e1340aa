"""The prediction that every model is compared with: the best one that ignores the features."""

import warnings
from functools import partial
from math import inf

import numpy as np
from sklearn.base import clone

from cvtrack.adapters.generators import global_generators_borrowed
from cvtrack.common.errors import USER_ERRORS, Terminated
from cvtrack.common.types import Estimator
from cvtrack.data.containers import take
from cvtrack.data.dataset import Dataset
from cvtrack.engine.fit.scoring import score_estimator
from cvtrack.metrics.metric import Metric

_MAX_SAMPLE_ROWS = 10_000


def best_baseline(metric: Metric, data: Dataset, rows: np.ndarray) -> Estimator:
    """Return the unfitted baseline that does best under a metric, on those training rows."""
    if metric.response != "prediction" or metric.mean_is_best_constant:
        return data.task.default_baseline()
    rows = data.labelled(rows)
    if data.scores_groups:
        rows = rows[np.unique(take(data.groups, rows), return_index=True)[1]]
    sample = data.take(np.random.RandomState(0).permutation(rows)[:_MAX_SAMPLE_ROWS])
    with global_generators_borrowed():
        return data.task.best_baseline(data.codes[rows], sample, partial(_merit, metric))


def _merit(metric: Metric, baseline: Estimator, sample: Dataset) -> float:
    try:
        with warnings.catch_warnings(action="ignore"):
            fitted = clone(baseline).fit(
                sample.given_X, sample.given_y, sample_weight=sample.weight
            )
            [value], _ = score_estimator(fitted, [metric], sample, seed=0)
    except Terminated:
        raise
    except USER_ERRORS:  # a scorer may want more than a baseline has
        return -inf
    return np.nan_to_num(metric.sign * value, nan=-inf)
