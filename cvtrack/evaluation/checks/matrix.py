"""Features of any type as one matrix of floats, in which equal cells stay equal."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cvtrack.common.text import join_words
from cvtrack.data.columns import describe_column
from cvtrack.data.containers import take

MISSING = np.inf
"""Unlike NaN, it equals itself, and it sorts last."""

_SPARSE_CELLS = 300_000
_MAX_QUOTED = 4
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")


@dataclass(frozen=True, eq=False)
class NumericColumns:
    names: list[str]
    kinds: np.ndarray
    """What each column's floats stand for: `number`, `date` or `category`."""
    values: np.ndarray
    """A row for each column."""

    def quoted(self, positions: Iterable[int]) -> str:
        """Return some columns' names, for a sentence."""
        names = [repr(self.names[position][:60]) for position in positions]
        if len(names) > _MAX_QUOTED:
            names[_MAX_QUOTED - 1 :] = [f"{len(names) - _MAX_QUOTED + 1:,} more"]
        return join_words(names)


def as_table(X: Any) -> Any:
    """Return `X` as a DataFrame or a sparse matrix, sharing memory with it where possible."""
    if sparse.issparse(X) or isinstance(X, pd.DataFrame):
        return X
    if isinstance(X, list):
        X = pd.DataFrame(X) if _holds_records(X) else pd.Series(np.fromiter(X, object, len(X)))
    elif isinstance(X, np.ndarray):
        X = pd.DataFrame(X if X.dtype.names else X.reshape(len(X), -1), copy=False)
    return pd.DataFrame(X).infer_objects()


def to_numeric_columns(table: Any, rows: np.ndarray) -> NumericColumns:
    """Convert some rows of a table. Of a sparse matrix, only the fullest columns are kept."""
    part = take(table, rows)
    if sparse.issparse(part):
        fullest = np.argsort(-np.bincount(part.indices, minlength=part.shape[1]), kind="stable")
        kept = np.sort(fullest[: max(50, _SPARSE_CELLS // len(rows))])
        part = pd.DataFrame(part[:, kept].toarray(), columns=kept)

    # Plain numbers are converted all at once, since there can be very many such columns.
    is_numeric = np.array([dtype.kind in "biuf" for dtype in part.dtypes], dtype=bool)
    kinds = np.full(len(is_numeric), "number", dtype=object)
    values = np.empty(part.shape[::-1])
    values[is_numeric] = part.iloc[:, is_numeric].to_numpy(dtype=float, na_value=np.nan).T
    for position in np.flatnonzero(~is_numeric):
        kinds[position], values[position] = _to_floats(part.iloc[:, position])
    values[np.isnan(values)] = MISSING
    names = [name if isinstance(name, str) else f"column {name}" for name in part.columns]
    return NumericColumns(names, kinds, values)


def _holds_records(X: list[Any]) -> bool:
    is_sequence = isinstance(X[0], list | tuple) or getattr(X[0], "ndim", 0) == 1
    return isinstance(X[0], dict) or (is_sequence and len(set(map(len, X))) == 1)


def _to_floats(column: pd.Series) -> tuple[str, np.ndarray]:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    match describe_column(column, declared="category").kind:
        case "number" | "boolean":
            return "number", column.to_numpy(dtype=float, na_value=np.nan)
        case "duration":
            return "number", _microseconds(pd.to_timedelta(column))
        case "date":
            return "date", _microseconds(
                pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
            )
    return _category_codes(column)


def _microseconds(durations: pd.Series) -> np.ndarray:
    return (durations / pd.Timedelta(microseconds=1)).to_numpy(dtype=float, na_value=np.nan)


def _category_codes(column: pd.Series) -> tuple[str, np.ndarray]:
    try:
        codes, levels = pd.factorize(column)
    except TypeError:  # cells that cannot be compared, such as lists, count as all different
        return "category", np.arange(len(column))
    # `read_csv` leaves dates as text. A model takes them for categories, but they still order rows.
    if len(levels) and all(_ISO_DATE.fullmatch(str(level)) for level in levels[:20]):
        ranks = levels.astype(str).argsort().argsort()
        return "date", np.where(codes < 0, np.nan, ranks[codes])
    return "category", np.where(codes < 0, np.nan, codes)
