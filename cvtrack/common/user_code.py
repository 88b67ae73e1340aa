"""Telling the user's own code from libraries."""

import csv
import os
import sys
from contextlib import suppress
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES, PathFinder
from pathlib import Path

_STANDARD_LIBRARY = Path(os.__file__).resolve().parent


def user_file(module: str) -> Path | None:
    """Return the file of one of the user's own modules, and else None. Nothing is imported."""
    top_level = module.partition(".")[0]
    if top_level == "cvtrack" or top_level in sys.builtin_module_names:
        return None
    file = (
        getattr(sys.modules[module], "__file__", None)
        if module in sys.modules
        else _find_file(module)
    )
    return Path(file) if isinstance(file, str) and not _is_library_file(file) else None


def is_user_module(module: str) -> bool:
    """Return whether a module is the user's script, or a file that no installer put there."""
    if module == "__main__" or user_file(module):
        return True
    loaded = sys.modules.get(module)
    if loaded is None or getattr(loaded, "__file__", None):
        return False
    # A folder without `__init__.py` is a package that has no file.
    return any(not _is_library_file(folder) for folder in getattr(loaded, "__path__", None) or ())


def is_portable(module: str) -> bool:
    """Return whether a module is the user's and can be pickled whole, so is not compiled."""
    if not is_user_module(module):
        return False
    package = sys.modules.get(module.partition(".")[0])
    places = getattr(package, "__path__", None) or [getattr(package, "__file__", None) or ""]
    return not any(_has_compiled_code(place) for place in places)


def loaded_user_modules() -> list[str]:
    """Return the names of the user's modules that have been imported, without the main script."""
    return [
        name
        for name in list(sys.modules)
        if name not in ("__main__", "__mp_main__") and user_file(name)
    ]


def _find_file(module: str) -> str | None:
    file, folders = None, None
    for name in module.split("."):
        spec = PathFinder.find_spec(name, folders)
        if not spec:
            return None
        file = spec.origin
        if file:
            folders = list(spec.submodule_search_locations or ())
        else:
            folders = [str(Path(folder, name)) for folder in folders or sys.path]
    return file


@cache
def _is_library_file(file: str) -> bool:
    path = Path(file).absolute()
    if not {"site-packages", "dist-packages"}.isdisjoint(path.parts):
        return True
    # Links are followed, since Homebrew and others reach Python through one.
    if path.resolve().is_relative_to(_STANDARD_LIBRARY):
        return True
    return any(path.relative_to(folder) in _installed_paths(folder) for folder in path.parents)


@cache
def _installed_paths(folder: Path) -> frozenset[Path]:
    """Return the relative paths that an installer, such as `pip --target`, put into a folder."""
    paths: set[Path] = set()
    with suppress(OSError):
        for record in folder.glob("*.dist-info/RECORD"):
            paths.update(
                Path(row[0]) for row in csv.reader(record.read_text("utf-8").splitlines()) if row
            )
    return frozenset(paths | {path.parent for path in paths})


@cache
def _has_compiled_code(place: str) -> bool:
    suffixes = tuple(EXTENSION_SUFFIXES)
    return place.endswith(suffixes) or any(
        name.endswith(suffixes) for *_, names in os.walk(place) for name in names
    )
