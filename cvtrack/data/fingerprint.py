"""A hash of every value of a data set, column by column, from which no value can be read back."""

import json
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from cvtrack.data.dataset import Dataset

MAX_COLUMNS = 20_000
"""A wider array is hashed whole, as a sparse matrix is."""
_BLOCK_BYTES = 1 << 20
ROLES = {
    "target": "The target",
    "groups": "`groups`",
    "time": "`time`",
    "sample_weight": "`sample_weight`",
}


def fingerprint(data: Dataset) -> dict[str, Any]:
    """Plain JSON. A column is `[name, type, hash]`. Groups are hashed as codes, so no identifier can be guessed."""
    values = {
        "target": data.y,
        "groups": data.groups,
        "time": data.time,
        "sample_weight": data.weight,
    }
    form, features = feature_columns(data.X)
    roles = {role: list(hashed(column)) for role, column in values.items() if column is not None}
    found = {"rows": len(data), "form": form, "features": features, "roles": roles}
    return found | {"digest": digest_of(found)}


def digest_of(plain: Any) -> str:
    return sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:32]


def feature_columns(X: Any) -> tuple[str, list[list[Any]]]:
    """The kind of container, and its columns."""
    if isinstance(X, pd.DataFrame):
        names = [name if isinstance(name, str | int) else str(name) for name in X.columns.tolist()]
        return "table", [
            [name, *hashed(column)] for name, (_, column) in zip(names, X.items(), strict=True)
        ]
    if sparse.issparse(X):
        X = X.tocsr(copy=not X.has_canonical_format) if X.format == "csr" else X.tocsr()
        X.sum_duplicates()
        parts = [
            X.shape,
            *(hashed(part)[1] for part in (X.data, X.indices.astype("i8"), X.indptr.astype("i8"))),
        ]
        return "sparse", [["X", str(X.dtype), digest_of(parts)[:16]]]
    if isinstance(X, list):
        return "list", [["X", *hashed(np.fromiter(X, dtype=object, count=len(X)))]]
    if X.ndim == 1:
        return "series" if isinstance(X, pd.Series) else "vector", [["X", *hashed(X)]]
    if X.ndim > 2 or X.shape[1] > MAX_COLUMNS:
        return "tensor", [
            ["X", str(X.dtype), digest_of([X.shape, hashed(np.asarray(X).ravel())])[:16]]
        ]
    return "array", [[at, *it] for at, it in enumerate(_array_columns(np.asarray(X)))]


def hashed(column: Any) -> tuple[str, str]:
    """The type of a Series or one-dimensional array, and the hash of its values in their order."""
    hasher = sha256()
    for chunk in _chunks(column):
        hasher.update(chunk)
    return str(column.dtype), hasher.hexdigest()[:16]


def _array_columns(X: np.ndarray) -> list[tuple[str, str]]:
    if X.dtype.kind not in "biuf":
        return [hashed(column) for column in X.T]
    # Reading one column of a row-major array pulls all of it through the cache, so all are read together.
    hashers = [sha256() for _ in range(X.shape[1])]
    step = max(1_000, _BLOCK_BYTES // max(1, X[:1].nbytes))
    for start in range(0, len(X), step):
        for hasher, column in zip(hashers, _bytes(X[start : start + step].T), strict=True):
            hasher.update(column)
    return [(str(X.dtype), hasher.hexdigest()[:16]) for hasher in hashers]


def _chunks(column: Any) -> Iterator[Any]:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biufcmM":
        yield _bytes(np.asarray(column))
    elif isinstance(dtype, pd.CategoricalDtype):
        yield bytes([bool(dtype.ordered)])
        yield from _chunks(dtype.categories)
        yield _bytes(column.array.codes)
    elif isinstance(dtype, pd.StringDtype) and dtype.storage == "pyarrow":
        yield from _texts(pa.array(column.array))
    elif isinstance(dtype, pd.DatetimeTZDtype):
        yield _bytes(column.array.tz_convert(None).to_numpy())
    elif isinstance(dtype, np.dtype):
        # None and NaN are different things to an imputer, and repr tells them apart.
        yield "\0".join(map(_shown, np.asarray(column))).encode(errors="surrogatepass")
    else:
        codes, distinct = pd.factorize(column)
        yield _bytes(codes.astype("i8"))
        yield from _chunks(np.asarray(distinct))


def _texts(texts: Any) -> Iterator[Any]:
    texts = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    yield _bytes(texts.is_null().to_numpy(zero_copy_only=False))
    texts = texts.cast(pa.large_string()).fill_null("")
    _, offsets, content = texts.buffers()
    ends = np.frombuffer(offsets, "i8", len(texts) + 1, 8 * texts.offset)
    yield _bytes(np.diff(ends))
    yield memoryview(content or b"")[ends[0] : ends[-1]]


def _shown(value: Any) -> str:
    if isinstance(value, str):
        return repr(str(value))
    if isinstance(value, np.ndarray | pd.Series | pd.DataFrame):  # whose repr leaves values out
        return str(feature_columns(value if value.ndim else value.ravel()))
    if isinstance(value, dict):
        return f"{{{_shown(list(value.items()))}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, set | frozenset):  # whose order differs between processes
        return str(sorted(map(_shown, value)))
    if isinstance(value, np.generic):
        return repr(value.item())
    if type(value).__repr__ is object.__repr__:  # which gives an address
        return _shown(getattr(value, "__dict__", type(value).__name__))
    return repr(value)


def _bytes(values: np.ndarray) -> np.ndarray:
    values = np.ascontiguousarray(values)
    if values.dtype.kind == "f" and (missing := np.isnan(values)).any():
        values = np.where(missing, np.nan, values)  # NaN has many bit patterns
    return values.view(np.uint8)


def data_changes(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """How two fingerprints differ, in plain words."""
    if before["digest"] == after["digest"]:
        return []
    if before["rows"] != after["rows"]:
        return [f"The data had {before['rows']:,} rows, and has {after['rows']:,}."]
    if before["form"] != after["form"]:
        return [f"X was given as {before['form']}, and is given as {after['form']}."]
    old, new = _by_label(before), _by_label(after)
    found = [f"{label} is missing." for label in old if label not in new]
    found += [f"{label} is new." for label in new if label not in old]
    shared = [label for label in old if label in new]
    found += [
        f"{it} had the type {old[it][0]}, and has {new[it][0]}."
        for it in shared
        if old[it][0] != new[it][0]
    ]
    edited = [
        label
        for label in shared
        if old[label][0] == new[label][0] and old[label][1] != new[label][1]
    ]
    if len(edited) == len(old):
        return ["Every column has other values, as it would with the rows in another order."]
    found += [f"{label} has other values." for label in edited]
    return found or ["The columns are in another order."]


def _by_label(found: dict[str, Any]) -> dict[str, list[str]]:
    columns, seen = {}, Counter[Any]()
    for name, *rest in found["features"]:
        seen[name] += 1
        label = f"Column {name!r}" if found["form"] in ("table", "array") else "X"
        columns[label if seen[name] == 1 else f"{label} (number {seen[name]} of that name)"] = rest
    return columns | {ROLES[role]: column for role, column in found["roles"].items()}
