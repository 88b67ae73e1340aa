"""The code that an evaluation's objects use: the user's own, hashed, and the installed packages, by name."""

import ast
import re
import sys
import warnings
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import sha256
from importlib.machinery import SourceFileLoader
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from cvtrack.common.pickling import instructions
from cvtrack.common.user_code import is_user_module, user_file
from cvtrack.common.writing_names import name_of
from cvtrack.config.options import Options, Procedure
from cvtrack.tracking.provenance.objects import digest, walk
from cvtrack.tracking.provenance.secrets import is_secret

_NO_NUMBER = {"resume", *Options.model_fields} - {*Procedure.model_fields}


@dataclass
class Code:
    modules: dict[str, str] = field(default_factory=dict)
    """The hash of each of the user's modules."""
    definitions: dict[str, str] = field(default_factory=dict)
    """The hash of each function or class that cannot be imported, and of each value that they refer to."""
    packages: set[str] = field(default_factory=set)
    files: list[Path] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    """The modules whose files have changed since they were imported."""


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
    return is_user_module(str(definition.__module__))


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
        if not (file := user_file(name)):
            code.packages.add(name.partition(".")[0])
            continue
        with suppress(OSError):  # deleted since it was imported
            package = name if file.stem == "__init__" else name.rpartition(".")[0]
            source = file.read_bytes()
            code.modules[name], imports, starters = _read(source, package)
            if edited := _edited_since_import(name, source, starters):
                code.modules[name] = digest([code.modules[name], edited])
                code.edited.append(name)
            code.files.append(file)
            waiting += imports


def _edited_since_import(module: str, source: bytes, skipped: Collection[str]) -> list[str]:
    """Return the hash of each function of a loaded module that its file no longer has."""
    loaded = sys.modules.get(module)
    if type(getattr(loaded, "__loader__", None)) is not SourceFileLoader:
        return []
    members = list(vars(loaded).values())
    members += [
        method for owner in members if isinstance(owner, type) for method in vars(owner).values()
    ]
    codes = [member.__code__ for member in members if isinstance(member, FunctionType)]
    file = vars(loaded)["__file__"]
    in_memory = {
        digest(code) for code in codes if code.co_filename == file and code.co_name not in skipped
    }
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        in_file = walk(compile(source, module, "exec", dont_inherit=True))
        in_memory -= {digest(part) for _, part, _ in in_file if isinstance(part, CodeType)}
    return sorted(in_memory)


@lru_cache(256)
def _read(source: bytes, package: str) -> tuple[str, list[str], set[str]]:
    """Return a module's hash, the names that it imports, and its functions that start an evaluation.

    The hash leaves out comments, layout, and the arguments of `run` that change no number. Where `run` goes by another
    name than `cvtrack.run`, a second hash follows the first. Two versions of a module agree if either hash does.
    """
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # compiled, or in the middle of an edit
        return sha256(source).hexdigest()[:16], [], set()
    imports = _imports(tree, package)
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    starts = [call for call in calls if _starts_evaluation(call, imports)]
    for call in calls:
        call.keywords = [keyword for keyword in call.keywords if not _names_a_run(keyword)]
    hashes = []
    for cleared in ([call for call in calls if ast.unparse(call.func) == "cvtrack.run"], starts):
        for call in cleared:
            call.keywords = [keyword for keyword in call.keywords if keyword.arg not in _NO_NUMBER]
        hashes.append(sha256(ast.unparse(tree).encode()).hexdigest()[:16])
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    starters = {
        function.name
        for function in functions
        if any(node in starts for node in ast.walk(function))
    }
    return " ".join(dict.fromkeys(hashes)), [name for _, name in imports], starters


def _imports(tree: ast.AST, package: str) -> list[tuple[str, str]]:
    """Return each local name that an import binds, with the full name that it stands for."""
    found = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found += [(alias.asname or alias.name, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = resolve_name("." * node.level + (node.module or ""), package)
                found += [
                    (alias.asname or alias.name, f"{base}.{alias.name}") for alias in node.names
                ]
    return found


def _starts_evaluation(call: ast.Call, imports: list[tuple[str, str]]) -> bool:
    """Return whether a call is to a function of cvtrack, or passes one on as `partial` does."""
    ours = {
        local.partition(".")[0] for local, full in imports if full.partition(".")[0] == "cvtrack"
    }
    ours.add("cvtrack")
    if "*" in ours:
        ours |= {"run", "reproduce"}
    names = [
        node for node in (call.func, *call.args[:1]) if isinstance(node, ast.Name | ast.Attribute)
    ]
    return any(ast.unparse(name).partition(".")[0] in ours for name in names)


def _names_a_run(keyword: ast.keyword) -> bool:
    """Return whether an argument is `resume` with a run id, as in a call to the user's own wrapper of `run`."""
    return keyword.arg == "resume" and bool(
        re.fullmatch("'[0-9a-f]{32}'", ast.unparse(keyword.value))
    )
