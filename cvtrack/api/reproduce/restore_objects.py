"""The Python objects that a run was given, rebuilt from a table's file.

A file does not say how it was read, or which columns became an array. Each column's hash does: a
reading is taken only if it gives the very values that the run had.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.api.reproduce.stored_run import StoredRun
from cvtrack.data.containers import to_container
from cvtrack.data.dataset import ROLES, make_dataset
from cvtrack.data.fingerprint import ColumnHash, hash_column, role_title
from cvtrack.data.tables.formats import pandas_readings
from cvtrack.exceptions import ChangedDataError, InputError

_REMEDY = (
    "The run was given Python objects. If they were computed from this table, save them with "
    "`to_parquet` and give that file, or call cvtrack.reproduce(run_id, X, y)."
)


def restore_objects(stored: StoredRun, path: Path) -> dict[str, Any]:
    """Return the run's `X`, `y` and roles, as arguments of `make_dataset`."""
    hashes = stored.facts["data"]
    if hashes["form"] in ("sparse", "tensor"):
        raise InputError(
            f"A table cannot stand for the run's {hashes['form']} X. Call "
            "cvtrack.reproduce(run_id, X, y)."
        )
    finder = _ColumnFinder(path, uploaded_roles(stored))
    if finder.n_rows != hashes["rows"]:
        change = f"The data had {hashes['rows']:,} rows, and has {finder.n_rows:,}."
        raise ChangedDataError(stored.run_id, [change], _REMEDY)

    features = []
    for position, (name, *hashed) in enumerate(hashes["features"]):
        if hashes["form"] == "table":
            features.append(finder.find(f"Column {name!r}", name, "X", ColumnHash(*hashed)))
        else:
            features.append(finder.find(f"Column {position} of X", None, "X", ColumnHash(*hashed)))
    roles = {}
    for role, hashed in hashes["roles"].items():
        name = role.partition(" ")[2] or stored.settings.get(role)
        roles[role] = finder.find(role_title(role), name, role, ColumnHash(*hashed))
    if finder.problems:
        raise ChangedDataError(stored.run_id, finder.problems, _REMEDY)

    def named(kind: str) -> dict[str, Any]:
        prefix = f"{kind} "
        return {role.removeprefix(prefix): roles[role] for role in roles if role.startswith(prefix)}

    X = _assemble_features(features, hashes)
    y = roles["target"] if "target" in roles else pd.DataFrame(named("target"))
    if containers := stored.facts.get("containers"):  # format 1 does not have them
        if isinstance(X, pd.DataFrame | pd.Series):
            X = to_container(X, containers["X"])
        if y.ndim == 1 or containers["y"].endswith("2"):  # a structured array is made by its task
            y = to_container(y, containers["y"])
    return {
        "X": X,
        "y": y,
        "metadata": named("metadata"),
        **{role: roles.get(role) for role in ROLES},
    }


def uploaded_roles(stored: StoredRun) -> dict[str, np.ndarray]:
    """Return the groups, times and weights from the predictions, if every row was tested."""
    record = stored.result.record
    tested = record.tested
    rows, first_entries = np.unique(tested.row, return_index=True)
    if len(rows) < record.info.n_rows:
        return {}
    roles = {"groups": tested.group, "time": tested.time, "sample_weight": tested.weight}
    return {role: values[first_entries] for role, values in roles.items() if values is not None}


def _assemble_features(columns: list[pd.Series], hashes: dict[str, Any]) -> Any:
    form, features = hashes["form"], hashes["features"]
    if form == "table":
        return pd.concat(columns, axis=1).set_axis([name for name, *_ in features], axis=1)
    if form == "series":
        return columns[0]
    _, dtype, _ = features[0]
    arrays = [np.asarray(column, dtype=dtype) for column in columns]
    if form == "array":
        return np.column_stack(arrays)
    return list(arrays[0]) if form == "list" else arrays[0]


class _ColumnFinder:
    """Finds columns by their hashes, under each way in which pandas may have read a file."""

    def __init__(self, path: Path, uploaded: dict[str, np.ndarray]) -> None:
        self.problems: list[str] = []
        self._uploaded = uploaded
        self._readings = pandas_readings(path)
        self._by_digest = cache(self._hash_casts)
        first = self._readings[0]()
        self._names = set(first.columns)
        self.n_rows = len(first)

    def find(self, title: str, name: object, role: str, wanted: ColumnHash) -> Any:
        """Return the wanted values from the column of that name or, if there is none, from any.

        Where they are not to be found, this adds to `problems` and returns None.
        """
        has_name = name is not None and str(name) in self._names
        for reading in self._readings:
            for candidate in reading().columns:
                if has_name and candidate != str(name):
                    continue
                casts = self._by_digest(reading, candidate, role, wanted.dtype)
                if wanted.digest in casts:
                    return casts[wanted.digest]
        if not has_name and role in self._uploaded:
            return self._uploaded[role]
        problem = "has other values" if has_name else "is in no column of the file"
        self.problems.append(f"{title} {problem}.")
        return None

    def _hash_casts(
        self, reading: Callable[[], pd.DataFrame], name: str, role: str, dtype: str
    ) -> dict[str, pd.Series]:
        by_digest = {}
        for values in _casts(reading()[name], dtype, role):
            with suppress(ValueError):  # the column cannot have that role
                by_digest[_digest_in_role(values, role)] = values
        return by_digest


def _digest_in_role(values: pd.Series, role: str) -> str:
    if role not in ROLES:
        return hash_column(values).digest
    rows = np.arange(len(values))
    roles: dict[str, Any] = {role: values}
    return hash_column(make_dataset(rows, rows, "regression", **roles).roles[role]).digest


def _casts(values: pd.Series, dtype: Any, role: str) -> Iterator[pd.Series]:
    """Yield the forms that a column may have had in the run."""
    # Their recorded type is that of codes, or of times without their zone.
    if role in ("groups", "time"):
        yield values
    if role == "groups":
        return
    with suppress(ValueError, TypeError, OverflowError), np.errstate(all="ignore"):
        converted = values.astype(dtype)
        may_be_rounded = converted.dtype.kind in "biu" and values.dtype.kind != "O"
        if not may_be_rounded or converted.eq(values).all():  # rounding must not hide an edit
            yield converted
