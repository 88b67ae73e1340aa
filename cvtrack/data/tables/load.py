"""From a file, or a user's own DataFrame, to features and role columns."""

import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from cvtrack.data.tables.cells import clean
from cvtrack.data.tables.column_types import Context, Kind, convert, kind_of, to_series
from cvtrack.data.tables.formats import read_file
from cvtrack.data.tables.grid import Grid, tidy
from cvtrack.data.tables.numbers import shown_decimal
from cvtrack.data.tables.options import ColumnType, ReadOptions, option
from cvtrack.data.tables.roles import (
    Role,
    assign_roles,
    check_names,
    find_column,
    identifiers,
    infer_task,
    merge_labels,
    note_spellings,
    why_ignored,
)
from cvtrack.data.tasks.task import Task
from cvtrack.exceptions import InputError

_MOST_THREADS = 8
_ROWS_FOR_A_THREAD = 10_000


@dataclass(frozen=True)
class Column:
    name: str
    role: Role
    kind: Kind | None
    """None, like the counts, for a dropped column, which is not read."""
    missing: int | None
    distinct: int | None


@dataclass(frozen=True, eq=False)
class Table:
    X: pd.DataFrame
    y: pd.Series
    groups: pd.Series | None
    time: pd.Series | None
    sample_weight: pd.Series | None
    task: Task
    columns: tuple[Column, ...]
    notes: tuple[str, ...]
    """What was decided on the user's behalf, for standard error. They can quote cells, so they are not for logging."""


def load_table(
    source: Path | pd.DataFrame,
    *,
    target: str,
    groups: str | None = None,
    time: str | None = None,
    sample_weight: str | None = None,
    drop: Sequence[str] = (),
    task: Task | None = None,
    read: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
) -> Table:
    """Read a table and give each column its role. A DataFrame keeps its names and types."""
    if isinstance(source, pd.DataFrame):
        grid, names = None, [str(name) for name in source.columns]
        rows, notes = np.arange(1, len(source) + 1), []
    else:
        grid = read_file(Path(source), target, read)
        names = [tidy(name) or f"Unnamed: {at}" for at, name in enumerate(grid.names)]
        rows, notes = grid.rows, list(grid.notes)
    asked: dict[Role, str | None] = {
        "target": target,
        "groups": groups,
        "time": time,
        "sample_weight": sample_weight,
    }
    roles = assign_roles(names, asked, drop)
    check_names(names)
    if not len(rows):
        raise InputError(
            "The table has column names, but no rows. Check how it was exported or filtered."
        )
    dropped = {find_column(name, names, "drop") for name in drop} - set(roles.values())
    types = {find_column(name, names, "types"): kind for name, kind in read.types.items()}

    if grid is None:
        frame = pd.DataFrame(source).set_axis(names, axis=1).reset_index(drop=True)
        values = {name: _finite(frame[name]) for name in names if name not in dropped}
        keep = _complete(
            {name: values[name].isna().to_numpy() for name in roles.values()}, rows, read, notes
        )
        values = {name: column[keep].reset_index(drop=True) for name, column in values.items()}
    else:
        needed: dict[str, ColumnType] = {roles["target"]: "number"} if task == "regression" else {}
        needed |= {roles["sample_weight"]: "number"} if sample_weight else {}
        values = _convert(replace(grid, names=names), roles, dropped, types | needed, read, notes)

    y = values[roles["target"]] = _target(
        values[roles["target"]], types.get(roles["target"]), notes
    )
    task = task or infer_task(y, notes)
    columns = _describe(names, values, roles, types, notes)
    features = {column.name: values[column.name] for column in columns if column.role == "feature"}
    if not features:
        raise InputError(
            f"No column is left to predict {y.name!r} from. A role column is never a feature: to use the time as "
            f"one, add a copy of it. Check `drop` or, if the file has more columns, use {option('separator', 'space')}."
        )
    parts = {role: values[name] for role, name in roles.items()}
    X = pd.DataFrame(features)
    return Table(
        X,
        y,
        parts.get("groups"),
        parts.get("time"),
        parts.get("sample_weight"),
        task,
        columns,
        tuple(notes),
    )


