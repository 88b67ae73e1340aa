"""The part of permutation importance that runs in a worker."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.common.seeds import derive_seed
from cvtrack.common.types import Estimator
from cvtrack.data.dataset import Dataset
from cvtrack.data.tasks.task import Task
from cvtrack.engine.fit.scoring import score_estimator
from cvtrack.metrics.metric import Metric


@dataclass(frozen=True)
class ShuffledScorer:
    """Gives a metric's mean, with greater as better, while one column is shuffled."""

    metric: Metric
    task: Task
    column: int
    repeats: int
    seed: int

    def __call__(
        self, estimator: Estimator, X: Any, y: Any, sample_weight: np.ndarray | None = None
    ) -> float:
        random = np.random.RandomState(derive_seed(self.seed, "importance", self.column))
        data = Dataset(
            X, pd.Series(y), self.task, weight=sample_weight, index=getattr(y, "index", None)
        )
        values = []
        for _ in range(self.repeats):
            shuffled = replace(data, X=self._shuffle(X, random.permutation(len(y))))
            [value], _ = score_estimator(estimator, [self.metric], shuffled, self.seed)
            values.append(self.metric.sign * value)
        return float(np.mean(values))

    def _shuffle(self, X: Any, order: np.ndarray) -> Any:
        X = X.copy()
        if isinstance(X, pd.DataFrame):
            X.isetitem(self.column, X.iloc[order, self.column].set_axis(X.index))
        else:
            X[:, self.column] = X[order, self.column]
        return X
