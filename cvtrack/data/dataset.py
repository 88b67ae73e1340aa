"""The rows of an evaluation, with each column's role declared once."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cvtrack.data.tasks.task import Target, Task, describe_target
from cvtrack.exceptions import InputError, show_argument

_PANDAS = pd.DataFrame | pd.Series


@dataclass(frozen=True, eq=False)
class Dataset:
    X: Any
    """A DataFrame, Series, array, CSR matrix or list."""
    y: pd.Series
    """The user's own labels or values, which is what estimators are given."""
    target: Target
    groups: np.ndarray | None = None
    """Codes that keep the sort order of the user's identifiers, and stand for them in all that is stored."""
    time: np.ndarray | None = None
    """datetime64 (UTC, if the input had a zone) or numbers."""
    weight: np.ndarray | None = None
    names: dict[str, str] = field(default_factory=dict)
    """The columns that `groups`, `time` and `sample_weight` came from, where they had names."""
    index: pd.Index | None = None
    """The index that goes with `y`, if it came as a pandas column."""
    group_labels: np.ndarray | None = None
    """By code, for a splitter of the user's own."""

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def codes(self) -> np.ndarray:
        """`y` as metrics take it: class codes, or floats."""
        return self.target.encode(self.y)

    def labels(self, rows: np.ndarray) -> Any:
        """`y` in the form that the user gave it: their own code may index it by position, or align it with `X`."""
        y = self.y.take(rows)
        return y.to_numpy(copy=True) if self.index is None else y.set_axis(self.index[rows])

    def take(self, rows: np.ndarray) -> "Dataset":
        """The data set of those rows alone, with the same classes and group codes."""
        parts = {
            role: getattr(self, role) for role in ("X", "y", "groups", "time", "weight", "index")
        }
        return replace(self, **{role: take(part, rows) for role, part in parts.items()})


def take(values: Any, rows: np.ndarray) -> Any:
    """A copy of some rows, by position."""
    if values is None:
        return None
    if isinstance(values, _PANDAS):
        return values.take(rows)
    return [values[row] for row in rows] if isinstance(values, list) else values[rows]


def make_dataset(
    X: Any,
    y: Any,
    task: Task,
    *,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    positive: Any = None,
) -> Dataset:
    """Check the user's inputs against each other, and bring them into one form."""
    X = _features(X)
    labels = _column("y", y, X)
    roles = {"groups": groups, "time": time, "sample_weight": sample_weight}
    codes, group_labels = (
        (None, None) if groups is None else pd.factorize(_column("groups", groups, X), sort=True)
    )
    return Dataset(
        X,
        labels,
        describe_target(labels, task, positive),
        groups=codes,
        group_labels=None if group_labels is None else np.asarray(group_labels),
        time=None if time is None else _time(_column("time", time, X)),
        weight=None
        if sample_weight is None
        else _weight(_column("sample_weight", sample_weight, X)),
        names={
            role: str(it.name)
            for role, it in roles.items()
            if getattr(it, "name", None) is not None
        },
        index=(X if isinstance(X, _PANDAS) else y).index if isinstance(y, _PANDAS) else None,
    )


def _features(X: Any) -> Any:
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, list | tuple):
        return list(X)
    if isinstance(X, _PANDAS) or (isinstance(X, np.ndarray) and X.ndim):
        return X
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    raise InputError(
        f"`X` is a {type(X).__name__}. Give a DataFrame, an array, a sparse matrix or a list of texts."
    )


def _column(role: str, values: Any, X: Any) -> pd.Series:
    n_rows = len(X) if isinstance(X, list) else X.shape[0]
    if not n_rows:
        raise InputError("`X` has no rows. Check how the data was loaded and filtered.")
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series):
        array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        if array.shape[1:] not in ((), (1,)) or not array.ndim:
            given = f"has the shape {array.shape}" if array.ndim else f"is {show_argument(values)}"
            raise InputError(
                f"`{role}` {given}. Give one value for each row, such as a column of your table."
            )
        values = pd.Series(array.ravel())
    elif isinstance(X, _PANDAS) and _reordered(X.index, values.index):
        raise InputError(
            f"`{role}` has the index labels of `X` in another order, so its rows may not line up. Reorder it with "
            f"`{role}.loc[X.index]`, or pass `{role}.to_numpy()` if the positions are right."
        )
    if len(values) != n_rows:
        raise InputError(
            f"`{role}` has {len(values):,} values, but `X` has {n_rows:,} rows. Give one for each row."
        )
    missing = values.isna().to_numpy()
    if not missing.any():
        # Categorical, nullable and object columns become the plain type of their values.
        values = pd.Series(values.to_numpy(), name=values.name).infer_objects()
        missing = np.isinf(values.to_numpy()) if values.dtype.kind == "f" else missing
    if missing.any():
        raise InputError(
            f"`{role}` is missing or infinite in {missing.sum():,} of {n_rows:,} rows, first at position "
            f"{missing.argmax()}. Fill those rows in, or remove them."
        )
    return values


def _reordered(first: pd.Index, second: pd.Index) -> bool:
    return len(first) == len(second) and not first.equals(second) and bool(first.isin(second).all())


def _time(values: pd.Series) -> np.ndarray:
    if values.dtype.kind in "iuf":
        return values.to_numpy(dtype=float if values.dtype.kind == "f" else np.int64)
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.to_timestamp()
    times = pd.to_datetime(values, format="ISO8601", utc=True, errors="coerce")
    if times.isna().any():
        raise InputError(
            f"`time` holds {values[times.isna()].iloc[0]!r}, which is not a number or an ISO date (2025-04-03). "
            "Convert it first, with `pandas.to_datetime(..., format=...)`."
        )
    return times.dt.tz_localize(None).to_numpy()


def _weight(values: pd.Series) -> np.ndarray:
    if values.dtype.kind not in "biuf" or (values < 0).any() or not values.any():
        raise InputError(
            "`sample_weight` must hold numbers that are not negative, and not all zero."
        )
    return values.to_numpy(dtype=float)
