"""Finding the task of a target, and storing a task."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from cvtrack.data.tasks.binary import Binary
from cvtrack.data.tasks.multiclass import Multiclass
from cvtrack.data.tasks.regression import Regression
from cvtrack.data.tasks.task import Family, Task
from cvtrack.exceptions import InputError

TASKS: tuple[type[Task], ...] = (Binary, Multiclass, Regression)


def make_task(y: pd.Series, family: Family, positive: object = None) -> Task:
    """Return the task for a target, or raise `InputError` if it does not suit the family."""
    name = "y" if y.name is None else str(y.name)
    if y.nunique() < 2:
        raise InputError(
            f"The target {name!r} is {y.iloc[0]!r} in every row. Give rows with at least two "
            "values."
        )
    kind = next(kind for kind in TASKS if kind.family == family and kind.accepts(y))
    task = kind.from_target(name, y, positive)
    if positive is not None and task.positive is None:
        raise InputError(
            f"`positive` needs a target with two classes, and {name!r} is not one. Remove the "
            "option."
        )
    return task


def task_to_json(task: Task) -> dict[str, Any]:
    return {
        "name": task.target_name,
        "classes": task.classes,
        "positive": task.positive,
        "task": task.name,
    }


def task_from_json(stored: Mapping[str, Any]) -> Task:
    classes = tuple(stored["classes"])
    # Records from before 0.3.0 do not name their task.
    name = stored.get("task") or {0: "regression", 2: "binary"}.get(len(classes), "multiclass")
    kind = next(kind for kind in TASKS if kind.name == name)
    return kind(stored["name"], classes, stored["positive"])
