"""The rows of an evaluation, checked against each other and brought into one form."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cvtrack.common.errors import show_argument
from cvtrack.common.types import Features, RowValues
from cvtrack.data.columns import Column, describe_features
from cvtrack.data.tasks.registry import make_task
from cvtrack.data.tasks.task import Family, Task
from cvtrack.exceptions import InputError

ROLES = ("groups", "time", "sample_weight")
"""The arguments, beside `X` and `y`, that have one value for each row."""

_Pandas = pd.DataFrame | pd.Series


@dataclass(frozen=True, eq=False)
class Dataset:
    X: Any
    """A DataFrame, Series, array, CSR matrix or list."""
    y: pd.Series
    """The user's own labels or values, which is what estimators are given."""
    task: Task
    groups: np.ndarray | None = None
    """Codes in the sort order of the user's identifiers. Only these are ever stored."""
    time: np.ndarray | None = None
    """Numbers, or datetime64 in UTC."""
    weight: np.ndarray | None = None
    role_names: dict[str, str] = field(default_factory=dict)
    """The columns that the `ROLES` came from, where they had names."""
    index: pd.Index | None = None
    """The index that goes with `y`, if it came as a pandas column."""
    group_labels: np.ndarray | None = None
    """The user's identifier for each group code."""
    columns: tuple[Column, ...] = ()
    """What each feature holds, if `X` is a DataFrame."""

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def codes(self) -> np.ndarray:
        """`y` as metrics take it."""
        return self.task.encode(self.y)

    @property
    def roles(self) -> dict[str, np.ndarray | None]:
        """The groups, times and weights, under the names in `ROLES`."""
        return {"groups": self.groups, "time": self.time, "sample_weight": self.weight}

    @property
    def has_dependent_rows(self) -> bool:
        """Whether there are groups or times, which every split must respect."""
        return self.groups is not None or self.time is not None

    def labels(self, rows: np.ndarray) -> Any:
        """Return some rows of `y`, as an array or a Series, whichever the user gave."""
        y = self.y.take(rows)
        return y.to_numpy(copy=True) if self.index is None else y.set_axis(self.index[rows])

    def take(self, rows: np.ndarray) -> "Dataset":
        """Return the data set of those rows alone, with the same classes and group codes."""
        names = ("X", "y", "groups", "time", "weight", "index")
        return replace(self, **{name: take(getattr(self, name), rows) for name in names})


def take(values: Any, rows: np.ndarray) -> Any:
    """Return a copy of some rows, by position. None stays None."""
    if values is None:
        return None
    if isinstance(values, _Pandas):
        return values.take(rows)
    if isinstance(values, list):
        return [values[row] for row in rows]
    return values[rows]


def make_dataset(
    X: Features,
    y: RowValues,
    family: Family,
    *,
    groups: RowValues | None = None,
    time: RowValues | None = None,
    sample_weight: RowValues | None = None,
    positive: object = None,
    columns: tuple[Column, ...] = (),
) -> Dataset:
    """Check the user's inputs, and return them as a data set.

    `columns` describes the features, if the table's reader has done that already.
    """
    features = _as_features(X)
    labels = _as_series("y", y, features)
    group_codes = group_labels = times = weight = index = None
    if groups is not None:
        group_codes, distinct = pd.factorize(_as_series("groups", groups, features), sort=True)
        group_labels = np.asarray(distinct)
    task = make_task(labels, family, positive)
    if time is not None:
        times = _as_times(_as_series("time", time, features))
    if sample_weight is not None:
        weight = _as_weights(_as_series("sample_weight", sample_weight, features))
    if isinstance(y, _Pandas):
        index = features.index if isinstance(features, _Pandas) else y.index
    if isinstance(features, pd.DataFrame) and not columns:
        columns = describe_features(features)

    names = [getattr(values, "name", None) for values in (groups, time, sample_weight)]
    return Dataset(
        features,
        labels,
        task,
        groups=group_codes,
        time=times,
        weight=weight,
        role_names={
            role: str(name) for role, name in zip(ROLES, names, strict=True) if name is not None
        },
        index=index,
        group_labels=group_labels,
        columns=columns,
    )


def _as_features(X: Any) -> Any:
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, list | tuple):
        return list(X)
    if isinstance(X, _Pandas) or (isinstance(X, np.ndarray) and X.ndim):
        return X
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    raise InputError(
        f"`X` is a {type(X).__name__}. Give a DataFrame, an array, a sparse matrix or a list of "
        "texts."
    )


def _as_series(role: str, values: Any, X: Any) -> pd.Series:
    """Return one complete value for each row of `X`, in the plain type of those values."""
    n_rows = len(X) if isinstance(X, list) else X.shape[0]
    if not n_rows:
        raise InputError("`X` has no rows. Check how the data was loaded and filtered.")
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series):
        values = _from_array(role, values)
    elif isinstance(X, _Pandas) and _is_reordered(X.index, values.index):
        raise InputError(
            f"`{role}` has the index labels of `X` in another order, so its rows may not line up. "
            f"Reorder it with `{role}.loc[X.index]`, or pass `{role}.to_numpy()` if the positions "
            "are right."
        )
    if len(values) != n_rows:
        raise InputError(
            f"`{role}` has {len(values):,} values, but `X` has {n_rows:,} rows. "
            "Give one for each row."
        )

    missing = values.isna().to_numpy()
    if not missing.any():
        values = pd.Series(values.to_numpy(), name=values.name).infer_objects()
        if values.dtype.kind == "f":
            missing = np.isinf(values.to_numpy())
    if missing.any():
        raise InputError(
            f"`{role}` is missing or infinite in {missing.sum():,} of {n_rows:,} rows, first at "
            f"position {missing.argmax()}. Fill those rows in, or remove them."
        )
    return values


def _from_array(role: str, values: Any) -> pd.Series:
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim and array.shape[1:] in ((), (1,)):
        return pd.Series(array.ravel())
    problem = f"has the shape {array.shape}" if array.ndim else f"is {show_argument(values)}"
    raise InputError(
        f"`{role}` {problem}. Give one value for each row, such as a column of your table."
    )


def _is_reordered(first: pd.Index, second: pd.Index) -> bool:
    return len(first) == len(second) and not first.equals(second) and bool(first.isin(second).all())


def _as_times(values: pd.Series) -> np.ndarray:
    if values.dtype.kind in "iuf":
        return values.to_numpy(dtype=float if values.dtype.kind == "f" else np.int64)
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.to_timestamp()
    times = pd.to_datetime(values, format="ISO8601", utc=True, errors="coerce")
    if times.isna().any():
        raise InputError(
            f"`time` holds {values[times.isna()].iloc[0]!r}, which is not a number or an ISO date "
            "(2025-04-03). Convert it first, with `pandas.to_datetime(..., format=...)`."
        )
    return times.dt.tz_localize(None).to_numpy()


def _as_weights(values: pd.Series) -> np.ndarray:
    if values.dtype.kind not in "biuf" or (values < 0).any() or not values.any():
        raise InputError(
            "`sample_weight` must hold numbers that are not negative, and not all zero."
        )
    return values.to_numpy(dtype=float)
