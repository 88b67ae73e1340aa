"""One model's out-of-fold predictions: all that intervals, comparisons and plots need."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.data.tasks.task import Target
from cvtrack.metrics.metric import Response

_BY_CLASS: tuple[Response, ...] = ("proba", "decision")
_OPTIONAL = ("weight", "group", "time")


@dataclass(frozen=True, eq=False)
class Predictions:
    """Arrays with an entry for each tested row of each fold, in fold order."""

    fold: np.ndarray
    """From 1, counted through all repeats."""
    repeat: np.ndarray
    """From 1. Where a row occurs twice within one repeat, the test sets overlap."""
    row: np.ndarray
    y: np.ndarray
    """Class codes, or floats."""
    responses: dict[Response, np.ndarray]
    weight: np.ndarray | None = None
    group: np.ndarray | None = None
    time: np.ndarray | None = None

    def by_fold(self) -> list[np.ndarray]:
        """The positions of each fold's entries."""
        return np.split(np.arange(len(self.fold)), np.flatnonzero(np.diff(self.fold)) + 1)

    def take(self, index: np.ndarray | slice) -> "Predictions":
        plain = {name: values[index] for name, values in self._plain().items()}
        return Predictions(
            responses={name: values[index] for name, values in self.responses.items()}, **plain
        )

    @classmethod
    def concat(cls, parts: Sequence["Predictions"]) -> "Predictions":
        """Join folds, keeping the responses that all of them have."""
        shared = [
            name for name in parts[0].responses if all(name in part.responses for part in parts)
        ]
        plain = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in parts[0]._plain()
        }
        return cls(
            responses={name: np.concatenate([p.responses[name] for p in parts]) for name in shared},
            **plain,
        )

    def _plain(self) -> dict[str, Any]:
        return {
            name: values for name, values in vars(self).items() if isinstance(values, np.ndarray)
        }

    def to_frame(self, target: Target) -> pd.DataFrame:
        """A table with the user's labels, and a `proba_LABEL` or `decision_LABEL` column for each class."""
        columns = {
            "fold": self.fold,
            "repeat": self.repeat,
            "row": self.row,
            "y": target.decode(self.y),
        }
        columns["prediction"] = target.decode(self.responses["prediction"])
        for name in [name for name in _BY_CLASS if name in self.responses]:
            columns |= {
                f"{name}_{label}": self.responses[name][:, code]
                for code, label in enumerate(target.classes)
            }
        return pd.DataFrame(
            columns | {name: values for name, values in self._plain().items() if name in _OPTIONAL}
        )

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, target: Target) -> "Predictions":
        responses: dict[Response, np.ndarray] = {"prediction": target.encode(frame["prediction"])}
        for name in _BY_CLASS:
            columns = [f"{name}_{label}" for label in target.classes]
            if columns and columns[0] in frame and frame[columns[0]].notna().all():
                responses[name] = frame[columns].to_numpy()
        plain = {
            name: frame[name].to_numpy()
            for name in ("fold", "repeat", "row", *_OPTIONAL)
            if name in frame
        }
        return cls(y=target.encode(frame["y"]), responses=responses, **plain)


@dataclass(frozen=True, eq=False)
class Scored:
    """What is known of one model under one metric."""

    predictions: Predictions
    fold_scores: np.ndarray
    """In fold order. NaN where the metric is undefined on a fold alone, as R² is on one row."""
    n_train: np.ndarray
