"""Which column plays which role, and what the target and the groups need beyond an ordinary column."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cvtrack.data.tables.cells import Cells, every
from cvtrack.data.tables.column_types import Context, convert
from cvtrack.data.tables.grid import fold, tidy
from cvtrack.data.tables.options import option
from cvtrack.data.tasks.task import Task
from cvtrack.exceptions import InputError, KeyedError, suggestion

Role = Literal["feature", "target", "groups", "time", "sample_weight", "dropped", "ignored"]
_MAX_INFERRED_CLASSES = 10
_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__|\.\.\.\d+", re.IGNORECASE)
_INDEX = re.compile(r"index|level_0|row[ ._]?(names?|id|no|number)?", re.IGNORECASE)
_COUNTER = re.compile(r"(?i:(.*[ ._-])?(id|idx|no\.?|nr\.?|#))|.*[a-z]I[dD]")


def check_names(names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            first, second, *_ = (at for at, other in enumerate(names, 1) if other == name)
            raise InputError(
                f"Columns {first} and {second} are both named {name!r}. Rename or delete one of them."
            )


def find_column(asked: str, names: Sequence[str], what: str) -> str:
    if asked in names:
        return asked
    found = [name for name in names if tidy(name) == tidy(asked)] or [
        n for n in names if fold(n) == fold(asked)
    ]
    if len(found) > 1:
        raise InputError(
            f"`{what}` is {asked!r}, which could be {found[0]!r} or {found[1]!r}. Spell it as one of them."
        )
    if not found:
        raise KeyedError(
            (what,),
            f"names {asked!r}, which is not a column of the table. {suggestion(asked, names)}",
        )
    return found[0]


def assign_roles(
    names: Sequence[str], asked: dict[Role, str | None], drop: Sequence[str]
) -> dict[Role, str]:
    """The column of each role. Two roles can share one, as when days are both the groups and the time."""
    roles = {
        role: find_column(name, names, role) for role, name in asked.items() if name is not None
    }
    others = [(role, name) for role, name in roles.items() if role != "target"]
    for role, name in [*others, *(("drop", find_column(name, names, "drop")) for name in drop)]:
        if name == roles["target"]:
            raise InputError(
                f"{name!r} is the target, and `{role}` names it too. Take it out of one of them."
            )
    return roles


def why_ignored(name: str, values: pd.Series) -> str | None:
    """Why a column is no feature. A row number tells a model the order of the file, which often follows the target."""
    if not values.count():
        return "it has no values"
    if _UNNAMED.fullmatch(name):
        return "it has no name, like a saved row index"
    if _INDEX.fullmatch(name) and values.dtype.kind != "f" and values.is_unique:
        return "it is a saved row index"
    if (
        _COUNTER.fullmatch(name)
        and values.dtype.kind in "iu"
        and values.is_monotonic_increasing
        and values.is_unique
    ):
        return "it numbers the rows in the order of the file"
    return None


def identifiers(cells: Cells, context: Context) -> Cells:
    """Group ids. They stay as they are written, unless numbers can stand for them one to one."""
    if pa.types.is_floating(cells.values.type):
        damaged = pc.greater(pc.abs(cells.values), 2.0**53)
    elif cells.is_text:
        damaged = cells.matches(r"\d[.,]\d+[eE]\+(1[1-9]|[2-9]\d)")
    else:
        return convert(cells, None, context)
    if damaged.true_count:
        raise InputError(
            f"{cells.first(damaged)[1]}: a long id that was rounded, so that different groups may now look alike. "
            f"Export the ids as text, or take them as they are with {option('types', {cells.name: 'text'})}."
        )
    if not cells.is_text:
        return convert(cells, None, context)
    if every(cells.matches(r"(0|-?[1-9]\d{0,17})(\.0)?")):
        whole = pc.replace_substring(cells.values, ".0", "").cast(pa.int64())
        return convert(replace(cells, values=whole), None, context)
    names = pc.unique(cells.values).drop_null().to_pylist()
    if twin := min(
        {name.lstrip("0") for name in names if name.startswith("0")} & set(names), default=None
    ):
        context.notes.append(
            f"Column {cells.name!r} has {twin!r} with and without leading zeros, as separate groups."
        )
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.setdefault(fold(name), name)) != name:
            raise InputError(
                f"{cells.first(pc.equal(cells.values, name))[1]}, and {other!r} above. If they are one group, spell "
                f"them alike. If they are two, use {option('types', {cells.name: 'text'})}."
            )
    return cells


def merge_labels(y: pd.Series, notes: list[str]) -> pd.Series:
    """Give labels that differ only in case or padding their most frequent spelling."""
    spellings: dict[str, str] = {}
    counts = y.value_counts()
    merged = {label: spellings.setdefault(fold(label), label) for label in counts.index[counts > 0]}
    changes = [f"{label!r} as {kept!r}" for label, kept in merged.items() if label != kept]
    if not changes:
        return y
    notes.append(
        f"Labels that differ only in case or padding were merged: {', '.join(changes[:10])}. "
        f"To keep them apart, use {option('types', {y.name: 'text'})}."
    )
    return y.map(merged).astype("str")


def note_spellings(values: pd.Series, notes: list[str]) -> None:
    """A feature's categories are never merged: case can matter, as in genotypes, and a served model gets them raw."""
    seen: dict[str, object] = {}
    for value in values.dropna().iloc[:10_000].astype("str").unique():
        if (other := seen.setdefault(fold(value), value)) != value:
            notes.append(
                f"Column {values.name!r} has both {other!r} and {value!r}, as separate categories."
            )
            return


def infer_task(y: pd.Series, notes: list[str]) -> Task:
    distinct = y.nunique()
    task: Task = "classification"
    if y.dtype.kind not in "iuf":
        shown = ", ".join(repr(str(label)[:40]) for label in y.value_counts().index[:6])
        reason = f"has {distinct:,} labels: {shown}{', ..' if distinct > 6 else ''}."
    elif (y % 1 != 0).any():
        task, reason = "regression", "holds numbers with fractions."
    elif distinct == 2 or distinct <= min(_MAX_INFERRED_CLASSES, len(y) // 2):
        reason = f"holds only {distinct} different whole numbers. If they are amounts, use {_task('regression')}."
    else:
        task = "regression"
        reason = f"holds {distinct:,} different whole numbers. If they are classes, use {_task('classification')}."
    notes.append(f"The task is {task}, because {y.name!r} {reason}")
    return task


def _task(task: Task) -> str:
    return f"`--task {task}` (in the experiment file, `task: {task}`)"
