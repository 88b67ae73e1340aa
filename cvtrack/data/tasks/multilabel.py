"""Classification in which a row can have any number of several labels."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin

from cvtrack.common.text import count_of
from cvtrack.common.types import Estimator
from cvtrack.data.containers import length_of, own_form
from cvtrack.data.tasks.binary import Binary
from cvtrack.data.tasks.several_targets import SeveralTargets
from cvtrack.data.tasks.task import Merit, Response, Task, Variety
from cvtrack.exceptions import InputError

if TYPE_CHECKING:
    from cvtrack.data.dataset import Dataset

_MAX_CONSTANTS = 20


class ConstantLabels(ClassifierMixin, BaseEstimator):
    """Predicts one set of labels, by default those that most rows have, whatever the features.

    Its probabilities are always the labels' shares.
    """

    def __init__(self, task: Task, constant: tuple[int, ...] | None = None) -> None:
        self.task = task
        self.constant = constant

    def fit(self, X: Any, y: Any, sample_weight: np.ndarray | None = None) -> Self:
        self.shares_ = np.average(self.task.encode(_dense(y)), axis=0, weights=sample_weight)
        self.classes_ = np.arange(len(self.shares_))
        return self

    def predict(self, X: Any) -> np.ndarray:
        codes = np.array(self.shares_ > 0.5 if self.constant is None else self.constant, dtype=int)
        return np.repeat(self.task.decode(codes[None]).to_numpy(), length_of(X) or 0, axis=0)

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.tile(self.shares_, (length_of(X) or 0, 1))


class Multilabel(SeveralTargets):
    """Each target has two values. The later in sort order, such as 1 or "yes", is the label."""

    name = "multilabel"
    family = "classification"
    stratified = True
    row_metric = "accuracy"

    @classmethod
    def from_target(cls, name: str, y: Any, positive: object) -> Self:
        parts = []
        for part in y:
            if (count := y[part].nunique()) != 2:
                raise InputError(
                    "With several targets, each must be a label that a row has or has not, but "
                    f"{part!r} has {count_of(count, 'value')}. Evaluate it alone, or use a "
                    "regressor if it is a quantity."
                )
            parts.append(replace(Binary.from_target(part, y[part], None), positive=1))
        return cls(name, parts=tuple(parts))

    @property
    def description(self) -> str:
        return f"{len(self.parts)} labels"

    def strata(self, codes: np.ndarray) -> np.ndarray:
        """Return each row's rarest label, which spreads the rare ones over the folds."""
        rarest_first = codes[:, np.argsort(codes.sum(axis=0), kind="stable")]
        return np.where(rarest_first.any(axis=1), rarest_first.argmax(axis=1), len(self.parts))

    def unknown_targets(self, values: Any) -> np.ndarray:
        return self.encode(values).min(axis=1) < 0

    def encode_output(self, response: Response, output: Any, estimator: Estimator) -> np.ndarray:
        if response == "prediction":
            codes = self.encode(_dense(output))
            if codes.min() < 0:
                raise ValueError("It predicted a value that is not one of its target's two.")
            return codes
        if not isinstance(output, list):
            return np.asarray(output)
        # There is a matrix for each target, which lacks a column if the training rows did.
        by_target = zip(self.parts, output, estimator.classes_, strict=True)
        return np.column_stack(
            [matrix @ part.encode(classes) for part, matrix, classes in by_target]
        )

    def part_response(self, response: Response, values: np.ndarray) -> np.ndarray:
        if response == "prediction":
            return values
        return np.column_stack([1 - values if response == "proba" else -values, values])

    def decode_output(self, response: Response, values: np.ndarray) -> Any:
        if response == "proba":
            return [self.part_response(response, column) for column in values.T]
        return super().decode_output(response, values)

    def responses_from(self, given: pd.DataFrame) -> dict[Response, np.ndarray]:
        codes = super().responses_from(given)["prediction"]
        if codes.min() < 0:
            raise ValueError("Give one of each target's two values.")
        return {"prediction": codes, "decision": codes.astype(float)}

    def mean_prediction(
        self, mean: Callable[[np.ndarray], np.ndarray], responses: dict[Response, np.ndarray]
    ) -> np.ndarray:
        predicted = responses["prediction"]
        proba = responses.get("proba", predicted)
        return (mean(proba if np.array_equal(proba > 0.5, predicted) else predicted) > 0.5).astype(
            int
        )

    def extreme_responses(self, codes: np.ndarray) -> list[dict[Response, np.ndarray]]:
        return [
            {"prediction": guess, "proba": guess * 1.0, "decision": len(codes) * (guess - 0.5)}
            for guess in (codes, 1 - codes)
        ]

    def stored_responses(self, estimator: Estimator) -> set[Response]:
        return self.parts[0].stored_responses(estimator)

    def default_metric(self, can_rank: bool) -> str:
        return "roc_auc" if can_rank else "f1_macro"

    def can_be_ranked(self, codes: np.ndarray) -> bool:
        return self.has_variety(codes, "every class")  # among many labels, some are often rare

    def row_scores(self, codes: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return (codes == predicted).all(axis=1)

    def test_problem(
        self, data: "Dataset", rows: np.ndarray, loop: str, metric: str, variety: Variety
    ) -> str | None:
        return super().test_problem(data, rows, loop, metric, self._needed(variety))

    def has_variety(self, codes: np.ndarray, variety: Variety) -> bool:
        return super().has_variety(codes, self._needed(variety))

    def default_baseline(self) -> Estimator:
        return cast(Estimator, ConstantLabels(self))

    def best_baseline(self, codes: np.ndarray, sample: "Dataset", merit: Merit) -> Estimator:
        """Return the best among the commonest set of labels, and the k commonest labels."""
        sets, counts = np.unique(codes, axis=0, return_counts=True)
        rank = np.argsort(np.argsort(-codes.sum(axis=0), kind="stable"))
        sizes = np.unique(np.geomspace(1, len(rank), _MAX_CONSTANTS).round())
        constants = [sets[counts.argmax()], *((rank < size).astype(int) for size in sizes)]
        baselines: list[Any] = [
            ConstantLabels(self, tuple(constant.tolist())) for constant in constants
        ]
        return max(
            [self.default_baseline(), *baselines], key=lambda baseline: merit(baseline, sample)
        )

    def wrap_single(self, estimator: Estimator) -> Estimator:
        from sklearn.multioutput import MultiOutputClassifier

        return MultiOutputClassifier(estimator)

    def _needed(self, variety: Variety) -> Variety:
        """Only ranking needs both values of every label. An average of counts can do without."""
        return variety if variety == "every class" else "one value"


def _dense(labels: Any) -> Any:
    return labels.toarray() if sparse.issparse(labels) else own_form(labels)
