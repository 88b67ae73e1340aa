"""From a file, or the user's own DataFrame, to features and role columns."""

import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from cvtrack.data.columns import Column, Kind, Role, describe_column
from cvtrack.data.dataset import ROLES
from cvtrack.data.tables.cells import Cells, clean_column
from cvtrack.data.tables.column_types import FileContext, convert_column, to_series
from cvtrack.data.tables.formats import read_file
from cvtrack.data.tables.grid import Grid, tidy_name
from cvtrack.data.tables.numbers import shown_decimal
from cvtrack.data.tables.options import ColumnType, ReadOptions, show_read_option
from cvtrack.data.tables.roles import (
    assign_roles,
    check_unique_names,
    convert_group_ids,
    find_column,
    infer_family,
    merge_labels,
    note_spellings,
    role_of,
    why_ignored,
)
from cvtrack.data.tasks.task import Family
from cvtrack.data.timeline import utc_offsets, with_offsets
from cvtrack.exceptions import InputError

_MAX_THREADS = 8
_ROWS_PER_THREAD = 10_000


@dataclass(frozen=True)
class ColumnSummary:
    """What `cvtrack plan` shows of a column. A dropped one is not read, so it has only its role."""

    name: str
    role: Role
    kind: Kind | Literal["empty"] | None = None
    missing: int | None = None
    distinct: int | None = None


@dataclass(frozen=True, eq=False)
class Table:
    X: pd.DataFrame
    y: Any
    """A Series or, for several target columns, a DataFrame."""
    groups: pd.Series | None
    time: pd.Series | None
    sample_weight: pd.Series | None
    family: Family
    columns: tuple[Column, ...]
    """What each column of `X` holds."""
    summary: tuple[ColumnSummary, ...] = ()
    """Every column of the file."""
    notes: tuple[str, ...] = ()
    """What was decided on the user's behalf. They can quote cells, so they are never uploaded."""
    metadata: Mapping[str, Any] = field(default_factory=dict)
    named_columns: Mapping[str, pd.Series] = field(default_factory=dict)
    """The columns that options such as `segments` name, as those spell them."""

    @property
    def roles(self) -> dict[str, Any]:
        """The `groups`, `time`, `sample_weight` and `metadata`, as keyword arguments."""
        return {role: getattr(self, role) for role in (*ROLES, "metadata")}


def load_table(
    source: Path | pd.DataFrame,
    *,
    target: str | Sequence[str] | Mapping[str, str],
    groups: str | None = None,
    time: str | None = None,
    sample_weight: str | None = None,
    metadata: Mapping[str, str] | None = None,
    drop: Sequence[str] = (),
    named: Sequence[tuple[str, str]] = (),
    family: Family | None = None,
    read: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
) -> Table:
    """Read a table, and give each column its role. A DataFrame keeps its names and types.

    `named` has pairs of an option and a column that it needs, whatever that column's role.
    """
    notes: list[str] = []
    targets = _target_columns(target)
    if isinstance(target, Mapping):
        family = family or "survival"
    if isinstance(source, pd.DataFrame):
        grid, names, n_rows = None, [str(name) for name in source.columns], len(source)
    else:
        grid = read_file(Path(source), next(iter(targets.values())), read)
        names = [
            tidy_name(name) or f"Unnamed: {position}" for position, name in enumerate(grid.names)
        ]
        n_rows = len(grid.rows)
        notes += grid.notes

    asked = {
        **targets,
        **{f"metadata {name}": column for name, column in (metadata or {}).items()},
        "groups": groups,
        "time": time,
        "sample_weight": sample_weight,
    }
    roles = assign_roles(names, asked, drop)
    check_unique_names(names)
    if not n_rows:
        raise InputError(
            "The table has column names, but no rows. Check how it was exported or filtered."
        )
    dropped = {find_column(name, names, "drop") for name in drop} - set(roles.values())
    wanted = {name: find_column(name, names, option) for option, name in named}
    unread = dropped - set(wanted.values())
    declared = {find_column(name, names, "types"): kind for name, kind in read.types.items()}

    offsets = None
    if grid is None:
        frame = pd.DataFrame(source).set_axis(names, axis=1).drop(columns=list(unread))
        values = _from_frame(frame, roles, read, notes)
    else:
        numeric = ["sample_weight", "target duration", *(targets if family == "regression" else ())]
        types = declared | {roles[role]: "number" for role in numeric if role in roles}
        values, offsets = _from_grid(replace(grid, names=names), roles, unread, types, read, notes)

    for key in targets:
        if key != "target event":  # every row may have the event
            name = roles[key]
            values[name] = _checked_target(values[name], declared.get(name), notes)
    y = (
        pd.DataFrame({roles[key]: values[roles[key]] for key in targets})
        if len(targets) > 1
        else values[roles["target"]]
    )
    family = family or _family_of(y, notes)

    role_by_name = {name: role_of(key) for key, name in roles.items()}
    columns = {
        name: _with_role(
            values[name].rename(name), role_by_name.get(name), declared.get(name), notes
        )
        for name in names
        if name not in dropped
    }
    features = {name: column for name, column in columns.items() if column.role == "feature"}
    if not features:
        raise InputError(
            f"No column is left to predict {roles[next(iter(targets))]!r} from. A role column is "
            "never a feature: to use the time as one, add a copy of it. Check `drop` or, if the "
            f"file has more columns, use {show_read_option('separator', 'space')}."
        )
    by_role = {role: values[name] for role, name in roles.items()}
    if offsets is not None:
        by_role["time"] = with_offsets(by_role["time"], offsets)
    return Table(
        X=pd.DataFrame({name: values[name] for name in features}),
        y=y,
        groups=by_role.get("groups"),
        time=by_role.get("time"),
        sample_weight=by_role.get("sample_weight"),
        family=family,
        columns=tuple(features.values()),
        summary=tuple(
            ColumnSummary(name, "dropped")
            if name in dropped
            else _summary(columns[name], values[name])
            for name in names
        ),
        notes=tuple(notes),
        named_columns={name: values[column] for name, column in wanted.items()},
        metadata={name: by_role[f"metadata {name}"] for name in metadata or ()},
    )


