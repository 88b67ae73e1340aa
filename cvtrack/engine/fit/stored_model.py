"""An estimator that answers with predictions that were made before."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.metaestimators import available_if

from cvtrack.data.containers import length_of
from cvtrack.data.tasks.task import Response, Task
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
