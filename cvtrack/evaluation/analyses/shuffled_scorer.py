"""The part of permutation importance that runs in a worker."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cvtrack.common.seeds import derive_seed
from cvtrack.common.types import Estimator
from cvtrack.data.containers import describe_container, own_form, to_container
from cvtrack.data.dataset import Dataset, as_targets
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

    takes_all_metadata: ClassVar[bool] = True

    def __call__(
        self,
        estimator: Estimator,
        X: Any,
        y: Any,
        sample_weight: np.ndarray | None = None,
        **metadata: Any,
    ) -> float:
        random = np.random.RandomState(derive_seed(self.seed, "importance", self.column))
        data = Dataset(
            None, as_targets(y, X), self.task, weight=sample_weight, given_y=y, metadata=metadata
        )
        values = []
        for _ in range(self.repeats):
            shuffled = replace(data, given_X=self._shuffle(X, random.permutation(len(data))))
            [value], _ = score_estimator(estimator, [self.metric], shuffled, self.seed)
            values.append(self.metric.sign * value)
        return float(np.mean(values))

    def _shuffle(self, given: Any, order: np.ndarray) -> Any:
        X = own_form(given).copy()
        if isinstance(X, pd.DataFrame):
            X.isetitem(self.column, X.iloc[order, self.column].set_axis(X.index))
            return to_container(X, describe_container(given))
        X[:, self.column] = X[order, self.column]
        return X
