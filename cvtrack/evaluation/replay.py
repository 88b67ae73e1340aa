"""Calling a scorer of the user's on stored predictions, as if one model had made them all."""

import warnings
from dataclasses import dataclass, replace
from math import nan

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from cvtrack.adapters.scikit_learn_private import scorer_arguments
from cvtrack.common.errors import USER_ERRORS, Terminated
from cvtrack.data.dataset import Dataset
from cvtrack.engine.fit.scoring import score_stored
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.predictions import Predictions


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
        try:
            value = score_stored(self.metric, tested, self.data, self.seed)
        except Terminated:
            raise
        except USER_ERRORS:
            return nan
        return value if np.isfinite(value) else nan
