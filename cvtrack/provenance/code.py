"""The code that an evaluation's objects use: the user's own, hashed, and the installed packages, by name."""

import ast
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import sha256
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from cvtrack.own_code import is_library_file
from cvtrack.provenance.contents import digest, instructions, walk
from cvtrack.provenance.secrets import is_secret
from cvtrack.spec.options import Options, Procedure
from cvtrack.spec.writing_names import name_of

_NO_NUMBER = {"resume", *Options.model_fields} - {*Procedure.model_fields}


@dataclass
class Code:
    modules: dict[str, str] = field(default_factory=dict)
    """The hash of each of the user's modules."""
    definitions: dict[str, str] = field(default_factory=dict)
    """The hash of each function or class that cannot be imported, and of each value that they refer to."""
    packages: set[str] = field(default_factory=set)
    files: list[Path] = field(default_factory=list)


def code_in(objects: Any) -> Code:
    code, modules = Code(), set()

    def define(what: str, value: Any) -> None:
        code.definitions[what] = digest([code.definitions.get(what), value])

    for name, value, owner in walk(objects):
        if isinstance(value, ModuleType):
            modules.add(value.__name__)
        elif isinstance(value, CodeType):
            modules |= {it.argval for it in instructions(value) if it.opname == "IMPORT_NAME"}
        elif name_of(value):
            modules.add(getattr(value, "__module__", None) or "numpy")
        elif isinstance(value, type | FunctionType):
            modules.add(str(value.__module__))
            if _is_own(value) and not isinstance(owner, type):
                define(f"code of {value.__qualname__.rpartition('<locals>.')[2]}", value)
        elif _is_variable(name, owner) and not is_secret(name, value):
            define(f"value of {name}", value)
    _follow(modules, code)
    return code


def _is_own(definition: type | FunctionType) -> bool:
    return definition.__module__ == "__main__" or bool(own_file(str(definition.__module__)))


def _is_variable(name: Any, owner: Any) -> bool:
    """Whether the user's function has that name in it. A key in its data must not be stored."""
    if not isinstance(owner, FunctionType) or not isinstance(name, str):
        return False
    return name in (*owner.__code__.co_names, *owner.__code__.co_freevars) and _is_own(owner)


def _follow(names: Iterable[str], code: Code) -> None:
    """Take in those modules, the packages around them, and whatever the user's own modules import."""
    waiting, seen = sorted(names), {"", "__main__"}
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])
        if not (file := own_file(name)):
            code.packages.add(name.partition(".")[0])
            continue
        with suppress(OSError):  # deleted since it was imported
            package = name if file.stem == "__init__" else name.rpartition(".")[0]
            code.modules[name], imports = _read(file.read_bytes(), package)
            code.files.append(file)
            waiting += imports


def own_file(module: str) -> Path | None:
    """The module's file, unless it is part of Python, cvtrack or an installed package. Nothing is imported."""
    top, *below = module.split(".")
    if top == "cvtrack" or top in sys.builtin_module_names:
        return None
    file = getattr(sys.modules.get(module), "__file__", None)
    if module not in sys.modules:
        folders: Any = None
        for name in (top, *below):
            if not (found := PathFinder.find_spec(name, folders)):
                return None
            file, folders = found.origin, [*(found.submodule_search_locations or ())] if found.origin else None
            folders = [str(Path(it, name)) for it in sys.path] if folders is None else folders
    return Path(file) if file and not is_library_file(file) else None


@lru_cache(256)
def _read(source: bytes, package: str) -> tuple[str, list[str]]:
    """The hash of a module, without its comments, its layout, or the arguments of `run` that change no number."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # compiled, or in the middle of an edit
        return sha256(source).hexdigest()[:16], []
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "cvtrack.run":
            node.keywords = [it for it in node.keywords if it.arg not in _NO_NUMBER]
        elif isinstance(node, ast.Import):
            imports += [it.name for it in node.names]
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = resolve_name("." * node.level + (node.module or ""), package)
                imports += [f"{base}.{it.name}" for it in node.names]
    return sha256(ast.unparse(tree).encode()).hexdigest()[:16], imports
