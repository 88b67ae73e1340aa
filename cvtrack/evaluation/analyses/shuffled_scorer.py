"""The part of permutation importance that runs in a worker."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.common.seeds import derive
from cvtrack.data.tasks.task import Target
from cvtrack.engine.fit.run_fit import respond
from cvtrack.metrics.metric import Metric


@dataclass(frozen=True)
class Shuffled:
    """A scorer: the mean of a metric, with greater as better, while one column is shuffled."""

    metric: Metric
    target: Target
    column: int
    repeats: int
    seed: int

    def __call__(
        self, estimator: Any, X: Any, y: pd.Series, sample_weight: np.ndarray | None = None
    ) -> float:
        random = np.random.RandomState(derive(self.seed, "importance", self.column))
        tables = (self._shuffled(X, random.permutation(len(y))) for _ in range(self.repeats))
        return float(np.mean([self._score(estimator, table, y, sample_weight) for table in tables]))

    def _shuffled(self, X: Any, order: np.ndarray) -> Any:
        X = X.copy()
        if isinstance(X, pd.DataFrame):
            X.isetitem(self.column, X.iloc[order, self.column].set_axis(X.index))
        else:
            X[:, self.column] = X[order, self.column]
        return X

    def _score(self, estimator: Any, X: Any, y: pd.Series, weight: np.ndarray | None) -> float:
        metric, target = self.metric, self.target
        if metric.scorer:
            return metric.scorer(
                estimator, X, y, **({} if weight is None else {"sample_weight": weight})
            )
        response = next(respond(estimator, metric.response, X, target, self.seed))
        return metric.sign * metric.value(
            target, target.encode(y), {metric.response: response}, weight
        )
