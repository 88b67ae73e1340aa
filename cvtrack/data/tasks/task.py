"""What every kind of target must answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from cvtrack.common.types import Estimator

if TYPE_CHECKING:
    from cvtrack.data.dataset import Dataset

Family = Literal["classification", "regression"]
"""What the option `task` takes. Each family has one or more tasks."""

Response = Literal["prediction", "proba", "decision"]
"""A kind of output of a fitted estimator.

`prediction` has one encoded target a row. `proba` and `decision` have a column for each class.
`decision` is from `decision_function` where the estimator has one, and else its probabilities.
"""

Variety = Literal["one value", "two values", "every class"]
"""How varied the targets of some rows must be, for a metric to mean anything on them."""

Merit = Callable[[Estimator, "Dataset"], float]
"""Fits an estimator on some rows and scores it there, with greater as better."""


@dataclass(frozen=True)
class Task(ABC):
    """One target, and how it is encoded, split, predicted and described.

    Each kind of target is a subclass, listed in `registry.TASKS`. Code elsewhere calls these
    methods, or declares the tasks that it suits. It never asks which task it has.
    """

    target_name: str
    classes: tuple[Any, ...] = ()
    """The labels, sorted as scikit-learn sorts them. A label's code is its position."""
    positive: int | None = None
    """The code of the positive class, if there is one."""

    name: ClassVar[str]
    family: ClassVar[Family]
    stratified: ClassVar[bool]
    """Whether folds are drawn to have equal shares of each code."""
    min_distinct_values: ClassVar[int]
    """How many different targets an estimator needs, to be fitted at all."""
    row_metric: ClassVar[str]
    """A metric that has a value on any rows, however few."""

    @classmethod
    @abstractmethod
    def accepts(cls, y: pd.Series) -> bool:
        """Return whether this is the task, among those of its family, for such a target."""

    @classmethod
    @abstractmethod
    def from_target(cls, name: str, y: pd.Series, positive: object) -> Self:
        """Return the task for a target, or raise `InputError` if its values do not suit it."""

    @property
    def positive_label(self) -> Any:
        return None if self.positive is None else self.classes[self.positive]

    @property
    @abstractmethod
    def description(self) -> str:
        """What the target holds, such as "3 classes"."""

    @property
    @abstractmethod
    def prediction_type(self) -> str:
        """The type of a prediction, as an MLflow signature names it."""

    def is_one_of(self, names: Collection[str]) -> bool:
        """Return whether `names` holds the name of this task or of its family."""
        return self.name in names or self.family in names

    @abstractmethod
    def encode(self, values: Any) -> np.ndarray:
        """Return targets as numbers, which is how metrics take them."""

    def unknown_targets(self, values: Any) -> np.ndarray:
        """Return a mask of those targets of other rows that this task cannot encode."""
        return np.zeros(len(values), dtype=bool)

    @abstractmethod
    def decode(self, codes: np.ndarray) -> Any:
        """Return encoded targets as the user gave them."""

    @abstractmethod
    def encode_output(
        self, response: Response, output: np.ndarray, estimator: Estimator
    ) -> np.ndarray:
        """Return an estimator's output in the form that `Response` describes."""

    def stored_responses(self, estimator: Estimator) -> set[Response]:
        """Return the outputs of an estimator to keep for each tested row."""
        return {"prediction"}

    @abstractmethod
    def default_metric(self, can_rank: bool) -> str:
        """Return the metric to use when none is named. `can_rank` says if rows can be ranked."""

    @abstractmethod
    def row_scores(self, codes: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Return the value of `row_metric` on each row alone."""

    def values_needed(self, variety: Variety) -> int:
        """Return how many different targets some rows must hold to have this variety."""
        return {"one value": 1, "two values": 2, "every class": len(self.classes)}[variety]

    def limiting_rows(self, codes: np.ndarray) -> list[np.ndarray]:
        """Return a mask for each half of the evidence, if the smaller limits the precision."""
        return []

    def training_problem(
        self, data: "Dataset", rows: np.ndarray, loop: str, by_class_metric: str | None
    ) -> str | None:
        """Return why a model cannot be trained on these rows, with the remedy.

        `by_class_metric` names a metric that needs an output for every class, if one is in use.
        """
        return None

    @abstractmethod
    def test_problem(
        self, data: "Dataset", rows: np.ndarray, loop: str, metric: str, variety: Variety
    ) -> str | None:
        """Return why a metric that needs this variety is undefined on the rows, and the remedy."""

    @abstractmethod
    def could_be_relabelled(self, codes: np.ndarray, seen: np.ndarray) -> bool:
        """Return whether a wrapper could have turned the targets `codes` into the values `seen`."""

    @abstractmethod
    def default_baseline(self) -> Estimator:
        """Return the estimator that predicts the average target, and ignores the features."""

    @abstractmethod
    def best_baseline(self, codes: np.ndarray, sample: "Dataset", merit: Merit) -> Estimator:
        """Return the estimator that does best without the features.

        Noise would beat a weaker one. `codes` are the targets of all training rows, and `sample`
        has enough of those rows to compare estimators on.
        """
