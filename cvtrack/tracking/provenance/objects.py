"""What a Python object is made of, so that it can be hashed and searched.

A pickle will not do for the hash. It holds line numbers, and depends on the order of sets and on
which equal objects happen to be one. Runs store these hashes, so the texts here must not change.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray
from scipy import sparse
from sklearn.utils import check_random_state

from cvtrack.adapters import scikit_learn_private
from cvtrack.adapters.registry import adapter_for
from cvtrack.common.hashing import short_hash
from cvtrack.common.packages import import_name
from cvtrack.common.pickling import instructions
from cvtrack.common.text import is_plain
from cvtrack.common.user_code import is_portable
from cvtrack.config.space import to_python_scalar
from cvtrack.config.yaml.pickles import MOVED_CLASSES
from cvtrack.data.fingerprint import hash_column, hash_features
from cvtrack.tracking.provenance.secrets import is_secret

PARAMS_WITHOUT_EFFECT = ("n_jobs", "verbose", "verbosity")
"""They change no number. The engine sets `n_jobs` itself."""

COLLECTIONS = (list, tuple, dict, set, frozenset, np.ndarray, pd.Index)

Parts = list[tuple[Any, Any]]
"""The objects inside another, each after the name that it is kept under, or None."""

_MAX_DEPTH = 80
_MAX_PLAIN_ITEMS = 5_000
_CLASS_BOOKKEEPING = {  # set by Python or by pickling, or about the class's place in its file
    "__abstractmethods__", "__annotate_func__", "__annotations__", "__annotations_cache__",
    "__dataclass_fields__", "__dict__", "__doc__", "__firstlineno__", "__module__",
    "__orig_bases__",
    "__parameters__", "__slotnames__", "__slots__", "__static_attributes__", "__weakref__",
    "_abc_impl",
}  # fmt: skip
_GLOBAL_RANDOM = check_random_state(None)
_FIRST_NAMES = {new: old for old, new in MOVED_CLASSES.items()}


def hash_object(value: Any) -> str:
    """Return a hash that is the same in every process for objects that behave alike.

    Secrets are no part of it.
    """
    hashes: dict[int, str] = {}
    kept_alive = []  # so that no id is used twice

    def visit(value: Any, depth: int) -> str:
        value = to_python_scalar(value)
        if is_plain(value):
            return repr(value)
        if id(value) not in hashes and depth < _MAX_DEPTH:
            kept_alive.append(value)
            hashes[id(value)] = "itself"  # which is what a cycle finds
            label, parts = _decompose(value)
            texts = [describe_part(name, part, depth + 1) for name, part in parts]
            if isinstance(value, set | frozenset):
                texts.sort()
            hashes[id(value)] = short_hash(repr((label, texts)))
        return hashes.get(id(value), "deep")

    def describe_part(name: Any, part: Any, depth: int) -> str:
        content = "" if is_secret(name, part) else visit(part, depth)
        return f"{name if isinstance(name, str) else ''}={content}"

    return visit([value], 0)


def walk(
    value: Any, pickled: bool = False, by_value: bool = False
) -> Iterator[tuple[Any, Any, Any]]:
    """Yield everything in `value`: its name, itself, and the nearest non-collection around it.

    If it is to be `pickled`, an estimator brings all its attributes, and not only its parameters.
    With `by_value`, the user's modules, classes and functions bring their contents too. A long
    collection of plain values is not entered, as it may be a whole data set.
    """
    seen: dict[tuple[int, int], Any] = {}
    stack: list[tuple[Any, Any, Any]] = [(None, value, None)]
    while stack:
        name, value, owner = stack.pop()
        yield name, value, owner
        owner_of_parts = owner if isinstance(value, COLLECTIONS) else value
        key = id(value), id(owner_of_parts)
        if _is_leaf(value) or key in seen:
            continue
        seen[key] = value
        parts = (by_value and _user_code_parts(value)) or _decompose(value)[1]
        if pickled and is_unfitted(value):
            parts += getattr(value, "__dict__", {}).items()
        if len(parts) <= _MAX_PLAIN_ITEMS or not all(is_plain(part) for _, part in parts):
            stack += [(name, part, owner_of_parts) for name, part in reversed(parts)]


def is_estimator(value: Any) -> bool:
    return not isinstance(value, type | ModuleType) and hasattr(type(value), "get_params")


def is_unfitted(value: Any) -> bool:
    """Return whether a value is an estimator of which its parameters say all."""
    is_cloned_afresh = is_estimator(value) and scikit_learn_private.has_usual_clone(value)
    return is_cloned_afresh and not adapter_for(value).is_fitted(value)


def is_table(value: Any) -> bool:
    return isinstance(value, pd.DataFrame | pd.Series | ExtensionArray) or sparse.issparse(value)


def _is_leaf(value: Any) -> bool:
    return (
        is_plain(value)
        or is_table(value)
        or (isinstance(value, np.ndarray) and value.dtype != object)
    )


def _decompose(value: Any) -> tuple[str, Parts]:
    """Return a text for what is particular to an object, and the objects that it holds."""
    if is_plain(value) or isinstance(value, bytes | bytearray | np.generic):
        return repr(value), []
    if isinstance(value, np.ndarray):
        return _decompose_array(value)
    if is_table(value):
        return str(
            hash_features(pd.Series(value) if isinstance(value, ExtensionArray) else value)
        ), []
    if type(value) in (list, tuple) or isinstance(value, pd.Index):
        return "list", _unnamed(value)
    if type(value) in (set, frozenset):
        return "set", _unnamed(value)
    if type(value) in (dict, MappingProxyType):
        return "dict", [part for key, item in value.items() for part in ((None, key), (key, item))]
    if isinstance(value, ModuleType):
        return value.__name__, []
    if name := import_name(value):
        return _FIRST_NAMES.get(name, name), []
    return _decompose_code(value) or _decompose_instance(value)


def _decompose_array(array: np.ndarray) -> tuple[str, Parts]:
    if array.dtype.names:  # the padding between its fields is arbitrary
        return "records", [(name, array[name]) for name in array.dtype.names]
    if array.dtype == object:
        return f"array {array.shape}", _unnamed(array.ravel())
    return f"array {array.shape} {tuple(hash_column(np.asarray(array).ravel()))}", []


def _decompose_code(value: Any) -> tuple[str, Parts] | None:
    if isinstance(value, CodeType):
        shape = (
            value.co_code,
            value.co_exceptiontable,
            value.co_names,
            value.co_varnames,
            value.co_argcount,
        )
        return repr(shape), _unnamed(value.co_consts)
    if isinstance(value, FunctionType):
        return "function", _function_parts(value)
    if isinstance(value, type):
        members = [
            (name, member)
            for name, member in sorted(vars(value).items())
            if name not in _CLASS_BOOKKEEPING
        ]
        return f"class {value.__name__}", [(None, value.__bases__), *members]
    if isinstance(value, partial):
        return "partial", [*_unnamed([value.func, value.args]), *value.keywords.items()]
    if isinstance(value, property):
        return "property", _unnamed([value.fget, value.fset])
    if isinstance(value, staticmethod | classmethod):
        return type(value).__name__, _unnamed([value.__func__])
    if isinstance(value, cached_property):
        return "cached property", _unnamed([value.func])
    return None


def _function_parts(function: FunctionType) -> Parts:
    """Return a function's code, the globals and closure it uses, its defaults and attributes."""
    code = function.__code__
    loaded = {
        step.argval for step in instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    }
    parts: Parts = [(None, code)]
    parts += [
        (name, function.__globals__[name]) for name in sorted(loaded & function.__globals__.keys())
    ]
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it is not assigned yet
            parts.append((name, cell.cell_contents))
    arguments = code.co_varnames[: code.co_argcount]
    parts += zip(reversed(arguments), reversed(function.__defaults__ or ()), strict=False)
    return [*parts, *(function.__kwdefaults__ or {}).items(), *vars(function).items()]


