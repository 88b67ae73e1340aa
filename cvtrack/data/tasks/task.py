"""What is being predicted, and the whole-number codes that stand for its classes."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from cvtrack.exceptions import InputError, suggestion

Task = Literal["classification", "regression"]
MAX_CLASSES = 1_000
RARE = 0.4


@dataclass(frozen=True)
class Target:
    name: str
    classes: tuple[Any, ...] = ()
    """The labels, sorted as scikit-learn sorts them. A label's code is its position. Empty for regression."""
    positive: int | None = None
    """The code of the positive class, when there are two classes."""

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    @property
    def positive_label(self) -> Any:
        return None if self.positive is None else self.classes[self.positive]

    def encode(self, values: Any) -> np.ndarray:
        """Class codes, with -1 for an unknown label; for regression, floats."""
        if not self.classes:
            return np.asarray(values, dtype=float)
        classes, given = pd.Index(self.classes), pd.Index(values)
        if {classes.dtype.kind, given.dtype.kind} == {"b", "i"}:  # XGBoost answers True with 1
            classes, given = classes.astype(int), given.astype(int)
        return classes.get_indexer(given)

    def decode(self, codes: np.ndarray) -> Any:
        return pd.Index(self.classes).take(codes).array if self.classes else codes


def describe_target(y: pd.Series, task: Task, positive: Any = None) -> Target:
    """Check that `y` suits the task, and settle which class is the positive one."""
    name = "y" if y.name is None else str(y.name)
    if y.nunique() < 2:
        raise InputError(
            f"The target {name!r} is {y.iloc[0]!r} in every row. Give rows with at least two values."
        )
    if positive is not None and (task == "regression" or y.nunique() != 2):
        raise InputError(
            f"`positive` needs a target with two classes, and {name!r} is not one. Remove the option."
        )
    if task == "regression":
        if not pd.api.types.is_numeric_dtype(y):
            raise InputError(
                f"Regression needs numbers, but the target {name!r} holds values such as {y.iloc[0]!r}. "
                "Use a classifier, or convert the target."
            )
        return Target(name)

    if pd.api.types.is_float_dtype(y) and (y % 1 != 0).any():
        raise InputError(
            f"Classification needs labels, but the target {name!r} holds fractions such as {y[y % 1 != 0].iloc[0]}. "
            "Use a regressor, or bin the target."
        )
    counts = y.value_counts()
    if len(counts) > MAX_CLASSES:
        raise InputError(
            f"The target {name!r} has {len(counts):,} classes, and the limit is {MAX_CLASSES:,}. "
            "Merge rare classes, or treat it as regression."
        )
    try:
        classes = tuple(sorted(counts.index.tolist()))
    except TypeError:
        raise InputError(
            f"The target {name!r} mixes text and numbers. Give all its labels one type."
        ) from None
    return Target(
        name, classes, _positive(classes, counts.to_dict(), positive) if len(classes) == 2 else None
    )


def _positive(classes: tuple[Any, ...], counts: dict[Any, int], asked: Any) -> int:
    if asked is None:
        # scikit-learn takes 1, or the later label. But people look for the rare event, where there clearly is one.
        return (
            classes.index(1)
            if 1 in classes
            else int(counts[classes[0]] >= RARE * sum(counts.values()))
        )
    for code, label in enumerate(classes):
        if label == asked or str(label) == str(asked):
            return code
    raise InputError(
        f"`positive` is {asked!r}, which is not a class of the target. {suggestion(asked, classes)}"
    )
