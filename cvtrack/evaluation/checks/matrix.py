"""Features of any type as one matrix of floats, in which equal cells stay equal and numbers keep their order."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cvtrack.common.labels import listed
from cvtrack.data.dataset import take

MISSING = np.inf
"""Unlike NaN it equals itself, and it sorts last."""
_SPARSE_CELLS = 300_000
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")


@dataclass(frozen=True, eq=False)
class Columns:
    names: list[str]
    kinds: np.ndarray
    """`number`, `date` or `category`."""
    values: np.ndarray
    """A row for each column."""

    def quoted(self, positions: Iterable[int]) -> str:
        names = [repr(self.names[at][:60]) for at in positions]
        if len(names) > 4:
            names[3:] = [f"{len(names) - 3:,} more"]
        return listed(names)


def as_table(X: Any) -> Any:
    """A DataFrame or a sparse matrix, sharing memory with `X` where it can."""
    if sparse.issparse(X) or isinstance(X, pd.DataFrame):
        return X
    if isinstance(X, list):
        even = (isinstance(X[0], list | tuple) or getattr(X[0], "ndim", 0) == 1) and len(
            set(map(len, X))
        ) == 1
        records = even or isinstance(X[0], dict)
        X = pd.DataFrame(X) if records else pd.Series(np.fromiter(X, object, len(X)))
    elif isinstance(X, np.ndarray):
        X = pd.DataFrame(X if X.dtype.names else X.reshape(len(X), -1), copy=False)
    return pd.DataFrame(X).infer_objects()


def encode(table: Any, rows: np.ndarray) -> Columns:
    """Categories are numbered as they appear in `rows`. A sparse matrix gives only its fullest columns."""
    part = take(table, rows)
    if sparse.issparse(part):
        fullest = np.argsort(-np.bincount(part.indices, minlength=part.shape[1]), kind="stable")
        kept = np.sort(fullest[: max(50, _SPARSE_CELLS // len(rows))])
        part = pd.DataFrame(part[:, kept].toarray(), columns=kept)
    plain = np.array([dtype.kind in "biuf" for dtype in part.dtypes], dtype=bool)
    kinds = np.full(len(plain), "number", dtype=object)
    values = np.empty(part.shape[::-1])
    values[plain] = part.iloc[:, plain].to_numpy(dtype=float, na_value=np.nan).T
    for at in np.flatnonzero(~plain):
        kinds[at], values[at] = _other(part.iloc[:, at])
    values[np.isnan(values)] = MISSING
    return Columns(
        [name if isinstance(name, str) else f"column {name}" for name in part.columns],
        kinds,
        values,
    )


def _other(column: pd.Series) -> tuple[str, np.ndarray]:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind in "mM":
        moments = column.to_numpy(dtype=f"{column.dtype.kind}8[us]", na_value=None)
        ticks = np.where(column.isna(), np.nan, moments.astype(np.int64))
        return "date" if column.dtype.kind == "M" else "number", ticks
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:  # cells that cannot be compared, such as lists, count as all different
        return "category", np.arange(len(column))
    # ISO dates, as `read_csv` leaves them, sort as text.
    if len(distinct) and all(
        isinstance(it, str | date) and _ISO_DATE.fullmatch(str(it)) for it in distinct[:20]
    ):
        return "date", np.where(codes < 0, np.nan, distinct.astype(str).argsort().argsort()[codes])
    return "category", np.where(codes < 0, np.nan, codes)