def _convert(
    grid: Grid,
    roles: dict[Role, str],
    dropped: set[str],
    types: dict[str, ColumnType],
    read: ReadOptions,
    notes: list[str],
) -> dict[str, pd.Series]:
    raw = {
        name: column
        for name, column in zip(grid.names, grid.columns, strict=True)
        if name not in dropped
    }
    heads = (clean(name, column[:1_000], grid.rows, read) for name, column in raw.items())
    context = Context(
        read, shown_decimal(heads) if grid.one_notation else None, grid.decimal_point, notes
    )

    typed = {}
    for name in dict.fromkeys(roles.values()):
        cells = clean(name, raw.pop(name), grid.rows, read)
        if name == roles.get("groups") and name != roles.get("time") and name not in types:
            typed[name] = identifiers(cells, context)
        else:
            typed[name] = convert(cells, types.get(name), context)
        if name == roles.get("time") and typed[name].is_text:
            typed[name] = convert(cells, "date", context)
    keep = _complete(
        {name: np.array(cells.values.is_null()) for name, cells in typed.items()},
        grid.rows,
        read,
        notes,
    )
    values = {
        name: to_series(replace(cells, values=cells.values.filter(keep)))
        for name, cells in typed.items()
    }
    rows = grid.rows[keep]

    def feature(name: str) -> tuple[pd.Series, list[str]]:
        cells = clean(
            name, raw[name] if len(rows) == len(keep) else raw[name].filter(keep), rows, read
        )
        own = replace(context, notes=[])
        return to_series(convert(cells, types.get(name), own)), own.notes

    # Arrow works outside the interpreter's lock. Threads that set warning filters could leave each other's behind.
    count = min(pa.cpu_count(), _MOST_THREADS, 1 + len(rows) // _ROWS_FOR_A_THREAD)
    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(count) as threads:
        for name, (column, noted) in zip(raw, threads.map(feature, raw), strict=True):
            values[name] = column
            notes += noted
    return values


def _finite(values: pd.Series) -> pd.Series:
    if values.dtype.kind == "f" and (infinite := values.isin([np.inf, -np.inf])).any():
        raise InputError(
            f"Column {values.name!r} is infinite in {infinite.sum():,} row(s), first in row {infinite.argmax() + 1:,}, "
            "and models cannot use infinities. Correct them, or replace them with NaN."
        )
    return values


def _complete(
    missing: dict[str, np.ndarray], rows: np.ndarray, read: ReadOptions, notes: list[str]
) -> np.ndarray:
    """Which rows have a value in every role column."""
    keep = np.ones(len(rows), dtype=bool)
    for name, mask in missing.items():
        if not (lost := mask & keep).any():
            continue
        fact = f"{name!r} is missing in {lost.sum():,} of {len(rows):,} rows, first in row {rows[lost.argmax()]:,}"
        keep &= ~mask
        if not keep.any():
            raise InputError(f"{fact}, which leaves no row. Check that it is the right column.")
        if not read.drop_incomplete:
            raise InputError(
                f"{fact}. Fill them in, or leave those rows out with {option('drop_incomplete', True)}. "
                f"If a spelling such as NA is a real value, use {option('not_missing', 'NA')}."
            )
        notes.append(f"{fact}. Those rows were dropped.")
    return keep


def _target(y: pd.Series, asked: ColumnType | None, notes: list[str]) -> pd.Series:
    if y.dtype.kind == "M":
        raise InputError(
            f"The target {y.name!r} holds dates. Turn it into a number, such as days since a start."
        )
    if y.dtype.kind == "O" and asked != "text" and pd.api.types.is_string_dtype(y):
        y = merge_labels(y, notes)
    if y.nunique() < 2:
        raise InputError(
            f"The target {y.name!r} is {y.tolist()[0]!r} in every row. Give rows with at least two values."
        )
    return y


def _describe(
    names: list[str],
    values: dict[str, pd.Series],
    roles: dict[Role, str],
    types: dict[str, ColumnType],
    notes: list[str],
) -> tuple[Column, ...]:
    role_of = {name: role for role, name in roles.items()}
    columns = []
    for name in names:
        if name not in values:
            columns.append(Column(name, "dropped", None, None, None))
            continue
        column, role = values[name], role_of.get(name, "feature")
        kind = kind_of(column)
        if (
            role == "feature"
            and (name not in types or kind == "empty")
            and (reason := why_ignored(name, column))
        ):
            role = "ignored"
            if kind != "empty":
                keep = option("types", {name: "number" if kind == "number" else "category"})
                notes.append(f"Column {name!r} is not a feature: {reason}. To use it, give {keep}.")
            elif not name.startswith("Unnamed: "):
                notes.append(f"Column {name!r} is not a feature: {reason}.")
        if role == "feature" and kind == "category" and name not in types:
            note_spellings(column, notes)
        if kind in ("category", "text"):
            kind = "text" if types.get(name, kind) == "text" else "category"
        distinct = (column.astype("str") if column.dtype == object else column).nunique()
        columns.append(Column(name, role, kind, len(column) - int(column.count()), distinct))
    return tuple(columns)
