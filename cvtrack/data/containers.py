"""The containers that users' data comes in: taking rows from them, and making our own copies."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cvtrack.adapters.scikit_learn_private import take_rows


def take(values: Any, rows: np.ndarray) -> Any:
    """Return a copy of some rows, by position, in the same kind of container. None stays None."""
    if values is None:
        return None
    if isinstance(values, pd.DataFrame | pd.Series):
        return values.take(rows)
    if isinstance(values, np.ndarray) or sparse.issparse(values):
        return values[rows]
    return take_rows(values, rows)


def length_of(values: Any) -> int | None:
    """Return the number of rows of a container, or None for a single value or a mapping."""
    if shape := getattr(values, "shape", None):
        return int(shape[0])
    return len(values) if isinstance(values, list | tuple) else None


def take_each(named: Mapping[str, Any], rows: np.ndarray, n_rows: int) -> dict[str, Any]:
    """Return named values, of which those with `n_rows` entries are cut down to some rows."""
    return {
        name: take(value, rows) if length_of(value) == n_rows else value
        for name, value in named.items()
    }


def indexable(values: Any) -> Any:
    """Return a container as scikit-learn hands it on: as it is, unless it is sparse and not CSR."""
    return values.tocsr() if sparse.issparse(values) else values


def own_form(values: Any) -> Any:
    """Return a container as one that cvtrack can look into, sharing its memory where possible.

    That is a pandas object, a NumPy array, a CSR matrix or a list. Anything else is unchanged.
    """
    if isinstance(values, pd.DataFrame | pd.Series | np.ndarray | list) or sparse.issparse(values):
        return indexable(values)
    if isinstance(values, tuple):
        return list(values)
    if hasattr(values, "to_pandas"):
        return values.to_pandas()
    return np.asarray(values) if length_of(values) is not None else values


def describe_container(values: Any) -> str:
    """Return a container's library and number of dimensions, such as "numpy 2"."""
    library = type(values).__module__.partition(".")[0]
    return f"{library} {len(getattr(values, 'shape', (0,)))}"


def to_container(values: Any, container: str) -> Any:
    """Return a pandas object in a container that `describe_container` has described."""
    library, dimensions = container.split()
    if dimensions == "2" and isinstance(values, pd.Series):
        values = values.to_frame()
    if library == "polars":
        return import_module("polars").from_pandas(values)
    if library == "pyarrow" and dimensions == "2":
        return import_module("pyarrow").Table.from_pandas(values, preserve_index=False)
    if library == "builtins":
        return values.to_numpy().tolist()
    return values.to_numpy() if library == "numpy" else values
