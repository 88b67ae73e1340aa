"""Telling the user's own code from libraries, and sending it to machines that do not have the user's files."""

import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from inspect import isclass, isfunction
from pathlib import Path
from types import ModuleType

import cloudpickle


@cache
def is_library_file(file: str) -> bool:
    path = Path(file)
    return bool({"site-packages", "dist-packages"} & {*path.parts}) or path.is_relative_to(sysconfig.get_path("stdlib"))


@contextmanager
def own_code_by_value() -> Iterator[frozenset[str]]:
    """Make pickles hold the code of the user's modules. Yields its classes and functions, as `module:name`."""
    modules = loaded_user_modules()
    added = [it for it in modules if it.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield frozenset(
            f"{module.__name__}:{name}"
            for module in modules
            for name, value in list(vars(module).items())
            if (isclass(value) or isfunction(value))
            and (value.__module__, value.__qualname__) == (module.__name__, name)
        )
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


def loaded_user_modules() -> list[ModuleType]:
    """Those from outside the installation. A package with compiled parts cannot travel, and counts as a library."""
    outside = {
        module: Path(file)
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType and module.__name__ == name
        if (file := vars(module).get("__file__")) and not is_library_file(file)
    }
    compiled = [module for module, path in outside.items() if path.name.endswith(tuple(EXTENSION_SUFFIXES))]
    libraries = {"cvtrack", *map(_package, compiled)}
    return [module for module in outside if _package(module) not in libraries]


def _package(module: ModuleType) -> str:
    return module.__name__.partition(".")[0]
