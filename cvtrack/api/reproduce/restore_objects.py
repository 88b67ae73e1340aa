"""The Python objects that a run was given, rebuilt from a table's file.

A file does not say how it was read, or which columns became an array. Each column's hash does: a reading is taken
only if it gives the very values that the run had.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.api.reproduce.changed import ChangedDataError
from cvtrack.api.reproduce.stored_run import Stored
from cvtrack.data.dataset import make_dataset
from cvtrack.data.fingerprint import ROLES, fingerprint, hashed
from cvtrack.exceptions import InputError

_REMEDY = (
    "The run was given Python objects. If they were computed from this table, save them with `to_parquet` and give "
    "that file, or call cvtrack.reproduce(run_id, X, y)."
)


def restored(stored: Stored, path: Path) -> dict[str, Any]:
    """The arguments of `make_dataset`."""
    wanted, run_id = stored.facts["data"], stored.result.run_id
    if wanted["form"] in ("sparse", "tensor"):
        raise InputError(
            f"A table cannot stand for the run's {wanted['form']} X. Call cvtrack.reproduce(run_id, X, y)."
        )
    table = _Readings(path)
    if (rows := len(table.reading(0))) != wanted["rows"]:
        raise ChangedDataError(
            run_id, [f"The data had {wanted['rows']:,} rows, and has {rows:,}."], _REMEDY
        )

    def column(label: str, name: Any, role: str, dtype: str, digest: str) -> Any:
        named = str(name) in table.reading(0)
        values = table.find(str(name) if named else None, role, dtype, digest)
        if values is None and not named:
            values = uploaded.get(role)
        if values is None:
            problems.append(
                f"{label} has other values." if named else f"{label} is in no column of the file."
            )
        return values

    problems: list[str] = []
    uploaded, is_table = uploaded_roles(stored), wanted["form"] == "table"
    features = [
        column(
            f"Column {name!r}" if is_table else f"Column {at} of X",
            name if is_table else None,
            "X",
            *rest,
        )
        for at, (name, *rest) in enumerate(wanted["features"])
    ]
    roles = {
        role: column(ROLES[role], stored.settings.get(role), role, *it)
        for role, it in wanted["roles"].items()
    }
    if problems:
        raise ChangedDataError(run_id, problems, _REMEDY)
    return {"X": _assembled(features, wanted), "y": roles.pop("target")} | roles


def uploaded_roles(stored: Stored) -> dict[str, np.ndarray]:
    """Group codes, times and weights are stored beside the predictions. If every row was tested, they are all there."""
    record = stored.result.record
    tested = record.predictions[record.about.models[0]]
    rows, first = np.unique(tested.row, return_index=True)
    roles = {"groups": tested.group, "time": tested.time, "sample_weight": tested.weight}
    complete = len(rows) == record.about.n_rows
    return {
        role: values[first] for role, values in roles.items() if values is not None and complete
    }


def _assembled(columns: list[pd.Series], wanted: dict[str, Any]) -> Any:
    if wanted["form"] == "table":
        return pd.concat(columns, axis=1).set_axis(
            [name for name, *_ in wanted["features"]], axis=1
        )
    if wanted["form"] == "series":
        return columns[0]
    arrays = [np.asarray(column, dtype=wanted["features"][0][1]) for column in columns]
    if wanted["form"] == "array":
        return np.column_stack(arrays)
    return list(arrays[0]) if wanted["form"] == "list" else arrays[0]


class _Readings:
    def __init__(self, path: Path) -> None:
        self._path, suffixes = path, [suffix.lower() for suffix in path.suffixes]
        self._readers: list[Callable[[Path], pd.DataFrame]] = [pd.read_parquet]
        if ".xlsx" in suffixes:
            self._readers = [partial(pd.read_excel, engine="calamine")]
        elif ".parquet" not in suffixes:
            # pandas' usual parser can miss a float's last digit, and the run may have had either value.
            ways: list[dict[str, Any]] = [
                {},
                {"engine": "pyarrow"},
                {"dtype": "str"},
                {"na_filter": False},
            ]
            self._readers = [
                partial(pd.read_csv, sep="\t" if ".tsv" in suffixes else ",", **way) for way in ways
            ]
        self.reading, self._hash = cache(self._read), cache(self._hash_of)

    def find(self, name: str | None, role: str, dtype: str, digest: str) -> pd.Series | None:
        """The column of that name, or else any column, if it has those values."""
        for way in range(len(self._readers)):
            for each in [it for it in self.reading(way).columns if name in (None, it)]:
                if digest in (found := self._hash(way, each, role, dtype)):
                    return found[digest]
        return None

    def _read(self, way: int) -> pd.DataFrame:
        try:
            return self._readers[way](self._path).rename(columns=str).reset_index(drop=True)
        except Exception as error:  # each format has its own errors
            raise InputError(
                f"Cannot read {self._path} ({error}). Give a Parquet, CSV, TSV or xlsx file as pandas writes them."
            ) from None

    def _hash_of(self, way: int, name: str, role: str, dtype: str) -> dict[str, pd.Series]:
        found = {}
        for values in _casts(self.reading(way)[name], dtype, role):
            if role in ("X", "target"):
                found[hashed(values)[1]] = values
                continue
            with suppress(ValueError):  # the column cannot have that role
                rows = np.arange(len(values))
                arguments: dict[str, Any] = {role: values}
                found[
                    fingerprint(make_dataset(rows, rows, "regression", **arguments))["roles"][role][
                        1
                    ]
                ] = values
        return found


def _casts(values: pd.Series, dtype: Any, role: str) -> Iterator[pd.Series]:
    if role in (
        "groups",
        "time",
    ):  # whose recorded type is that of codes, or of times without their zone
        yield values
    with suppress(ValueError, TypeError, OverflowError), np.errstate(all="ignore"):
        cast = values.astype(dtype)
        # Rounding must not hide an edit.
        if role != "groups" and (
            cast.dtype.kind not in "biu" or values.dtype.kind == "O" or cast.eq(values).all()
        ):
            yield cast
