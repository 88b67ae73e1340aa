"""Regression of one quantity."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from sklearn.dummy import DummyRegressor

from cvtrack.common.types import Estimator
from cvtrack.data.tasks.task import Merit, Response, Task, Variety, check_varies
from cvtrack.exceptions import InputError

if TYPE_CHECKING:
    from cvtrack.data.dataset import Dataset

_QUANTILES = (0.5, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


class Regression(Task):
    name = "regression"
    family = "regression"
    stratified = False
    min_distinct_values = 1
    row_metric = "mean_absolute_error"

    @classmethod
    def accepts(cls, y: pd.Series) -> bool:
        return True

    @classmethod
    def from_target(cls, name: str, y: pd.Series, positive: object) -> Self:
        check_varies(name, y)
        if not is_numeric_dtype(y):
            raise InputError(
                f"Regression needs numbers, but the target {name!r} holds values such as "
                f"{y.iloc[0]!r}. Use a classifier, or convert the target."
            )
        return cls(name)

    @property
    def description(self) -> str:
        return "a quantity"

    def encode(self, values: Any) -> np.ndarray:
        return np.asarray(values, dtype=float)

    def decode(self, codes: np.ndarray) -> Any:
        return codes

    def encode_output(self, response: Response, output: Any, estimator: Estimator) -> np.ndarray:
        return self.encode(np.asarray(output).ravel())

    def default_metric(self, can_rank: bool) -> str:
        return "root_mean_squared_error"

    def row_scores(self, codes: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return abs(codes - predicted)

    def test_problem(
        self, data: "Dataset", rows: np.ndarray, loop: str, metric: str, variety: Variety
    ) -> str | None:
        if variety == "one value" or np.ptp(data.codes[rows]) > 0:
            return None
        return (
            f"{metric} is undefined on its {len(rows)} test rows, which have one target value. "
            f"Use fewer {loop} folds, or tune on mean_squared_error."
        )

    def could_be_relabelled(self, codes: np.ndarray, seen: np.ndarray) -> bool:
        # Wrappers rescale a quantity, which keeps or reverses its order.
        steps = np.diff(seen[np.argsort(codes)].astype(float))
        return bool((steps >= 0).all() or (steps <= 0).all())

    def default_baseline(self) -> Estimator:
        return DummyRegressor()

    def best_baseline(self, codes: np.ndarray, sample: "Dataset", merit: Merit) -> Estimator:
        quantiles = [DummyRegressor(strategy="quantile", quantile=share) for share in _QUANTILES]
        baselines = [self.default_baseline(), *quantiles]
        return max(baselines, key=lambda baseline: merit(baseline, sample))
