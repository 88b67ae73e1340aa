"""A hash of every value of a data set, column by column, from which no value can be read back."""

from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from cvtrack.common.hashing import hash_chunks, hash_json
from cvtrack.common.text import first_lines
from cvtrack.data.containers import length_of, own_form
from cvtrack.data.dataset import ROLES, Dataset

MAX_COLUMNS = 20_000
"""A wider array is hashed whole, as a sparse matrix is."""


_BLOCK_BYTES = 1 << 20


class ColumnHash(NamedTuple):
    dtype: str
    digest: str


def fingerprint(data: Dataset) -> dict[str, Any]:
    """Return the hashes of a data set as plain JSON. A feature is `[name, type, hash]`.

    Groups are hashed as codes, so that no identifier can be guessed from the hash.
    """
    roles = {**target_roles(data.y), **data.roles}
    roles |= {
        f"metadata {name}": _as_column(value, len(data)) for name, value in data.metadata.items()
    }
    form, features = hash_features(data.X)
    hashes = {
        "rows": len(data),
        "form": form,
        "features": features,
        "roles": {
            role: list(hash_column(values)) for role, values in roles.items() if values is not None
        },
    }
    return hashes | {"digest": hash_json(hashes)}


def target_roles(y: Any) -> dict[str, Any]:
    """Return the target or, if there are several, each under its own name."""
    return {"target": y} if y.ndim == 1 else {f"target {name}": y[name] for name in y}


def role_title(role: str) -> str:
    """Return the words that a message calls a role by."""
    if role in ROLES:
        return f"`{role}`"
    kind, _, name = role.partition(" ")
    return f"The {kind} {name!r}" if name else f"The {kind}"


def _as_column(value: Any, n_rows: int) -> Any:
    """Return a piece of metadata as a column, with one cell if it is not a value for each row."""
    values = own_form(value) if length_of(value) == n_rows else None
    if isinstance(values, pd.Series) or (isinstance(values, np.ndarray) and values.ndim == 1):
        return values
    return np.fromiter([value], dtype=object)


def hash_features(X: Any) -> tuple[str, list[list[Any]]]:
    """Return the form of `X`, such as "table", and `[name, type, hash]` for each of its columns."""
    if isinstance(X, pd.DataFrame):
        names = [name if isinstance(name, str | int) else str(name) for name in X.columns.tolist()]
        hashes = [hash_column(values) for _, values in X.items()]
        return "table", [[name, *hashed] for name, hashed in zip(names, hashes, strict=True)]
    if sparse.issparse(X):
        return "sparse", [["X", str(X.dtype), _hash_sparse(X)]]
    if isinstance(X, list):
        return "list", [["X", *hash_column(np.fromiter(X, dtype=object, count=len(X)))]]
    if X.ndim == 1:
        return "series" if isinstance(X, pd.Series) else "vector", [["X", *hash_column(X)]]
    if X.ndim > 2 or X.shape[1] > MAX_COLUMNS:
        digest = hash_json([X.shape, hash_column(np.asarray(X).ravel())])[:16]
        return "tensor", [["X", str(X.dtype), digest]]
    hashes = _hash_array_columns(np.asarray(X))
    return "array", [[position, *hashed] for position, hashed in enumerate(hashes)]


def hash_column(values: Any) -> ColumnHash:
    """Return the type of a Series or one-dimensional array, and the hash of its values in order."""
    return ColumnHash(str(values.dtype), hash_chunks(_chunks(values)))


