"""Whether an object may be uploaded. Closures, globals and parameters can all carry data or a password."""

import os
from itertools import pairwise
from types import CodeType, FunctionType
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.data.dataset import Dataset
from cvtrack.provenance.code import own_file
from cvtrack.provenance.contents import COLLECTIONS, instructions, is_bulk, is_estimator, walk
from cvtrack.provenance.secrets import is_secret, names_secret

MAX_LABELS = 20
MAX_VALUES = 1_000
MAX_CHARACTERS = 5_000
SECRET = "it seems to hold a password or token"


def data_within(value: Any, data: Dataset) -> str | None:
    """Why `value` may hold rows or identifiers. It errs on the side of saying so."""
    harmless = {*data.target.classes, *(data.X.columns if isinstance(data.X, pd.DataFrame) else ())}
    n_groups = None if data.groups is None else int(data.groups.max()) + 1
    for name, part, owner in walk(value):
        if part is data.X and isinstance(owner, FunctionType):  # which a pickle leaves out
            continue
        if is_bulk(part) or _is_data(part, owner, data, harmless, n_groups):
            called = f" `{name}`" if isinstance(name, str) and name.isidentifier() else ""
            return f"it holds the {type(part).__name__}{called}, which may be data"
    return None


def _is_data(part: Any, owner: Any, data: Dataset, harmless: set[Any], n_groups: int | None) -> bool:
    if isinstance(part, str | bytes):
        return len(part) > MAX_CHARACTERS or _is_text_row(part, data.X)
    if not isinstance(part, COLLECTIONS) or isinstance(owner, np.random.RandomState):
        return False
    if isinstance(part, np.ndarray):
        if part.size > MAX_VALUES + len(harmless) or (part.ndim == 2 and any(_is_row(it, data.X) for it in part)):
            return True
        is_table, part = part.ndim > 1, part.ravel().tolist()
    else:
        is_table = any(isinstance(it, list | np.ndarray) for it in part)
    values = list(part.values() if isinstance(part, dict) else part)
    keys = [it for it in part if isinstance(it, str | int | float | np.generic) and it not in harmless]
    if len(keys) > MAX_VALUES or _is_row(values, data.X):
        return True
    # A library's estimator is uploaded anyway, as the final model. Its categories or grid of penalties can be long.
    module = type(owner).__module__
    if is_estimator(owner) and module != "__main__" and not own_file(module):
        return len(keys) == len(data)
    labels = [it for it in keys if not isinstance(it, float)]
    is_captured = not is_estimator(owner) and not isinstance(part, tuple)
    if len(part) >= len(data) or len(labels) > MAX_LABELS or (is_table and len(part) > MAX_LABELS):
        return bool(keys) or is_table
    return is_captured and len(labels) == len(part) == n_groups and not _is_state(part, owner)


def _is_state(part: Any, owner: Any) -> bool:
    return isinstance(part, dict) and part.keys() == getattr(owner, "__dict__", {}).keys()


def _is_row(values: Any, X: Any) -> bool:
    if getattr(X, "ndim", 1) != 2 or not isinstance(X, pd.DataFrame | np.ndarray) or len(values) != X.shape[1]:
        return False
    # Small whole numbers, such as column positions, would match some row by chance.
    if not all(np.isscalar(it) or it is None for it in values) or all(it in range(10) for it in values):
        return False
    frame = pd.DataFrame(X, copy=False)
    for at, value in enumerate(values):
        if not pd.isna(value):
            frame = frame[frame.iloc[:, at].isin([value]).to_numpy()]
    return not frame.empty


def _is_text_row(text: str | bytes, X: Any) -> bool:
    is_texts = isinstance(X, list) or X.ndim == 1
    return is_texts and isinstance(text, str) and " " in text and any(isinstance(it, str) and it == text for it in X)


def secret_within(value: Any) -> str | None:
    for name, part, _ in walk(value):
        if part is os.environ or is_secret(name, part) or (isinstance(part, CodeType) and _spells_secret(part)):
            return SECRET
    return None


def _spells_secret(code: CodeType) -> bool:
    """As in `token = "..."`, `connect(password="...")` or `{"api_key": "..."}`."""
    for first, second in pairwise(instructions(code)):
        if (
            first.opname == "LOAD_CONST"
            and second.opname.startswith("STORE")
            and is_secret(second.argval, first.argval)
        ):
            return True
    keys = (name for it in code.co_consts for name in (it if isinstance(it, tuple) else [it]))
    return any(isinstance(name, str) and name.replace("-", "_").isidentifier() and names_secret(name) for name in keys)
