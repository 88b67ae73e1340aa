"""Classification into any number of classes."""

from collections.abc import Callable
from dataclasses import replace
from math import isqrt
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_float_dtype
from sklearn.dummy import DummyClassifier

from cvtrack.common.types import Estimator
from cvtrack.data.tasks.task import Merit, Response, Task, Variety, check_varies
from cvtrack.exceptions import InputError

if TYPE_CHECKING:
    from cvtrack.data.dataset import Dataset

MAX_CLASSES = 1_000
_MAX_CONSTANTS = 10
_LABEL_TYPES = {"string": "string", "boolean": "boolean", "integer": "long"}


class ConstantClassifier(DummyClassifier):
    """Predicts `constant`, while its probabilities are still the class shares."""

    def predict(self, X: Any) -> np.ndarray:
        return np.full(len(self.predict_proba(X)), self.constant)


class Guesser(DummyClassifier):
    """Draws each prediction from the class shares, which are also its probabilities."""

    draws_at_random = True

    def predict(self, X: Any) -> np.ndarray:
        random = np.random.RandomState(self.random_state)
        return random.choice(self.classes_, len(self.predict_proba(X)), p=self.class_prior_)


class Multiclass(Task):
    name = "multiclass"
    family = "classification"
    stratified = True
    min_distinct_values = 2
    row_metric = "accuracy"

    @classmethod
    def accepts(cls, y: pd.Series) -> bool:
        return True

    @classmethod
    def from_target(cls, name: str, y: pd.Series, positive: object) -> Self:
        check_varies(name, y)
        if is_float_dtype(y) and len(fractions := y[y % 1 != 0]):
            raise InputError(
                f"Classification needs labels, but the target {name!r} holds fractions such as "
                f"{fractions.iloc[0]}. Use a regressor, or bin the target."
            )
        labels = y.value_counts().index.tolist()
        if len(labels) > MAX_CLASSES:
            raise InputError(
                f"The target {name!r} has {len(labels):,} classes, and the limit is "
                f"{MAX_CLASSES:,}. Merge rare classes, or treat it as regression."
            )
        try:
            return cls(name, tuple(sorted(labels)))
        except TypeError:
            raise InputError(
                f"The target {name!r} mixes text and numbers. Give all its labels one type."
            ) from None

    @property
    def description(self) -> str:
        return f"{len(self.classes)} classes"

    @property
    def prediction_type(self) -> str:
        return _LABEL_TYPES.get(infer_dtype(self.classes), "double")

    def describe_outcomes(self, codes: np.ndarray) -> str:
        counts = np.bincount(codes, minlength=len(self.classes))
        if len(counts) > _MAX_CONSTANTS:
            return f"{self.description} of {counts.min():,} to {counts.max():,} rows"
        sizes = [f"{count:,} {label}" for count, label in zip(counts, self.classes, strict=True)]
        return f"{self.description}: {', '.join(sizes)}"

    def columns(self, response: Response) -> list[str]:
        return list(map(str, self.classes)) if response in ("proba", "decision") else []

    def encode(self, values: Any) -> np.ndarray:
        """Return the code of each label, or -1 for one that is not a class."""
        classes, labels = pd.Index(self.classes), pd.Index(values)
        if {classes.dtype.kind, labels.dtype.kind} == {"b", "i"}:  # some predict 1 for True
            classes, labels = classes.astype(int), labels.astype(int)
        return classes.get_indexer(labels)

    def unknown_targets(self, values: Any) -> np.ndarray:
        return self.encode(values) < 0

    def decode(self, codes: np.ndarray) -> Any:
        return pd.Index(self.classes).take(codes).array

    def encode_output(self, response: Response, output: Any, estimator: Estimator) -> np.ndarray:
        output = np.asarray(output)
        if response == "prediction":
            labels = output.ravel()
            codes = self.encode(labels)
            if codes.min() < 0:
                unknown = labels[codes.argmin()]
                raise ValueError(f"It predicted {unknown!r}, which is not a class of the target.")
            return codes
        if output.size == len(output):  # one score, which speaks for the second class
            output = np.column_stack([-output, output])
        # The training rows may have lacked a class.
        trained = getattr(estimator, "classes_", self.classes)
        columns = slice(None) if tuple(trained) == self.classes else self.encode(trained)
        by_class = np.zeros((len(output), len(self.classes)), np.result_type(output, np.float32))
        by_class[:, columns] = output
        return by_class

    def responses_from(self, given: pd.DataFrame) -> dict[Response, np.ndarray]:
        if given.shape[1] == len(self.classes):
            proba = given.to_numpy(dtype=float)
            if proba.min() < 0 or not np.allclose(proba.sum(axis=1), 1, atol=1e-4):
                raise ValueError("Probabilities must add up to 1 in each row.")
            return {"prediction": proba.argmax(axis=1), "proba": proba, "decision": proba}
        codes = super().responses_from(given)["prediction"]
        if codes.min() < 0:
            raise ValueError(
                "Give a class for each row, or a column of probabilities for each class."
            )
        return {"prediction": codes, "decision": np.eye(len(self.classes))[codes]}

    def mean_prediction(
        self, mean: Callable[[np.ndarray], np.ndarray], responses: dict[Response, np.ndarray]
    ) -> np.ndarray:
        """Return the class with the greatest mean score. A model with a rule of its own votes."""
        predicted, scores = (
            responses["prediction"],
            responses.get("proba", responses.get("decision")),
        )
        if scores is None or not np.array_equal(scores.argmax(axis=1), predicted):
            scores = np.eye(len(self.classes))[predicted]
        return mean(scores).argmax(axis=1)

    def extreme_responses(self, codes: np.ndarray) -> list[dict[Response, np.ndarray]]:
        is_class = np.eye(len(self.classes))
        decision = len(codes) * (2 * is_class - 1)  # it has no greatest value
        return [
            {"prediction": guess, "proba": is_class[guess], "decision": decision[guess]}
            for guess in (codes, (codes + 1) % len(self.classes))
        ]

    def stored_responses(self, estimator: Estimator) -> set[Response]:
        return {"prediction", "proba"} if hasattr(estimator, "predict_proba") else {"prediction"}

    def default_metric(self, can_rank: bool) -> str:
        return "accuracy"

    def row_scores(self, codes: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return predicted == codes

    def training_problem(
        self, data: "Dataset", rows: np.ndarray, loop: str, by_class_metric: str | None
    ) -> str | None:
        present = self._present(data, rows)
        if present.sum() < 2:
            reason = "a classifier needs two classes"
        elif by_class_metric and not present.all():
            reason = f"{by_class_metric} needs every class"
        else:
            return None
        return self._missing_class(data, present, f"{len(rows):,} training rows", reason, loop)

    def test_problem(
        self, data: "Dataset", rows: np.ndarray, loop: str, metric: str, variety: Variety
    ) -> str | None:
        present = self._present(data, rows)
        if present.sum() >= self.values_needed(variety):
            return None
        reason = f"{metric} is undefined without it"
        return self._missing_class(data, present, f"{len(rows):,} test rows", reason, loop)

    def could_be_relabelled(self, codes: np.ndarray, seen: np.ndarray) -> bool:
        # Wrappers rename and merge classes, but never split one.
        pairs = codes * len(codes) + pd.factorize(seen)[0]
        return len(np.unique(pairs)) == len(np.unique(codes))

    def default_baseline(self) -> Estimator:
        return DummyClassifier()

    def best_baseline(self, codes: np.ndarray, sample: "Dataset", merit: Merit) -> Estimator:
        if self._guessing_beats_constants(sample, merit):
            return Guesser()
        # The commonest class alone will not do: its F1 can be 0.
        baselines = [self.default_baseline(), *self._constants(codes)]
        return max(baselines, key=lambda baseline: merit(baseline, sample))

    def _constants(self, codes: np.ndarray) -> list[ConstantClassifier]:
        commonest = np.argsort(-np.bincount(codes), kind="stable")[:_MAX_CONSTANTS]
        return [ConstantClassifier(constant=self.classes[code]) for code in commonest]

    def _guessing_beats_constants(self, sample: "Dataset", merit: Merit) -> bool:
        """Return whether guessing from the class shares beats every constant, as under macro F1.

        The score is taken over all pairs of truth and guess, so it does not depend on a seed.
        """
        count = isqrt(len(sample))
        evenly_spaced = (2 * np.arange(count) + 1) * len(sample) // (2 * count)
        typical_rows = np.argsort(sample.codes, kind="stable")[evenly_spaced]
        typical_codes = sample.codes[typical_rows]

        truths = replace(sample.take(typical_rows.repeat(count)), weight=None)
        guesses = ConstantClassifier(constant=np.array(self.classes)[np.tile(typical_codes, count)])
        best_constant = max(merit(constant, truths) for constant in self._constants(typical_codes))
        return merit(guesses, truths) > best_constant + 1e-9

    def _present(self, data: "Dataset", rows: np.ndarray) -> np.ndarray:
        """Return, for each class, whether these rows hold some weight of it."""
        weight = None if data.weight is None else data.weight[rows]
        return np.bincount(data.codes[rows], weight, len(self.classes)) > 0

    def _missing_class(
        self, data: "Dataset", present: np.ndarray, side: str, reason: str, loop: str
    ) -> str:
        code = int(present.argmin())
        members = data.codes == code
        size = f"{members.sum():,} rows"
        if data.groups is not None:
            size += f" in {len(np.unique(data.groups[members])):,} groups"
        return (
            f"none of its {side} has the class {self.classes[code]!r}, and {reason}. That class "
            f"has {size} in all. Use fewer {loop} folds, merge rare classes, or choose a metric "
            "that can do without, such as accuracy."
        )
