"""One model's out-of-fold predictions, which are all that intervals, comparisons and plots need."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.data.containers import take
from cvtrack.data.dataset import Dataset
from cvtrack.data.tasks.task import Response, Task

Responses = dict[Response, np.ndarray]

_SCORES: tuple[Response, ...] = ("proba", "decision", "survival")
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
    """The encoded targets."""
    responses: Responses
    weight: np.ndarray | None = None
    group: np.ndarray | None = None
    time: np.ndarray | None = None

    @classmethod
    def of_rows(
        cls, data: Dataset, rows: np.ndarray, responses: Responses, fold: int = 1, repeat: int = 1
    ) -> "Predictions":
        """Return the predictions of one fold, which tested those rows of a data set."""
        return cls(
            fold=np.full(len(rows), fold),
            repeat=np.full(len(rows), repeat),
            row=rows,
            y=data.codes[rows],
            responses=responses,
            weight=take(data.weight, rows),
            group=take(data.groups, rows),
            time=take(data.time, rows),
        )

    @classmethod
    def concat(cls, parts: Sequence["Predictions"]) -> "Predictions":
        """Join folds, keeping the responses that all of them have."""
        arrays = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in parts[0]._arrays()
        }
        responses = {
            name: np.concatenate([part.responses[name] for part in parts])
            for name in parts[0].responses
            if all(name in part.responses for part in parts)
        }
        return cls(responses=responses, **arrays)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, task: Task) -> "Predictions":
        """Read the table that `to_frame` gives."""

        def read(name: str, columns: list[str]) -> Any:
            return frame[[f"{name}_{column}" for column in columns] or name]

        predicted = read("prediction", task.columns("prediction"))
        responses: Responses = {"prediction": task.encode_prediction(predicted)}
        for response in _SCORES:
            columns = task.columns(response)
            if columns and f"{response}_{columns[0]}" in frame:
                values = read(response, columns).to_numpy()
                if not np.isnan(values[:, 0]).any():  # or else only another model has it
                    responses[response] = values
        names = ("fold", "repeat", "row", *_OPTIONAL)
        arrays = {name: frame[name].to_numpy() for name in names if name in frame}
        return cls(y=task.encode(read("y", task.target_columns)), responses=responses, **arrays)

    def to_frame(self, task: Task) -> pd.DataFrame:
        """Return a table with the user's labels, and columns such as `proba_LABEL`."""
        table: dict[str, Any] = {"fold": self.fold, "repeat": self.repeat, "row": self.row}

        def add(name: str, values: Any, columns: list[str]) -> None:
            if not columns:
                table[name] = values
                return
            for column, (_, series) in zip(columns, pd.DataFrame(values).items(), strict=True):
                table[f"{name}_{column}"] = series

        add("y", task.decode(self.y), task.target_columns)
        add(
            "prediction",
            task.decode_prediction(self.responses["prediction"]),
            task.columns("prediction"),
        )
        for response in _SCORES:
            if response in self.responses:
                add(response, self.responses[response], task.columns(response))
        optional = {name: values for name, values in self._arrays().items() if name in _OPTIONAL}
        return pd.DataFrame(table | optional)

    def of_part(self, task: Task, position: int) -> "Predictions":
        """Return the predictions of one among several targets."""
        responses = {
            name: task.part_response(name, values[:, position])
            for name, values in self.responses.items()
        }
        return replace(self, y=self.y[:, position], responses=responses)

    def ranked(self) -> "Predictions":
        """Return the predictions with each score replaced by its rank in its fold, from 0 to 1."""
        responses = self.responses.copy()
        _, fold, sizes = np.unique(self.fold, return_inverse=True, return_counts=True)
        for name in responses.keys() & {"proba", "decision"}:
            ranks = pd.DataFrame(responses[name]).groupby(fold).rank().to_numpy()
            responses[name] = (ranks - 0.5) / sizes[fold, None]
        return replace(self, responses=responses)

    @property
    def weight_or_ones(self) -> np.ndarray:
        return np.ones(len(self.y)) if self.weight is None else self.weight.astype(float)

    def by_fold(self) -> list[np.ndarray]:
        """Return the positions of each fold's entries."""
        return [np.arange(fold.start, fold.stop) for fold in equal_runs(self.fold)]

    def take(self, entries: np.ndarray | slice) -> "Predictions":
        arrays = {name: values[entries] for name, values in self._arrays().items()}
        responses = {name: values[entries] for name, values in self.responses.items()}
        return Predictions(responses=responses, **arrays)

    def _arrays(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}


def equal_runs(codes: np.ndarray) -> list[slice]:
    """Return a slice for each run of equal codes, such as each fold's entries."""
    starts = np.flatnonzero(np.diff(codes)) + 1
    return [slice(start, end) for start, end in pairwise([0, *starts, len(codes)])]
