"""What a Python object is made of, so that it can be hashed and searched.

A pickle will not do for the hash: it holds line numbers, and depends on the order of sets and on which equal objects
happen to be one.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from hashlib import sha256
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from cvtrack.common.labels import is_plain
from cvtrack.common.pickling import instructions
from cvtrack.common.user_code import is_portable
from cvtrack.common.writing_names import name_of
from cvtrack.config.yaml.pickles import MOVED_CLASSES
from cvtrack.data.fingerprint import feature_columns, hashed
from cvtrack.tracking.provenance.secrets import is_secret

_MAX_DEPTH = 80
_LONG = 5_000
# Set on a class by Python or by pickling it, or about its place in the file.
_BOOKKEEPING = {
    "_abc_impl",
    "__slotnames__",
    "__firstlineno__",
    "__static_attributes__",
    "__module__",
    "__doc__",
}
_BOOKKEEPING |= {
    "__dict__",
    "__weakref__",
    "__annotations__",
    "__abstractmethods__",
    "__dataclass_fields__",
}
_BOOKKEEPING |= {
    "__slots__",
    "__annotate_func__",
    "__annotations_cache__",
    "__orig_bases__",
    "__parameters__",
}
NO_EFFECT = ("n_jobs", "verbose", "verbosity")
"""Parameters that change no number. The engine sets `n_jobs` itself."""
_GLOBAL_RANDOM = check_random_state(None)
_CLONE = BaseEstimator.__sklearn_clone__
_KEPT_BY_CLONE = ("_sklearn_output_config", "_metadata_request", "_skl_callbacks")
_FIRST_NAMES = {new.replace(":", "."): old for old, new in MOVED_CLASSES.items()}
"""Stored hashes keep their meaning when one of our classes moves."""
COLLECTIONS = (list, tuple, dict, set, frozenset, np.ndarray, pd.Index)

Parts = list[tuple[Any, Any]]
"""Each part, after the name that it is kept under, if it has one."""


def is_estimator(value: Any) -> bool:
    return not isinstance(value, type | ModuleType) and hasattr(type(value), "get_params")


def is_unfitted(value: Any) -> bool:
    """Whether it is an estimator of which its parameters say all. XGBoost marks no attribute as fitted."""
    if not is_estimator(value) or getattr(type(value), "__sklearn_clone__", _CLONE) is not _CLONE:
        return False
    state = getattr(value, "__dict__", {})
    return state.get("_Booster") is None and not any(
        name.endswith("_") and name[0] != "_" for name in state
    )


def is_bulk(value: Any) -> bool:
    return isinstance(value, pd.DataFrame | pd.Series | ExtensionArray) or sparse.issparse(value)


def parts(value: Any) -> tuple[str, Parts]:
    """What is particular to the object itself, and the objects that it holds."""
    if is_plain(value) or isinstance(value, bytes | bytearray | np.generic):
        return repr(value), []
    if isinstance(value, np.ndarray) and value.dtype.names:  # whose padding is arbitrary
        return "records", [(name, value[name]) for name in value.dtype.names]
    if isinstance(value, np.ndarray) and value.dtype == object:
        return f"array {value.shape}", [(None, item) for item in value.ravel()]
    if isinstance(value, np.ndarray):
        return f"array {value.shape} {hashed(np.asarray(value).ravel())}", []
    if is_bulk(value):
        return str(
            feature_columns(pd.Series(value) if isinstance(value, ExtensionArray) else value)
        ), []
    if type(value) in (list, tuple, set, frozenset) or isinstance(value, pd.Index):
        return "set" if isinstance(value, set | frozenset) else "list", [
            (None, item) for item in value
        ]
    if type(value) in (dict, MappingProxyType):
        return "dict", [part for key, item in value.items() for part in ((None, key), (key, item))]
    if isinstance(value, ModuleType):
        return value.__name__, []
    if name := name_of(value):
        return _FIRST_NAMES.get(name, name), []
    return _code_parts(value) or _object_parts(value)


def _code_parts(value: Any) -> tuple[str, Parts] | None:
    if isinstance(value, CodeType):
        shape = (
            value.co_code,
            value.co_exceptiontable,
            value.co_names,
            value.co_varnames,
            value.co_argcount,
        )
        return repr(shape), [(None, item) for item in value.co_consts]
    if isinstance(value, FunctionType):
        code = value.__code__
        used = sorted(
            {it.argval for it in instructions(code) if it.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        )
        named = [(name, value.__globals__[name]) for name in used if name in value.__globals__]
        for name, cell in zip(code.co_freevars, value.__closure__ or (), strict=True):
            with suppress(ValueError):  # not assigned yet
                named.append((name, cell.cell_contents))
        named += zip(
            reversed(code.co_varnames[: code.co_argcount]),
            reversed(value.__defaults__ or ()),
            strict=False,
        )
        return "function", [
            (None, code),
            *named,
            *(value.__kwdefaults__ or {}).items(),
            *vars(value).items(),
        ]
    if isinstance(value, type):
        own = [(name, it) for name, it in sorted(vars(value).items()) if name not in _BOOKKEEPING]
        return f"class {value.__name__}", [(None, value.__bases__), *own]
    if isinstance(value, partial):
        return "partial", [(None, value.func), (None, value.args), *value.keywords.items()]
    if isinstance(value, property):
        return "property", [(None, value.fget), (None, value.fset)]
    if isinstance(value, staticmethod | classmethod):
        return type(value).__name__, [(None, value.__func__)]
    return ("cached property", [(None, value.func)]) if isinstance(value, cached_property) else None


def _user_code_parts(value: Any) -> Parts:
    if isinstance(value, ModuleType) and is_portable(value.__name__):
        return [(name, member) for name, member in vars(value).items() if not name.startswith("__")]
    if isinstance(value, type | FunctionType) and is_portable(str(value.__module__)):
        return (_code_parts(value) or ("", []))[1]
    wrapped = getattr(value, "__dict__", {}).get("__wrapped__") if callable(value) else None
    return (
        [(None, wrapped)]
        if isinstance(wrapped, FunctionType) and is_portable(str(wrapped.__module__))
        else []
    )


def _object_parts(value: Any) -> tuple[str, Parts]:
    kind = type(value)
    if is_unfitted(value):
        kept = [
            (name, it)
            for name, it in sorted(value.get_params(deep=False).items())
            if name not in NO_EFFECT
        ]
        output, requests, callbacks = (getattr(value, it, None) for it in _KEPT_BY_CLONE)
        return f"estimator {output} {requests}", [(None, kind), (None, callbacks), *kept]
    if (
        value is os.environ or value is _GLOBAL_RANDOM
    ):  # the process's own, which every SciPy distribution holds
        return kind.__name__, []
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # a lock or an open file, which holds no setting
        return kind.__name__, []
    if isinstance(reduced, str):
        return reduced, [(None, getattr(value, "__wrapped__", None))]
    return "object", [(None, list(it) if isinstance(it, Iterator) else it) for it in reduced]


def digest(value: Any) -> str:
    """The same in every process for objects that behave alike. Secrets are no part of it."""
    known: dict[int, tuple[Any, str]] = {}  # holds the object, so that its id is not used again

    def visit(value: Any, depth: int) -> str:
        value = value.item() if isinstance(value, np.generic) else value
        if is_plain(value):
            return repr(value)
        if id(value) not in known and depth < _MAX_DEPTH:
            known[id(value)] = value, "itself"
            own, held = parts(value)
            inner = [
                f"{_key(name)}={'' if is_secret(name, it) else visit(it, depth + 1)}"
                for name, it in held
            ]
            text = repr((own, sorted(inner) if isinstance(value, set | frozenset) else inner))
            known[id(value)] = value, sha256(text.encode()).hexdigest()[:16]
        return known.get(id(value), (None, "deep"))[1]

    return visit([value], 0)


def _key(name: Any) -> str:
    return name if isinstance(name, str) else ""


def walk(
    value: Any, pickled: bool = False, by_value: bool = False
) -> Iterator[tuple[Any, Any, Any]]:
    """Everything in `value`: its name, itself, and the nearest object around it that is no collection.

    If it is to be `pickled`, an estimator brings all its attributes, and not only its parameters.
    With `by_value`, the user's modules, classes and functions bring their contents, and not only their names.
    A collection of plain values is entered only if it is short, as a captured list may be a whole data set.
    """
    seen: dict[tuple[int, int], Any] = {}
    stack: list[tuple[Any, Any, Any]] = [(None, value, None)]
    while stack:
        name, value, owner = stack.pop()
        yield name, value, owner
        inside = owner if isinstance(value, COLLECTIONS) else value
        is_leaf = (
            is_plain(value)
            or is_bulk(value)
            or (isinstance(value, np.ndarray) and value.dtype != object)
        )
        if not is_leaf and (id(value), id(inside)) not in seen:
            seen[id(value), id(inside)] = value
            held = (by_value and _user_code_parts(value)) or parts(value)[1]
            if pickled and is_unfitted(value):
                held += getattr(value, "__dict__", {}).items()
            if len(held) <= _LONG or not all(is_plain(part) for _, part in held):
                stack += [(name, part, inside) for name, part in reversed(held)]
