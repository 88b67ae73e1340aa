"""Whether an object may be uploaded. Closures, globals and params can all hold data or secrets."""

import os
from collections.abc import Collection
from itertools import pairwise
from types import CodeType, FunctionType
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.common.user_code import is_user_module
from cvtrack.data.dataset import Dataset
from cvtrack.tracking.provenance.objects import COLLECTIONS, is_table, is_unfitted, walk
from cvtrack.tracking.provenance.secrets import environment_secrets, secrets_in_code, secrets_of

HOLDS_SECRET = "it seems to hold a password or token"

MAX_LABELS = 20
MAX_VALUES = 1_000
MAX_CHARACTERS = 500
MAX_DOCSTRING = 5_000
_MIN_TELLING_CHARACTERS = 6
"""What a row needs, beyond single digits, for a match with it not to be chance."""


def secrets_within(value: Any, by_value: bool = False, columns: Collection[Any] = ()) -> set[str]:
    """Return the passwords and tokens that a pickle of `value` would hold.

    With `by_value`, the pickle copies the user's code. A key among `columns` names no secret.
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


def data_within(value: Any, data: Dataset, pickled: bool = False) -> str | None:
    """Return why `value` may hold rows or identifiers. It errs on the side of saying so."""
    public_names = {
        *data.task.classes,
        *(data.X.columns if isinstance(data.X, pd.DataFrame) else ()),
    }
    n_groups = None if data.groups is None else int(data.groups.max()) + 1
    for name, part, owner in walk(value, pickled):
        if part is data.given_X and isinstance(owner, FunctionType):  # which a pickle leaves out
            continue
        if isinstance(part, bytes | bytearray):  # which is how other libraries' tables pickle
            may_be_data = len(part) > MAX_LABELS
        elif isinstance(part, str):
            max_length = MAX_DOCSTRING if isinstance(owner, CodeType) else MAX_CHARACTERS
            may_be_data = len(part) > max_length or _is_text_row(part, data.X)
        elif isinstance(part, COLLECTIONS) and not isinstance(owner, np.random.RandomState):
            may_be_data = _collection_may_be_data(part, owner, data, public_names, n_groups)
        else:
            may_be_data = is_table(part)
        if may_be_data:
            called = f" `{name}`" if isinstance(name, str) and name.isidentifier() else ""
            return f"it holds the {type(part).__name__}{called}, which may be data"
    return None


def _collection_may_be_data(
    part: Any, owner: Any, data: Dataset, public_names: set[Any], n_groups: int | None
) -> bool:
    if isinstance(part, np.ndarray) and part.size > MAX_VALUES + len(public_names):
        return True
    items = np.atleast_1d(part).tolist() if isinstance(part, np.ndarray) else list(part)
    scalars: list[Any] = [item for item in items if np.isscalar(item) and item not in public_names]
    nested = [item for item in items if isinstance(item, list | np.ndarray)]
    values = list(part.values()) if isinstance(part, dict) else items
    if len(scalars) > MAX_VALUES or any(
        _holds_row(candidate, data.X) for candidate in (values, *nested)
    ):
        return True
    if _is_setting(owner):
        # Categories and grids can be as long as a column, but they rise all the way.
        return len(scalars) == len(data) and not _is_rising(scalars)
    labels = [scalar for scalar in scalars if not isinstance(scalar, float)]
    if len(scalars) >= len(data) or max(len(labels), sum(map(len, nested))) > MAX_LABELS:
        return True
    is_attributes = isinstance(part, dict) and part.keys() == getattr(owner, "__dict__", {}).keys()
    has_one_label_per_group = len(labels) == len(items) == n_groups
    return has_one_label_per_group and not is_attributes and not isinstance(part, tuple)


def _is_setting(owner: Any) -> bool:
    """Return whether a value is in a space, or in a library's estimator. Trials show those."""
    return owner is None or (is_unfitted(owner) and not is_user_module(type(owner).__module__))


def _is_rising(values: list[Any]) -> bool:
    return not any(
        type(first) is not type(second) or first >= second for first, second in pairwise(values)
    )


def _holds_row(items: Any, X: Any) -> bool:
    """Return whether all the cells of some row of `X` are among the items."""
    values = [item for item in items if np.isscalar(item)]
    is_matrix = isinstance(X, pd.DataFrame | np.ndarray) and X.ndim == 2
    if not is_matrix or not X.shape[1] <= len(values) <= MAX_VALUES:
        return False
    matches = pd.DataFrame(X, copy=False)
    for position in range(X.shape[1]):
        matches = matches[matches.iloc[:, position].isin(values).to_numpy()]
        if matches.empty:
            return False
    return any(map(_is_telling, matches.head(MAX_LABELS).itertuples(index=False)))


def _is_telling(row: tuple[Any, ...]) -> bool:
    # A few round numbers, such as a grid or column positions, match some row by chance.
    lengths = [len(text.strip("-0.")) for text in set(map(str, row))]
    return sum(length for length in lengths if length > 1) >= _MIN_TELLING_CHARACTERS


def _is_text_row(text: str, X: Any) -> bool:
    is_one_column = isinstance(X, list) or X.ndim == 1
    return is_one_column and " " in text and any(isinstance(row, str) and row == text for row in X)
