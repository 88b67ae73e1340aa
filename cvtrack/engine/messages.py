"""What passes between the coordinator and its workers."""

from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from math import isfinite
from typing import Any, Literal

import numpy as np

from cvtrack.common.pickling import Pickled
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.rows import Rows
from cvtrack.metrics.metric import Metric, Response


@dataclass(frozen=True, eq=False)
class Setting:
    """What every fit of an evaluation shares. Each worker gets it once."""

    data: Dataset
    metrics: tuple[Metric, ...]
    seed: int
    threads: int
    config: dict[str, Any]
    """The caller's `sklearn.get_config()`."""
    examples: tuple[Any, ...] = ()
    """Estimators whose code a worker gets as it starts, so that this is not repeated for each fit."""
    gap: Any = None
    """What the outer folds leave out between training and testing."""
    racing: bool = False
    """Trials may then be scored by quicker sums, which differ from scikit-learn's in the last digit."""


@dataclass(frozen=True)
class Candidate:
    """An unfitted estimator."""

    model: str
    key: str
    """The same in every process for the same model and params."""
    pickled: Pickled
    prefixes: tuple[tuple[int, str], ...]
    """The leading parts of its pipeline that are worth keeping: their number of steps, and a hash of those steps."""


@dataclass(frozen=True)
class Fit:
    """One fit. Its outcome depends on nothing but these fields and the setting."""

    candidate: Candidate
    train: Rows
    tests: tuple[Rows, ...]
    purpose: Literal["trial", "refit", "final"] = "trial"
    """A trial gets the first metric. A refit gets every metric, and predictions. The final fit gets the model."""
    sizes: tuple[int, ...] = ()
    """Grow the ensemble to the last of these sizes, and score it at each."""

    @cached_property
    def key(self) -> str:
        parts = (
            self.candidate.key,
            self.train.key,
            [rows.key for rows in self.tests],
            self.purpose,
            self.sizes,
        )
        return sha256(repr(parts).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Outcome:
    scores: list[list[float] | str]
    """For each test set: a value for each size (trials) or metric (refits), or else why there is none.

    One set's failure leaves the others standing, since they may belong to another search.
    """
    error: str = ""
    """Why the fit itself failed."""
    seconds: float = 0.0
    prefix_seconds: float = 0.0
    """The part of `seconds` spent on preprocessing that was not found in the cache."""
    warnings: list[str] = field(default_factory=list)
    threshold: float | None = None
    responses: dict[Response, np.ndarray] = field(default_factory=dict)
    model: bytes = b""

    @property
    def cause(self) -> str:
        """Why the fit gave no finite score at all, if it gave none."""
        if any(
            not isinstance(scores, str) and all(map(isfinite, scores)) for scores in self.scores
        ):
            return ""
        errors = [self.error, *(scores for scores in self.scores if isinstance(scores, str))]
        return next(filter(None, errors), "The score was not a finite number.")

    @property
    def failed(self) -> bool:
        return bool(self.error) or any(isinstance(it, str) for it in self.scores)
