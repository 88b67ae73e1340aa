"""What every kind of target must answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from cvtrack.common.types import Estimator
from cvtrack.exceptions import InputError

if TYPE_CHECKING:
    from cvtrack.data.dataset import Dataset

Family = Literal["classification", "regression", "survival"]
"""What the option `task` takes. Each family has one or more tasks."""

Response = Literal["prediction", "proba", "decision", "survival"]
"""A kind of output of a fitted estimator.

`prediction` has one encoded target a row. `proba` and `decision` have a column for each class.
`decision` is from `decision_function` where the estimator has one, and else its probabilities.
`survival` has the chance of no event by each of the task's horizons.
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
    parts: tuple["Task", ...] = ()
    """Where there are several targets, the task of each alone."""
    horizons: tuple[float, ...] = ()
    """The times at which survival curves are stored and scored."""
    has_unlabelled_rows: bool = False
    """Whether some rows have no target, and the code -1. They are trained on, and never scored."""

    name: ClassVar[str]
    family: ClassVar[Family]
    stratified: ClassVar[bool]
    """Whether folds are drawn to have equal shares of each of the `strata`."""
    min_distinct_values: ClassVar[int]
    """How many different targets an estimator needs, to be fitted at all."""
    row_metric: ClassVar[str]
    """A metric that has a value on any rows, however few. It is empty if there is none."""

    @classmethod
    @abstractmethod
    def accepts(cls, y: Any) -> bool:
        """Return whether this is the task, among those of its family, for such a target."""

    @classmethod
    @abstractmethod
    def from_target(cls, name: str, y: Any, positive: object) -> Self:
        """Return the task for a target, or raise `InputError` if its values do not suit it."""

    @property
    def positive_label(self) -> Any:
        return None if self.positive is None else self.classes[self.positive]

    @property
    @abstractmethod
    def description(self) -> str:
        """What the target holds, such as "3 classes"."""

    @property
    def prediction_type(self) -> str:
        """The type of a prediction, as an MLflow signature names it."""
        return "double"

    def describe_outcomes(self, codes: np.ndarray) -> str:
        """Return what a paper would say of some targets, such as the number of events."""
        return self.description

    def columns(self, response: Response) -> list[str]:
        """Return the names of a response's columns. There are none if it is one value a row."""
        return []

    @property
    def target_columns(self) -> list[str]:
        """The same, for the targets."""
        return self.columns("prediction")

    def for_estimators(self, y: Any) -> Any:
        """Return the user's `y` as estimators get it, unchanged wherever they can take it."""
        return y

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

    def encode_prediction(self, values: Any) -> np.ndarray:
        return self.encode(values)

    def decode_prediction(self, codes: np.ndarray) -> Any:
        return self.decode(codes)

    def strata(self, codes: np.ndarray) -> np.ndarray:
        """Return one number for each row, by which splits are balanced."""
        return codes

    def single_targets(self, codes: np.ndarray) -> list[tuple["Task", np.ndarray]]:
        """Return each column of a target that has several, as a task with its codes, to check."""
        return [(part, codes[:, position]) for position, part in enumerate(self.parts)]

    def part_response(self, response: Response, values: np.ndarray) -> np.ndarray:
        """Return one target's column of a response, in the form that its own task has."""
        return values

    @abstractmethod
    def encode_output(self, response: Response, output: Any, estimator: Estimator) -> np.ndarray:
        """Return an estimator's output in the form that `Response` describes."""

    def decode_output(self, response: Response, values: np.ndarray) -> Any:
        """Return a stored response as an estimator gives it."""
        return np.asarray(self.decode_prediction(values)) if response == "prediction" else values

    def responses_from(self, given: pd.DataFrame) -> dict[Response, np.ndarray]:
        """Return the responses that the user's own predictions give, or raise `ValueError`."""
        if given.shape[1] != max(len(self.parts), 1):
            raise ValueError(f"It has {given.shape[1]} columns.")
        values = given if self.parts else given.iloc[:, 0]
        return {"prediction": self.encode_prediction(values)}

    def mean_prediction(
        self, mean: Callable[[np.ndarray], np.ndarray], responses: dict[Response, np.ndarray]
    ) -> np.ndarray:
        """Return one prediction for each group, given a function that averages within groups."""
        return mean(responses["prediction"])

    def extreme_responses(self, codes: np.ndarray) -> list[dict[Response, np.ndarray]]:
        """Return perfect responses for some targets, and then some that are as wrong as can be."""
        mirrored = codes.min(axis=0) + codes.max(axis=0) - codes
        far_off = codes + len(codes) * codes.std()  # there is no farthest
        return [{"prediction": values} for values in (codes, mirrored, far_off)]

    def stored_responses(self, estimator: Estimator) -> set[Response]:
        """Return the outputs of an estimator to keep for each tested row."""
        return {"prediction"}

    @abstractmethod
    def default_metric(self, can_rank: bool) -> str:
        """Return the metric to use when none is named. `can_rank` says if rows can be ranked."""

    def can_be_ranked(self, codes: np.ndarray) -> bool:
        """Return whether the default metric may be one that ranks these test rows."""
        return len(codes) > 1

    def row_scores(self, codes: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Return the value of `row_metric` on each row alone."""
        raise NotImplementedError

    def has_variety(self, codes: np.ndarray, variety: Variety) -> bool:
        """Return whether some encoded targets are as varied as a metric needs."""
        return len(np.unique(codes)) >= self.values_needed(variety)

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

    def wrap_single(self, estimator: Estimator) -> Estimator:
        """Return an estimator for all of its `parts`, made of one that takes a single target."""
        return estimator


def check_varies(name: str, y: pd.Series) -> None:
    if y.nunique() < 2:
        raise InputError(
            f"The target {name!r} is {y.tolist()[0]!r} in every row. Give rows with at least two "
            "values."
        )
