"""Checking an argument that has one value for each row of `X`."""

from typing import Any

import numpy as np
import pandas as pd

from cvtrack.common.errors import show_argument
from cvtrack.data.containers import length_of, own_form
from cvtrack.exceptions import InputError

_MAX_BINS = 10
_Pandas = pd.DataFrame | pd.Series


def row_values(option: str, given: Any, X: Any) -> pd.Series:
    """Return one value for each row of `X`, in its own type. Some may be missing."""
    values = own_form(given)
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    check_order(option, given, X)
    if isinstance(values, pd.Categorical):
        values = pd.Series(values)
    if not isinstance(values, pd.Series):
        values = _from_array(option, values)
    if len(values) != (n_rows := length_of(X)):
        raise InputError(
            f"`{option}` has {len(values):,} values, but `X` has {n_rows:,} rows. "
            "Give one for each row."
        )
    return values.reset_index(drop=True)


def stratify_codes(given: Any, X: Any) -> np.ndarray:
    """Return a code for each row's level. A quantity is cut at its deciles."""
    values = row_values("stratify", given, X).infer_objects()
    if values.dtype.kind in "iufM" and values.nunique() > max(_MAX_BINS, len(values) / 20):
        values = pd.qcut(values, _MAX_BINS, labels=False, duplicates="drop")
    return pd.factorize(values, sort=values.dtype.kind != "O", use_na_sentinel=False)[0]


def _from_array(role: str, values: Any) -> pd.Series:
    array = np.asarray(values, dtype=object if isinstance(values, list) else None)
    if array.ndim and array.shape[1:] in ((), (1,)):
        return pd.Series(array.ravel())
    problem = f"has the shape {array.shape}" if array.ndim else f"is {show_argument(values)}"
    raise InputError(
        f"`{role}` {problem}. Give one value for each row, such as a column of your table."
    )


def check_order(role: str, values: Any, X: Any) -> None:
    """Refuse values that have the index labels of `X` in another order. Rows pair by position."""
    if not isinstance(values, _Pandas) or not isinstance(X, _Pandas) or len(values) != len(X):
        return
    if X.index.equals(values.index) or not X.index.isin(values.index).all():
        return
    if values.index.is_unique:
        remedy = f"Reorder it with `{role}.loc[X.index]`"
    else:
        remedy = "The labels repeat, so they cannot pair the rows. Take both from one table"
    raise InputError(
        f"`{role}` has the index labels of `X` in another order, so its rows may not line up. "
        f"{remedy}, or pass `{role}.to_numpy()` if the positions are right."
    )
