"""Sending the user's own code to machines that do not have the user's files."""

import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import EXTENSION_SUFFIXES
from inspect import isclass, isfunction
from pathlib import Path
from types import ModuleType

import cloudpickle


@contextmanager
def own_code_by_value() -> Iterator[frozenset[str]]:
    """Make pickles hold the code of the user's modules. Yields its classes and functions, as `module:name`."""
    modules = _own_modules()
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


def _own_modules() -> list[ModuleType]:
    """Those from outside the installation. A package with compiled parts cannot travel, and counts as a library."""
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    outside = {
        module: Path(file)
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType and module.__name__ == name
        if (file := vars(module).get("__file__")) and not file.startswith(tuple(installed))
    }
    compiled = [module for module, path in outside.items() if path.name.endswith(tuple(EXTENSION_SUFFIXES))]
    libraries = {"cvtrack", *map(_package, compiled)}
    return [it for it, path in outside.items() if _package(it) not in libraries and "site-packages" not in path.parts]


def _package(module: ModuleType) -> str:
    return module.__name__.partition(".")[0]
