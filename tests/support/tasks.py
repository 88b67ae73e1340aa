"""Tasks to test metrics on, and targets of each kind."""

import numpy as np
import pandas as pd

from cvtrack.data.tasks.binary import Binary
from cvtrack.data.tasks.multiclass import Multiclass
from cvtrack.data.tasks.regression import Regression
from cvtrack.metrics.builtin import BUILTIN_METRICS

X, _NOISE = np.random.default_rng(0).normal(size=(2, 150, 3))
_SIGNAL = X + _NOISE / 2
QUANTITIES = pd.DataFrame({"height": _SIGNAL[:, 0], "weight": _SIGNAL[:, 1] * 10})
LABELS = pd.DataFrame(_SIGNAL > [0, 0.3, 1.2], columns=["sport", "news", "rare"]).astype(int)
_EVENT_TIME, _END_OF_STUDY = 100 * np.exp(-_SIGNAL[:, 0]), 200 * np.exp(_NOISE[:, 1])
SURVIVAL = np.array(
    list(zip(_EVENT_TIME < _END_OF_STUDY, np.minimum(_EVENT_TIME, _END_OF_STUDY), strict=True)),
    dtype=[("died", bool), ("days", float)],
)


def task_with(n_classes, positive=1):
    """The task whose labels are 0, 1, 2 and so on. With no classes, it is regression."""
    if n_classes == 2:
        return Binary("y", (0, 1), positive)
    return Multiclass("y", tuple(range(n_classes))) if n_classes else Regression("y")


def class_counts(metric, many=3):
    """The numbers of classes, among 0, 2 and `many`, that a metric suits."""
    return [count for count in (0, 2, many) if metric.suits(task_with(count))]


ONE_TARGET_METRICS = sorted(name for name, metric in BUILTIN_METRICS.items() if class_counts(metric))