def _target_columns(target: str | Sequence[str] | Mapping[str, str]) -> dict[str, str]:
    """Return each target column under its key among the roles."""
    if isinstance(target, str):
        return {"target": target}
    if isinstance(target, Mapping):
        return {f"target {part}": target[part] for part in ("event", "duration")}
    return {f"target {position}": name for position, name in enumerate(target)}


def _family_of(y: Any, notes: list[str]) -> Family:
    if y.ndim == 1:
        return infer_family(y, notes)
    is_labels = (y.nunique() == 2).all() or any(dtype.kind not in "iuf" for dtype in y.dtypes)
    return "classification" if is_labels else "regression"


def _from_frame(
    frame: pd.DataFrame, roles: dict[str, str], read: ReadOptions, notes: list[str]
) -> dict[str, pd.Series]:
    for name, values in frame.items():
        if values.dtype.kind == "f" and (infinite := values.isin([np.inf, -np.inf])).any():
            raise InputError(
                f"Column {name!r} is infinite in {infinite.sum():,} row(s), first in row "
                f"{infinite.argmax() + 1:,}, and models cannot use infinities. Correct them, or "
                "replace them with NaN."
            )
    missing = {name: frame[name].isna().to_numpy() for name in roles.values()}
    keep = _complete_rows(missing, np.arange(1, len(frame) + 1), read, notes)
    return {name: frame[name][keep].reset_index(drop=True) for name in frame}


