"""What passes between the coordinator and its workers."""

from dataclasses import dataclass, field
from functools import cached_property
from math import isfinite, isnan
from typing import Any, Literal, NamedTuple

import numpy as np

from cvtrack.common.hashing import short_hash
from cvtrack.common.pickling import Pickled
from cvtrack.common.types import Estimator
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.plan import RowSet
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.predictions import Responses


@dataclass(frozen=True, eq=False)
class FitContext:
    """What every fit of an evaluation shares. Each worker gets it once."""

    data: Dataset
    metrics: tuple[Metric, ...]
    seed: int
    threads: int
    sklearn_config: dict[str, Any]
    examples: tuple[Estimator, ...] = ()
    """Estimators whose code a worker gets as it starts, so that no fit has to bring it."""
    gap: Any = None
    """What the outer folds leave out between training and testing."""
    prune: bool = False
    """If so, trials are scored by our quicker sums, which can differ in the last digit."""


class Prefix(NamedTuple):
    """The first steps of a pipeline."""

    n_steps: int
    digest: str


@dataclass(frozen=True)
class Candidate:
    """An unfitted estimator."""

    model: str
    key: str
    """The same in every process, for the same model and params."""
    pickled: Pickled
    prefixes: tuple[Prefix, ...]
    """The leading parts of its pipeline that are worth caching, shortest first."""


@dataclass(frozen=True)
class Fit:
    """One fit. Its outcome depends on nothing but these fields and the `FitContext`."""

    candidate: Candidate
    train: RowSet
    tests: tuple[RowSet, ...]
    purpose: Literal["trial", "refit", "final"] = "trial"
    """A trial gives the first metric, a refit all metrics and predictions, and the last a model."""
    sizes: tuple[int, ...] = ()
    """Grow the ensemble to the last of these sizes, and score it at each."""
    keeps_model: bool = False
    """Whether a refit gives its model too."""
    describes_features: bool = False

    @cached_property
    def key(self) -> str:
        test_keys = [rows.key for rows in self.tests]
        parts = self.candidate.key, self.train.key, test_keys, self.purpose, self.sizes
        return short_hash(repr((*parts, "with model") if self.keeps_model else parts), 32)


@dataclass(frozen=True)
class Outcome:
    """What came of a fit. The journal stores these fields by name."""

    scores: list[list[float] | str]
    """For each test set: a value for each size (trials) or metric (refits), or why there is none.

    One set's failure leaves the others standing, since they may belong to another search.
    """
    error: str = ""
    """Why the fit itself failed."""
    seconds: float = 0.0
    prefix_seconds: float = 0.0
    """The part of `seconds` spent on preprocessing that was not found in the cache."""
    warnings: list[str] = field(default_factory=list)
    threshold: float | None = None
    responses: Responses = field(default_factory=dict)
    model: bytes = b""
    features: np.ndarray | None = None
    """This and the next two are the fields of a `FeatureUse`."""
    derived_features: list[str] = field(default_factory=list)
    feature_measure: str = ""

    @property
    def failed(self) -> bool:
        """Whether the fit, or the scoring of any test set, raised an error."""
        return bool(self._errors)

    @property
    def has_nan(self) -> bool:
        """Whether some score is undefined, which may also stand for a scorer's error."""
        return any(any(map(isnan, scores)) for scores in self.scores if not isinstance(scores, str))

    @property
    def cause(self) -> str:
        """Why the fit gave no finite score at all. It is empty if the fit gave one."""
        scored = [scores for scores in self.scores if not isinstance(scores, str)]
        if any(all(map(isfinite, scores)) for scores in scored):
            return ""
        return next(iter(self._errors), "The score was not a finite number.")

    @property
    def _errors(self) -> list[str]:
        return [error for error in (self.error, *self.scores) if error and isinstance(error, str)]
