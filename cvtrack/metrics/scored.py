"""One model under one metric: all that its estimate, its interval and its comparisons rest on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvtrack.data.tasks.task import Task
from cvtrack.metrics.jackknife import Jackknife, run_jackknife
from cvtrack.metrics.leave_out import score_folds
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.pooling import choose_pooling
from cvtrack.metrics.predictions import Predictions, equal_runs


@dataclass(frozen=True, eq=False)
class ScoredModel:
    metric: Metric
    task: Task
    predictions: Predictions
    stored_fold_scores: np.ndarray | None
    """None if the folds were not scored by this metric."""
    n_train: np.ndarray
    """For each fold."""
    n_test: np.ndarray
    """For each fold, its rows, however many of them are scored here."""
    n_final: int
    """The training rows of the model that the estimate speaks for."""
    reduced: Predictions | None = None
    """What each fold's winner predicts when it is fitted on fewer rows."""
    n_reduced: np.ndarray | None = None
    is_forward: bool = False
    """Whether the folds move through time, or through the rows in their order."""
    is_baseline: bool = False
    is_fixed: bool = False
    """Whether other training rows would not change it, as with a finished model or a constant."""
    mixes_models: bool = False
    choices_differ: bool = False
    """Whether the folds chose different models or parameters."""
    stored_jackknife: Jackknife | None = None
    """For a scorer of the user's, which a loaded evaluation cannot call."""

    @classmethod
    def of_fitted(
        cls, metric: Metric, task: Task, tested: Predictions, score: float
    ) -> "ScoredModel":
        """Return a finished model on one set of new rows, such as a holdout."""
        return cls(
            metric,
            task,
            tested,
            np.array([score]),
            n_train=np.ones(1),
            n_test=np.ones(1),
            n_final=1,
            is_fixed=True,
            is_forward=tested.time is not None,
        )

    @cached_property
    def fold_scores(self) -> np.ndarray:
        """In fold order. NaN where the metric is undefined on a fold alone, as R² is on one row."""
        if self.stored_fold_scores is None:
            return score_folds(self.metric, self.task, self.predictions)
        return self.stored_fold_scores

    @cached_property
    def jackknife(self) -> Jackknife | None:
        """None for a scorer that is known only by its fold scores."""
        if self.stored_jackknife or not self.metric.scores_predictions:
            return self.stored_jackknife
        return run_jackknife(self, choose_pooling(self))

    @cached_property
    def folds(self) -> list[Predictions]:
        return [self.predictions.take(fold) for fold in equal_runs(self.predictions.fold)]

    @cached_property
    def overlap(self) -> float:
        """How often a tested row is tested within a repeat, on average."""
        repeats = (self.predictions.row[repeat] for repeat in equal_runs(self.predictions.repeat))
        return len(self.predictions.row) / sum(
            np.count_nonzero(np.bincount(rows)) for rows in repeats
        )

    @property
    def trains_against_tested_class(self) -> bool:
        """Whether each fold tests one class, and takes only that class out of its training rows."""
        return bool(self.task.classes) and all(
            np.ptp(fold.y) == 0 and n_rows == self.n_final
            for fold, n_rows in zip(self.folds, self.n_train + self.n_test, strict=True)
        )
