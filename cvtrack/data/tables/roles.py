"""Which column plays which role, and the extra care that the target and the groups need."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import cast

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cvtrack.common.errors import did_you_mean
from cvtrack.data.columns import Role, is_named_like_row_number
from cvtrack.data.tables.cells import Cells, all_true
from cvtrack.data.tables.column_types import FileContext, convert_column
from cvtrack.data.tables.grid import normalize_name, tidy_name
from cvtrack.data.tables.options import show_read_option
from cvtrack.data.tasks.task import Family
from cvtrack.exceptions import InputError, OptionError

_MAX_INFERRED_CLASSES = 10
_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__|\.\.\.\d+", re.IGNORECASE)
_INDEX = re.compile(r"index|level_0|row[ ._]?(names?|id|no|number)?", re.IGNORECASE)


def check_unique_names(names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            first, second, *_ = (number for number, other in enumerate(names, 1) if other == name)
            raise InputError(
                f"Columns {first} and {second} are both named {name!r}. Rename or delete one of "
                "them."
            )


def find_column(asked: str, names: Sequence[str], option: str) -> str:
    """Return the column that an option names, allowing for other padding and case."""
    if asked in names:
        return asked
    for simplify in (tidy_name, normalize_name):
        matches = [name for name in names if simplify(name) == simplify(asked)]
        if len(matches) > 1:
            raise InputError(
                f"`{option}` is {asked!r}, which could be {matches[0]!r} or {matches[1]!r}. Spell "
                "it as one of them."
            )
        if matches:
            return matches[0]
    raise OptionError(
        (option,),
        f"names {asked!r}, which is not a column of the table. {did_you_mean(asked, names)}",
    )


def assign_roles(
    names: Sequence[str], asked: Mapping[str, str | None], drop: Sequence[str]
) -> dict[str, str]:
    """Return the column of each role. Two can share one, as when days are groups and time.

    Where a role has several columns, each key is the role, a space, and a name of its own.
    """
    roles = {
        key: find_column(name, names, role_of(key))
        for key, name in asked.items()
        if name is not None
    }
    dropped = [("drop", find_column(name, names, "drop")) for name in drop]
    targets = {name: key for key, name in roles.items() if role_of(key) == "target"}
    for key, name in [*roles.items(), *dropped]:
        if targets.get(name, key) != key:
            raise InputError(
                f"{name!r} is the target, and `{role_of(key)}` names it too. Take it out of one "
                "of them."
            )
    return roles


def role_of(key: str) -> Role:
    return cast(Role, key.partition(" ")[0])


def why_ignored(name: str, values: pd.Series) -> str | None:
    """Return why a column is no feature, if it is none.

    A row number tells a model the order of the file, which often follows the target.
    """
    if not values.count():
        return "it has no values"
    if _UNNAMED.fullmatch(name):
        return "it has no name, like a saved row index"
    if _INDEX.fullmatch(name) and values.dtype.kind != "f" and values.is_unique:
        return "it is a saved row index"
    could_count_rows = is_named_like_row_number(name) and values.dtype.kind in "iu"
    if could_count_rows and values.is_monotonic_increasing and values.is_unique:
        return "it numbers the rows in the order of the file"
    return None


def convert_group_ids(cells: Cells, context: FileContext) -> Cells:
    """Return group ids as they are written, unless numbers can stand for them one to one."""
    _check_not_rounded(cells)
    if not cells.is_text:
        return convert_column(cells, None, context)
    if all_true(cells.matches(r"(0|-?[1-9]\d{0,17})(\.0)?")):
        integers = pc.replace_substring(cells.values, ".0", "").cast(pa.int64())
        return convert_column(replace(cells, values=integers), None, context)

    ids = pc.unique(cells.values).drop_null().to_pylist()
    unpadded = {name.lstrip("0") for name in ids if name.startswith("0")}
    if example := min(unpadded.intersection(ids), default=None):
        context.notes.append(
            f"Column {cells.name!r} has {example!r} with and without leading zeros, as separate "
            "groups."
        )
    if spellings := _two_spellings(ids):
        first, second = spellings
        raise InputError(
            f"{cells.point_to(pc.equal(cells.values, second))}, and {first!r} above. If they are "
            "one group, spell them alike. If they are two, use "
            f"{show_read_option('types', {cells.name: 'text'})}."
        )
    return cells


def merge_labels(y: pd.Series, notes: list[str]) -> pd.Series:
    """Give labels that differ only in case or padding their most frequent spelling."""
    counts = y.value_counts()
    commonest: dict[str, str] = {}
    merged = {
        label: commonest.setdefault(normalize_name(label), label)
        for label in counts.index[counts > 0]
    }
    changes = [f"{label!r} as {kept!r}" for label, kept in merged.items() if label != kept]
    if not changes:
        return y
    notes.append(
        f"Labels that differ only in case or padding were merged: {', '.join(changes[:10])}. "
        f"To keep them apart, use {show_read_option('types', {y.name: 'text'})}."
    )
    return y.map(merged).astype("str")


def note_spellings(values: pd.Series, notes: list[str]) -> None:
    """Add a note if two categories of a feature differ only in case.

    They are never merged: case can matter, as in genotypes, and a served model gets them raw.
    """
    if spellings := _two_spellings(values.dropna().iloc[:10_000].astype("str").unique()):
        first, second = spellings
        notes.append(
            f"Column {values.name!r} has both {first!r} and {second!r}, as separate categories."
        )


def infer_family(y: pd.Series, notes: list[str]) -> Family:
    """Guess from a target's values whether it is for classification or regression, and note why."""
    n_distinct = y.nunique()
    family: Family
    if y.dtype.kind not in "iuf":
        shown = [repr(str(label)[:40]) for label in y.value_counts().index[:6]]
        if n_distinct > len(shown):
            shown.append("..")
        family, reason = "classification", f"has {n_distinct:,} labels: {', '.join(shown)}."
    elif (y % 1 != 0).any():
        family, reason = "regression", "holds numbers with fractions."
    elif n_distinct == 2 or n_distinct <= min(_MAX_INFERRED_CLASSES, len(y) // 2):
        family = "classification"
        reason = (
            f"holds only {n_distinct} different whole numbers. If they are amounts, use "
            f"{_show_task_option('regression')}."
        )
    else:
        family = "regression"
        reason = (
            f"holds {n_distinct:,} different whole numbers. If they are classes, use "
            f"{_show_task_option('classification')}."
        )
    notes.append(f"The task is {family}, because {y.name!r} {reason}")
    return family


def _show_task_option(family: Family) -> str:
    return f"`--task {family}` (in the experiment file, `task: {family}`)"


def _two_spellings(names: Iterable[str]) -> tuple[str, str] | None:
    """Return the first two of some distinct names that differ only in case or padding."""
    seen: dict[str, str] = {}
    for name in names:
        earlier = seen.setdefault(normalize_name(name), name)
        if earlier != name:
            return earlier, name
    return None


def _check_not_rounded(cells: Cells) -> None:
    if pa.types.is_floating(cells.values.type):
        is_rounded = pc.greater(pc.abs(cells.values), 2.0**53)
    elif cells.is_text:
        is_rounded = cells.matches(r"\d[.,]\d+[eE]\+(1[1-9]|[2-9]\d)")
    else:
        return
    if is_rounded.true_count:
        raise InputError(
            f"{cells.point_to(is_rounded)}: a long id that was rounded, so that different groups "
            "may now look alike. Export the ids as text, or take them as they are with "
            f"{show_read_option('types', {cells.name: 'text'})}."
        )
