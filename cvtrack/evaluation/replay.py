"""Calling a scorer of the user's on stored predictions, as if one model had made them all."""

import warnings
from dataclasses import dataclass, replace
from math import nan
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.metaestimators import available_if

from cvtrack.adapters.scikit_learn_private import scorer_arguments
from cvtrack.common.errors import USER_ERRORS, Terminated
from cvtrack.data.containers import length_of
from cvtrack.data.dataset import Dataset
from cvtrack.data.tasks.task import Response, Task
from cvtrack.engine.fit.scoring import score
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.predictions import Predictions


class StoredModel(BaseEstimator):
    """Stands in for a fitted estimator, and answers with the predictions that it was given."""

    def __init__(self, task: Task, tested: Predictions) -> None:
        self.task = task
        self.tested = tested

    @property
    def classes_(self) -> Any:
        return [np.array(part.classes) for part in self.task.parts] or np.array(self.task.classes)

    def predict(self, X: Any) -> Any:
        return self._output("prediction", X)

    @available_if(lambda self: "proba" in self.tested.responses)
    def predict_proba(self, X: Any) -> Any:
        return self._output("proba", X)

    @available_if(lambda self: "decision" in self.tested.responses)
    def decision_function(self, X: Any) -> Any:
        return self._output("decision", X)

    def _output(self, response: Response, X: Any) -> Any:
        if length_of(X) != len(self.tested.y):
            raise ValueError("Only the tested rows have stored predictions.")
        return self.task.decode_output(response, self.tested.responses[response].copy())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor"
        if self.task.family == "classification":
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags


@dataclass(frozen=True, eq=False)
class Replay:
    """A scorer as a function of predictions. It gets those rows' targets, weights and metadata."""

    metric: Metric
    data: Dataset
    seed: int
    total_over: float | None = None
    """If the scorer is a sum over rows, the number of rows to scale it to."""

    @classmethod
    def of(cls, metric: Metric, data: Dataset, seed: int) -> "Replay":
        # What `make_scorer` makes never looks at the features, which are slow to copy.
        is_blind = scorer_arguments(metric.scorer) or data.is_pairwise
        features = np.empty((len(data), 0)) if is_blind else data.given_X
        return cls(metric, replace(data, X=None, given_X=features, is_pairwise=False), seed)

    def __call__(self, tested: Predictions) -> float:
        """Return the scorer's value, or NaN where it fails or says that its 0 is a stand-in."""
        with warnings.catch_warnings(record=True, action="always") as caught:
            value = self.as_returned(tested)
        if value == 0 and any(warned.category is UndefinedMetricWarning for warned in caught):
            return nan
        return value * self.total_over / len(tested.y) if self.total_over else value

    def as_returned(self, tested: Predictions) -> float:
        model: Any = StoredModel(self.data.task, tested)
        try:
            value = score(self.metric, model, {}, self.data.take(tested.row), self.seed)
        except Terminated:
            raise
        except USER_ERRORS:
            return nan
        return value if np.isfinite(value) else nan
