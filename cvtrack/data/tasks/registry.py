"""Finding the task of a target, and storing a task."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cvtrack.data.tasks.binary import Binary
from cvtrack.data.tasks.multiclass import Multiclass
from cvtrack.data.tasks.multilabel import Multilabel
from cvtrack.data.tasks.multioutput import MultiOutput
from cvtrack.data.tasks.regression import Regression
from cvtrack.data.tasks.survival import Survival
from cvtrack.data.tasks.task import Family, Task
from cvtrack.exceptions import InputError

TASKS: tuple[type[Task], ...] = (Multilabel, MultiOutput, Binary, Multiclass, Regression, Survival)
"""The first of a family that accepts a target gets it."""

UNLABELLED = -1
"""The label by which scikit-learn marks a row whose class is unknown."""


def make_task(
    y: Any, family: Family, positive: object = None, may_be_unlabelled: bool = False
) -> Task:
    """Return the task for a target, or raise `InputError` if it does not suit the family.

    With `may_be_unlabelled`, -1 marks a row without a label. Among text labels, it always does.
    """
    has_unlabelled_rows = False
    if y.ndim == 1 and (may_be_unlabelled or y.dtype == object):
        is_unlabelled = y == UNLABELLED
        has_unlabelled_rows = bool(is_unlabelled.any() and not is_unlabelled.all())
        if has_unlabelled_rows:
            y = y[~is_unlabelled].infer_objects()
        elif may_be_unlabelled and (y == str(UNLABELLED)).any():
            raise InputError(
                "The target has the text '-1', but only the number -1 marks a row as unlabelled. "
                "Number the classes."
            )

    name = ", ".join(y.columns) if y.ndim == 2 else "y" if y.name is None else str(y.name)
    kind = next(kind for kind in TASKS if kind.family == family and kind.accepts(y))
    task = kind.from_target(name, y, positive)
    if positive is not None and task.positive is None:
        raise InputError(
            f"`positive` needs a target with two classes, and {name!r} is not one. Remove the "
            "option."
        )
    return replace(task, has_unlabelled_rows=has_unlabelled_rows)


def family_of_target(y: Any) -> Family | None:
    """Return the family that the form of a target leaves no doubt about."""
    fields = getattr(getattr(y, "dtype", None), "names", None) or ()
    return "survival" if len(fields) == 2 else None


def task_to_json(task: Task) -> dict[str, Any]:
    return {
        "name": task.target_name,
        "classes": task.classes,
        "positive": task.positive,
        "task": task.name,
        "parts": [task_to_json(part) for part in task.parts],
        "horizons": task.horizons,
        "has_unlabelled_rows": task.has_unlabelled_rows,
    }


def task_from_json(stored: Mapping[str, Any]) -> Task:
    classes = tuple(stored["classes"])
    # Format 1 has only the first three keys.
    name = stored.get("task") or {0: "regression", 2: "binary"}.get(len(classes), "multiclass")
    kind = next(kind for kind in TASKS if kind.name == name)
    return kind(
        stored["name"],
        classes,
        stored["positive"],
        parts=tuple(map(task_from_json, stored.get("parts", ()))),
        horizons=tuple(stored.get("horizons", ())),
        has_unlabelled_rows=stored.get("has_unlabelled_rows", False),
    )