def data_changes(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """Return a sentence for each way in which two fingerprints differ."""
    if before["digest"] == after["digest"]:
        return []
    if before["rows"] != after["rows"]:
        return [f"The data had {before['rows']:,} rows, and has {after['rows']:,}."]
    if before["form"] != after["form"]:
        return [f"X was given as {before['form']}, and is given as {after['form']}."]

    old, new = _by_title(before), _by_title(after)
    shared = [title for title in old if title in new]
    retyped = [title for title in shared if old[title].dtype != new[title].dtype]
    edited = [
        title
        for title in shared
        if old[title].dtype == new[title].dtype and old[title].digest != new[title].digest
    ]
    if len(edited) == len(old):
        return ["Every column has other values, as it would with the rows in another order."]
    changes = [
        *(f"{title} is missing." for title in old if title not in new),
        *(f"{title} is new." for title in new if title not in old),
        *(
            f"{title} had the type {old[title].dtype}, and has {new[title].dtype}."
            for title in retyped
        ),
        *(f"{title} has other values." for title in edited),
    ]
    return first_lines(changes) or ["The columns are in another order."]


def _by_title(hashes: dict[str, Any]) -> dict[str, ColumnHash]:
    """Return each column of a fingerprint under the words that a message calls it by."""
    columns = {}
    occurrences = Counter[Any]()
    for name, dtype, digest in hashes["features"]:
        occurrences[name] += 1
        title = f"Column {name!r}" if hashes["form"] in ("table", "array") else "X"
        if occurrences[name] > 1:
            title += f" (number {occurrences[name]} of that name)"
        columns[title] = ColumnHash(dtype, digest)
    roles = {role_title(role): ColumnHash(*hashed) for role, hashed in hashes["roles"].items()}
    return columns | roles


def _hash_sparse(X: Any) -> str:
    X = X.tocsr(copy=not X.has_canonical_format) if X.format == "csr" else X.tocsr()
    X.sum_duplicates()
    arrays = X.data, X.indices.astype("i8"), X.indptr.astype("i8")
    return hash_json([X.shape, *(hash_column(array).digest for array in arrays)])[:16]


def _hash_array_columns(X: np.ndarray) -> list[ColumnHash]:
    if X.dtype.kind not in "biuf":
        return [hash_column(column) for column in X.T]
    # Reading one column of a row-major array pulls all of it through the processor's cache, so
    # all columns are hashed side by side, a block of rows at a time.
    hashers = [sha256() for _ in range(X.shape[1])]
    block_rows = max(1_000, _BLOCK_BYTES // max(1, X[:1].nbytes))
    for start in range(0, len(X), block_rows):
        block = _as_bytes(X[start : start + block_rows].T)
        for hasher, column in zip(hashers, block, strict=True):
            hasher.update(column)
    return [ColumnHash(str(X.dtype), hasher.hexdigest()[:16]) for hasher in hashers]


def _chunks(values: Any) -> Iterator[Any]:
    """Yield buffers that together say exactly what a column holds."""
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biufcmM":
        yield _as_bytes(np.asarray(values))
    elif isinstance(dtype, pd.CategoricalDtype):
        yield bytes([bool(dtype.ordered)])
        yield from _chunks(dtype.categories)
        yield _as_bytes(values.array.codes)
    elif isinstance(dtype, pd.StringDtype) and dtype.storage == "pyarrow":
        yield from _text_chunks(pa.array(values.array))
    elif isinstance(dtype, pd.DatetimeTZDtype):
        yield _as_bytes(values.array.tz_convert(None).to_numpy())
    elif isinstance(dtype, np.dtype):
        # None and NaN are different things to an imputer, and their descriptions tell them apart.
        yield "\0".join(map(_describe_cell, np.asarray(values))).encode(errors="surrogatepass")
    else:
        codes, distinct = pd.factorize(values)
        yield _as_bytes(codes.astype("i8"))
        yield from _chunks(np.asarray(distinct))


def _text_chunks(texts: Any) -> Iterator[Any]:
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    yield _as_bytes(texts.is_null().to_numpy(zero_copy_only=False))
    texts = texts.cast(pa.large_string()).fill_null("")
    _, offsets, content = texts.buffers()
    ends = np.frombuffer(offsets, "i8", len(texts) + 1, 8 * texts.offset)
    yield _as_bytes(np.diff(ends))
    yield memoryview(content or b"")[ends[0] : ends[-1]]


def _describe_cell(value: Any) -> str:
    """Return a text for any object that is complete, and the same in every process."""
    if isinstance(value, str):
        return repr(str(value))
    if isinstance(value, np.ndarray | pd.Series | pd.DataFrame):  # whose repr leaves values out
        return str(hash_features(value if value.ndim else value.ravel()))
    if isinstance(value, dict):
        return f"{{{_describe_cell(list(value.items()))}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_describe_cell, value))}]"
    if isinstance(value, set | frozenset):  # whose order differs between processes
        return str(sorted(map(_describe_cell, value)))
    if isinstance(value, np.generic):
        return repr(value.item())
    if type(value).__repr__ is object.__repr__:  # which gives an address
        return _describe_cell(getattr(value, "__dict__", type(value).__name__))
    return repr(value)


def _as_bytes(values: np.ndarray) -> np.ndarray:
    values = np.ascontiguousarray(values)
    if values.dtype.kind == "f" and (missing := np.isnan(values)).any():
        values = np.where(missing, np.nan, values)  # NaN has many bit patterns
    return values.view(np.uint8)
