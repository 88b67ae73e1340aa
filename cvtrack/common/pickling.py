"""Pickles that give another process the user's code as it is in memory, not as it is on disk.

A file may have been edited since it was imported, and a module's variables may have been set from
outside. So the user's classes and functions are copied to a worker once, and put into their modules
there. Everything that is sent after that refers to them by name.
"""

import dis
import io
import pickle
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module
from importlib.util import resolve_name
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from cvtrack.common.host import shared_change
from cvtrack.common.packages import look_up
from cvtrack.common.user_code import is_portable

Name = tuple[str, str]
"""A module, and the qualified name of a class or function in it, or "" for the whole module."""

_CachedFunction = type(lru_cache(len))
_ABSENT = object()


@dataclass(frozen=True)
class Pickled:
    content: bytes = field(repr=False)
    user_code: frozenset[Name]
    """The user's modules, classes and functions that it copies or refers to."""
    packages: frozenset[str]
    """The installed packages that it refers to."""


def pickle_by_name(value: Any, buffers: list[pickle.PickleBuffer] | None = None) -> Pickled:
    """Pickle a value, referring to the user's code by name wherever it has one.

    With `buffers`, the memory of arrays is appended to that list and left out of the pickle.
    """
    return _Pickler(by_name=None, buffers=buffers).pickled(value)


def pickle_by_value(value: Any) -> Pickled:
    """Pickle a value with a copy of the user's code in it, so that it loads without their files."""
    return _Pickler(by_name=()).pickled(value)


def pickle_code(names: Collection[Name], known: Collection[Name] = ()) -> Pickled:
    """Pickle parts of the user's code and all that they use, for a process that has the `known`.

    The content loads as the argument of `code_installed`.
    """
    copied = set(names).difference(known)
    while True:  # what the code uses shows only once it is pickled
        pickled = _Pickler(by_name=known).pickled({name: look_up(*name) for name in sorted(copied)})
        used = pickled.user_code.difference(known)
        if used <= copied:
            return pickled
        copied |= used


@contextmanager
def code_installed(code: Mapping[Name, Any]) -> Iterator[None]:
    """Put copies of the user's code into their modules for a block, in place of the files'."""
    with ExitStack() as undo:
        for (module_name, name), copy in code.items():
            members = {name: copy} if name else vars(copy)
            namespace = vars(_module(module_name, undo))
            for key, member in members.items():
                if "." not in key and not key.startswith(
                    "__"
                ):  # a nested class comes with its outer one
                    _set(namespace, key, member, undo)
        yield


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the bytecode instructions of a function, and of the functions inside it."""
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from instructions(inner)


class _Pickler(cloudpickle.Pickler):
    """Refers by name to the user's code in `by_name` (None means all), and copies the rest."""

    def __init__(
        self, by_name: Collection[Name] | None, buffers: list[pickle.PickleBuffer] | None = None
    ) -> None:
        self._file = io.BytesIO()
        super().__init__(
            self._file, protocol=5, buffer_callback=None if buffers is None else buffers.append
        )
        self._by_name = by_name
        self._user_code: set[Name] = set()
        self._packages: set[str] = set()
        self._undo = ExitStack()

    def pickled(self, value: Any) -> Pickled:
        with self._undo:
            self.dump(value)
        return Pickled(self._file.getvalue(), frozenset(self._user_code), frozenset(self._packages))

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            name = value.__name__, ""
        elif isinstance(value, type | FunctionType | _CachedFunction):
            name = str(value.__module__), getattr(value, "__qualname__", "?")
        else:
            return NotImplemented
        module_name = name[0]
        if not is_portable(module_name):
            self._packages.add(module_name.partition(".")[0])
            return super().reducer_override(value)

        if look_up(*name) is value:
            self._user_code.add(name)
            self._user_code.add((module_name, name[1].partition(".")[0]))
            if self._by_name is None or name in self._by_name:
                return (
                    (import_module, (module_name,))
                    if isinstance(value, ModuleType)
                    else NotImplemented
                )
        if module_name in sys.modules:
            self._undo.enter_context(_pickled_by_value(sys.modules[module_name]))
        if isinstance(value, _CachedFunction):  # cloudpickle would refer to it by name
            return lru_cache(**value.cache_parameters()), (value.__wrapped__,)
        if isinstance(value, FunctionType):
            self._user_code.update((module, "") for module in _modules_imported_by(value))
        return super().reducer_override(value)


@shared_change
def _pickled_by_value(module: ModuleType) -> Iterator[None]:
    if module.__name__ in cloudpickle.list_registry_pickle_by_value():
        yield
        return
    cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        cloudpickle.unregister_pickle_by_value(module)


def _modules_imported_by(function: FunctionType) -> Iterator[str]:
    """Yield the loaded modules of the user's that a function imports when it is called."""
    steps = [step for step in instructions(function.__code__) if step.opname != "EXTENDED_ARG"]
    for position, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            level, members = steps[position - 2].argval, steps[position - 1].argval
            with suppress(ImportError):
                module = resolve_name(
                    "." * level + step.argval, function.__globals__.get("__package__")
                )
                names = [module, *(f"{module}.{member}" for member in members or ())]
                yield from (name for name in names if name in sys.modules and is_portable(name))


def _module(name: str, undo: ExitStack) -> ModuleType:
    """Import a module or, where its file is missing or broken, make an empty one."""
    with suppress(Exception, SystemExit):
        return import_module(name)
    module = ModuleType(name)
    _set(sys.modules, name, module, undo)
    parent, _, child = name.rpartition(".")
    if parent:
        _set(vars(_module(parent, undo)), child, module, undo)
    return module


def _set(namespace: dict[str, Any], key: str, value: Any, undo: ExitStack) -> None:
    before = namespace.get(key, _ABSENT)
    namespace[key] = value
    if before is _ABSENT:
        undo.callback(namespace.pop, key, None)
    else:
        undo.callback(namespace.__setitem__, key, before)
