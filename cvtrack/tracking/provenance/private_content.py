"""Whether an object may be uploaded. Closures, globals and parameters can all carry data or a password."""

import os
from collections.abc import Collection
from itertools import pairwise
from types import CodeType, FunctionType
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.common.user_code import is_user_module
from cvtrack.data.dataset import Dataset
from cvtrack.tracking.provenance.objects import COLLECTIONS, is_bulk, is_unfitted, walk
from cvtrack.tracking.provenance.secrets import environment_secrets, secrets_in_code, secrets_of

MAX_LABELS = 20
MAX_VALUES = 1_000
MAX_CHARACTERS = 500
MAX_DOCSTRING = 5_000
_TELLING = 5
"""The characters that a row needs, beyond single digits, for a match not to be chance."""
SECRET = "it seems to hold a password or token"


def data_within(value: Any, data: Dataset, pickled: bool = False) -> str | None:
    """Why `value` may hold rows or identifiers. It errs on the side of saying so."""
    harmless = {*data.target.classes, *(data.X.columns if isinstance(data.X, pd.DataFrame) else ())}
    n_groups = None if data.groups is None else int(data.groups.max()) + 1
    for name, part, owner in walk(value, pickled):
        if part is data.X and isinstance(owner, FunctionType):  # which a pickle leaves out
            continue
        if is_bulk(part) or _is_data(part, owner, data, harmless, n_groups):
            called = f" `{name}`" if isinstance(name, str) and name.isidentifier() else ""
            return f"it holds the {type(part).__name__}{called}, which may be data"
    return None


def _is_data(
    part: Any, owner: Any, data: Dataset, harmless: set[Any], n_groups: int | None
) -> bool:
    if isinstance(part, bytes | bytearray):  # which is how other libraries' tables pickle
        return len(part) > MAX_LABELS
    if isinstance(part, str):
        longest = MAX_DOCSTRING if isinstance(owner, CodeType) else MAX_CHARACTERS
        return len(part) > longest or _is_text_row(part, data.X)
    if not isinstance(part, COLLECTIONS) or isinstance(owner, np.random.RandomState):
        return False
    if isinstance(part, np.ndarray) and part.size > MAX_VALUES + len(harmless):
        return True
    items = np.atleast_1d(part).tolist() if isinstance(part, np.ndarray) else list(part)
    keys: list[Any] = [it for it in items if np.isscalar(it) and it not in harmless]
    rows = [it for it in items if isinstance(it, list | np.ndarray)]
    candidates = [list(part.values()) if isinstance(part, dict) else items, *rows]
    if len(keys) > MAX_VALUES or any(_holds_row(it, data.X) for it in candidates):
        return True
    if _is_setting(owner):  # Categories and grids can be long. A column does not rise all the way.
        return len(keys) == len(data) and any(
            type(a) is not type(b) or a >= b for a, b in pairwise(keys)
        )
    labels = [it for it in keys if not isinstance(it, float)]
    if len(keys) >= len(data) or max(len(labels), sum(map(len, rows))) > MAX_LABELS:
        return True
    is_state = isinstance(part, dict) and part.keys() == getattr(owner, "__dict__", {}).keys()
    return len(labels) == len(items) == n_groups and not is_state and not isinstance(part, tuple)


def _is_setting(owner: Any) -> bool:
    """Whether it is part of a space, or of a library's estimator. The trials and the final model show those anyway."""
    module = type(owner).__module__
    return owner is None or (is_unfitted(owner) and not is_user_module(module))


def _holds_row(items: Any, X: Any) -> bool:
    values = [it for it in items if np.isscalar(it)]
    if (
        not isinstance(X, pd.DataFrame | np.ndarray)
        or X.ndim != 2
        or not X.shape[1] <= len(values) <= MAX_VALUES
    ):
        return False
    frame = pd.DataFrame(X, copy=False)
    for at in range(X.shape[1]):
        if (frame := frame[frame.iloc[:, at].isin(values).to_numpy()]).empty:
            return False
    # A few round numbers, such as a grid or column positions, match some row by chance.
    rows = (set(map(str, row)) for row in frame.head(MAX_LABELS).itertuples(index=False))
    return any(
        sum(len(text.strip("-0.")) for text in row if len(text.strip("-0.")) > 1) > _TELLING
        for row in rows
    )


def _is_text_row(text: str, X: Any) -> bool:
    return (
        (isinstance(X, list) or X.ndim == 1)
        and " " in text
        and any(isinstance(it, str) and it == text for it in X)
    )


def secrets_within(value: Any, by_value: bool = False, columns: Collection[Any] = ()) -> set[str]:
    """Return the passwords and tokens that a pickle of `value` would hold.

    With `by_value`, the pickle copies the user's code. A key that is one of `columns` names a column, not a secret.
    """
    found: set[str] = set()
    for name, part, owner in walk(value, pickled=True, by_value=by_value):
        if part is os.environ:
            found |= environment_secrets() or {"os.environ"}
        elif isinstance(part, CodeType):
            found |= secrets_in_code(part)
        else:
            is_column = isinstance(name, str) and name in columns and not hasattr(owner, name)
            found |= secrets_of(None if is_column else name, part)
    return found
