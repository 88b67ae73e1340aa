"""Regression of several quantities at once."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.dummy import DummyRegressor

from cvtrack.common.types import Estimator
from cvtrack.data.tasks.regression import Regression
from cvtrack.data.tasks.several_targets import SeveralTargets
from cvtrack.data.tasks.task import Merit, Response

if TYPE_CHECKING:
    from cvtrack.data.dataset import Dataset


class MultiOutput(SeveralTargets):
    name = "multioutput"
    family = "regression"
    stratified = False
    row_metric = "mean_absolute_error"

    @classmethod
    def from_target(cls, name: str, y: Any, positive: object) -> Self:
        return cls(name, parts=tuple(Regression.from_target(part, y[part], None) for part in y))

    @property
    def description(self) -> str:
        return f"{len(self.parts)} quantities"

    def strata(self, codes: np.ndarray) -> np.ndarray:
        return codes[:, 0]

    def encode_output(self, response: Response, output: Any, estimator: Estimator) -> np.ndarray:
        return self.encode(output)

    def default_metric(self, can_rank: bool) -> str:
        return "r2"  # an error in the targets' own units would be ruled by the largest of them

    def row_scores(self, codes: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return abs(codes - predicted).mean(axis=1)

    def default_baseline(self) -> Estimator:
        return DummyRegressor()

    def best_baseline(self, codes: np.ndarray, sample: "Dataset", merit: Merit) -> Estimator:
        return self.parts[0].best_baseline(codes, sample, merit)

    def wrap_single(self, estimator: Estimator) -> Estimator:
        from sklearn.multioutput import MultiOutputRegressor

        return MultiOutputRegressor(estimator)