def _decompose_instance(value: Any) -> tuple[str, Parts]:
    kind = type(value)
    if is_unfitted(value):
        params = sorted(value.get_params(deep=False).items())
        effective = [(name, param) for name, param in params if name not in PARAMS_WITHOUT_EFFECT]
        # `clone` keeps these three too.
        output = scikit_learn_private.output_setting(value)
        requests = scikit_learn_private.metadata_request(value)
        callbacks = scikit_learn_private.callbacks(value)
        return f"estimator {output} {requests}", [*_unnamed([kind, callbacks]), *effective]
    if value is os.environ or value is _GLOBAL_RANDOM:  # which every SciPy distribution holds
        return kind.__name__, []
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # a lock or an open file, which holds no setting
        return kind.__name__, []
    if isinstance(reduced, str):
        return reduced, _unnamed([getattr(value, "__wrapped__", None)])
    return "object", _unnamed(
        list(part) if isinstance(part, Iterator) else part for part in reduced
    )


def _user_code_parts(value: Any) -> Parts:
    """Return what a copy of the user's module, class or function holds. It is empty for others."""
    if isinstance(value, ModuleType) and is_portable(value.__name__):
        return [(name, member) for name, member in vars(value).items() if not name.startswith("__")]
    if isinstance(value, type | FunctionType) and is_portable(str(value.__module__)):
        decomposed = _decompose_code(value)
        return decomposed[1] if decomposed else []
    wrapped = getattr(value, "__dict__", {}).get("__wrapped__") if callable(value) else None
    if isinstance(wrapped, FunctionType) and is_portable(str(wrapped.__module__)):
        return _unnamed([wrapped])
    return []


def _unnamed(values: Iterable[Any]) -> Parts:
    return [(None, value) for value in values]