def _from_grid(
    grid: Grid,
    roles: dict[str, str],
    dropped: set[str],
    types: Mapping[str, Any],
    read: ReadOptions,
    notes: list[str],
) -> tuple[dict[str, pd.Series], np.ndarray | None]:
    """Convert the role columns, drop the rows that lack one, and then convert the features.

    The second value is how far the time column's clocks were ahead of UTC, if that varies.
    """
    raw = dict(zip(grid.names, grid.columns, strict=True))
    raw_time = raw.get(roles.get("time", ""))
    raw = {name: column for name, column in raw.items() if name not in dropped}
    heads = (clean_column(name, column[:1_000], grid.rows, read) for name, column in raw.items())
    decimal = shown_decimal(heads) if grid.one_notation else None
    context = FileContext(read, decimal, grid.decimal_point, notes)

    role_cells = {
        name: _convert_role(
            clean_column(name, raw.pop(name), grid.rows, read), roles, types, context
        )
        for name in dict.fromkeys(roles.values())
    }
    missing = {name: np.array(cells.values.is_null()) for name, cells in role_cells.items()}
    keep = _complete_rows(missing, grid.rows, read, notes)
    rows = grid.rows[keep]
    values = {
        name: to_series(replace(cells, values=cells.values.filter(keep)))
        for name, cells in role_cells.items()
    }

    def convert_feature(name: str) -> tuple[pd.Series, list[str]]:
        column = raw[name] if len(rows) == len(keep) else raw[name].filter(keep)
        column_context = replace(context, notes=[])
        cells = convert_column(
            clean_column(name, column, rows, read), types.get(name), column_context
        )
        return to_series(cells), column_context.notes

    # Arrow works outside the interpreter's lock. The outer block restores the warning filters,
    # which threads could otherwise leave behind.
    n_threads = min(pa.cpu_count(), _MAX_THREADS, 1 + len(rows) // _ROWS_PER_THREAD)
    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(n_threads) as threads:
        for name, (series, column_notes) in zip(
            raw, threads.map(convert_feature, raw), strict=True
        ):
            values[name] = series
            notes += column_notes
    if raw_time is None or values[roles["time"]].dtype.kind != "M":
        return values, None
    return values, utc_offsets(raw_time.filter(keep).to_pandas())


def _convert_role(
    cells: Cells, roles: dict[str, str], types: Mapping[str, Any], context: FileContext
) -> Cells:
    is_time = cells.name == roles.get("time")
    if cells.name == roles.get("groups") and not is_time and cells.name not in types:
        return convert_group_ids(cells, context)
    converted = convert_column(cells, types.get(cells.name), context)
    return convert_column(cells, "date", context) if is_time and converted.is_text else converted


def _complete_rows(
    missing: dict[str, np.ndarray], rows: np.ndarray, read: ReadOptions, notes: list[str]
) -> np.ndarray:
    """Return a mask of the rows that have a value in every role column."""
    keep = np.ones(len(rows), dtype=bool)
    for name, is_missing in missing.items():
        lost = is_missing & keep
        if not lost.any():
            continue
        keep &= ~is_missing
        problem = (
            f"{name!r} is missing in {lost.sum():,} of {len(rows):,} rows, first in row "
            f"{rows[lost.argmax()]:,}"
        )
        if not keep.any():
            raise InputError(f"{problem}, which leaves no row. Check that it is the right column.")
        if not read.drop_incomplete:
            raise InputError(
                f"{problem}. Fill them in, or leave those rows out with "
                f"{show_read_option('drop_incomplete', True)}. If a spelling such as NA is a real "
                f"value, use {show_read_option('not_missing', 'NA')}."
            )
        notes.append(f"{problem}. Those rows were dropped.")
    return keep


def _checked_target(y: pd.Series, declared: ColumnType | None, notes: list[str]) -> pd.Series:
    if y.dtype.kind == "M":
        raise InputError(
            f"The target {y.name!r} holds dates. Turn it into a number, such as days since a start."
        )
    if y.dtype.kind == "O" and declared != "text" and pd.api.types.is_string_dtype(y):
        y = merge_labels(y, notes)
    if y.nunique() < 2:
        raise InputError(
            f"The target {y.name!r} is {y.tolist()[0]!r} in every row. Give rows with at least two "
            "values."
        )
    return y


def _with_role(
    values: pd.Series, role: Role | None, declared: ColumnType | None, notes: list[str]
) -> Column:
    """Describe a column. Without a role it is a feature, unless empty or a row number."""
    name = str(values.name)
    column = describe_column(values, declared, role or "feature")
    is_empty = not values.count()
    if role or (declared and not is_empty):
        return column
    reason = why_ignored(name, values)
    if not reason:
        if column.kind == "category":
            note_spellings(values, notes)
        return column

    note = f"Column {name!r} is not a feature: {reason}."
    if not is_empty:
        kind = "number" if column.kind == "number" else "category"
        notes.append(f"{note} To use it, give {show_read_option('types', {name: kind})}.")
    elif not name.startswith("Unnamed: "):
        notes.append(note)
    return replace(column, role="ignored")


def _summary(column: Column, values: pd.Series) -> ColumnSummary:
    n_present = int(values.count())
    n_distinct = (values.astype("str") if values.dtype == object else values).nunique()
    kind = column.kind if n_present else "empty"
    return ColumnSummary(str(column.name), column.role, kind, len(values) - n_present, n_distinct)
