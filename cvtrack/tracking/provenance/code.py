"""The code that an evaluation's objects use: the user's own, hashed, and packages, by name."""

import ast
import re
import sys
import warnings
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.machinery import SourceFileLoader
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from cvtrack.common.hashing import short_hash
from cvtrack.common.packages import import_name
from cvtrack.common.pickling import instructions
from cvtrack.common.user_code import is_user_module, user_file
from cvtrack.config.options import PLACEMENT_OPTIONS
from cvtrack.tracking.provenance.objects import hash_object, walk
from cvtrack.tracking.provenance.secrets import is_secret

_HARMLESS_ARGUMENTS = {"resume", *PLACEMENT_OPTIONS}


@dataclass
class UsedCode:
    modules: dict[str, str] = field(default_factory=dict)
    """The hash of each of the user's modules."""
    definitions: dict[str, str] = field(default_factory=dict)
    """The hash of each function or class that cannot be imported, and each value they use."""
    packages: set[str] = field(default_factory=set)
    files: list[Path] = field(default_factory=list)
    edited_modules: list[str] = field(default_factory=list)
    """Those whose files have changed since they were imported."""


class _ParsedModule(NamedTuple):
    digest: str
    imports: list[str]
    starters: set[str]
    """The names of its functions that start an evaluation."""


def code_used_by(objects: Any) -> UsedCode:
    used = UsedCode()
    modules = set()

    def add_definition(title: str, value: Any) -> None:
        used.definitions[title] = hash_object([used.definitions.get(title), value])

    for name, value, owner in walk(objects):
        if isinstance(value, ModuleType):
            modules.add(value.__name__)
        elif isinstance(value, CodeType):
            modules |= {step.argval for step in instructions(value) if step.opname == "IMPORT_NAME"}
        elif import_name(value):
            modules.add(getattr(value, "__module__", None) or "numpy")
        elif isinstance(value, type | FunctionType):
            modules.add(str(value.__module__))
            if is_user_module(str(value.__module__)) and not isinstance(owner, type):
                add_definition(f"code of {value.__qualname__.rpartition('<locals>.')[2]}", value)
        elif _is_users_variable(name, owner) and not is_secret(name, value):
            add_definition(f"value of {name}", value)
    _add_modules(modules, used)
    return used


def _is_users_variable(name: Any, owner: Any) -> bool:
    """Return whether a name is written in the user's function. A key in its data is not stored."""
    if not isinstance(owner, FunctionType) or not isinstance(name, str):
        return False
    is_in_code = name in (*owner.__code__.co_names, *owner.__code__.co_freevars)
    return is_in_code and is_user_module(str(owner.__module__))


def _add_modules(names: Iterable[str], used: UsedCode) -> None:
    """Add those modules, the packages around them, and whatever the user's own modules import."""
    waiting, seen = sorted(names), {"", "__main__"}
    while waiting:
        name = waiting.pop()
        if name in seen:
            continue
        seen.add(name)
        parent = name.rpartition(".")[0]
        waiting.append(parent)
        file = user_file(name)
        if not file:
            used.packages.add(name.partition(".")[0])
            continue
        with suppress(OSError):  # it may have been deleted since it was imported
            source = file.read_bytes()
            parsed = _parse(source, package=name if file.stem == "__init__" else parent)
            used.modules[name] = parsed.digest
            if outdated := _functions_not_in_file(name, source, skipped=parsed.starters):
                used.modules[name] = hash_object([parsed.digest, outdated])
                used.edited_modules.append(name)
            used.files.append(file)
            waiting += parsed.imports


def _functions_not_in_file(module: str, source: bytes, skipped: Collection[str]) -> list[str]:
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
        hash_object(code)
        for code in codes
        if code.co_filename == file and code.co_name not in skipped
    }
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        in_file = walk(compile(source, module, "exec", dont_inherit=True))
        in_memory -= {hash_object(part) for _, part, _ in in_file if isinstance(part, CodeType)}
    return sorted(in_memory)


@lru_cache(256)
def _parse(source: bytes, package: str) -> _ParsedModule:
    """Hash a module without its comments, its layout and the arguments that change no number.

    Where `run` goes by another name than `cvtrack.run`, a second hash follows the first. Two
    versions of a module agree if either hash does.
    """
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # it is compiled, or in the middle of an edit
        return _ParsedModule(short_hash(source), [], set())
    imports = _imports(tree, package)
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    direct_starts = [call for call in calls if ast.unparse(call.func) == "cvtrack.run"]
    all_starts = [call for call in calls if _starts_evaluation(call, imports)]
    for call in calls:
        call.keywords = [keyword for keyword in call.keywords if not _resumes_run(keyword)]
    hashes = []
    for starts in (direct_starts, all_starts):
        for call in starts:
            call.keywords = [
                keyword for keyword in call.keywords if keyword.arg not in _HARMLESS_ARGUMENTS
            ]
        hashes.append(short_hash(ast.unparse(tree)))
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    starters = {
        function.name
        for function in functions
        if any(node in all_starts for node in ast.walk(function))
    }
    return _ParsedModule(" ".join(dict.fromkeys(hashes)), [name for _, name in imports], starters)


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
    ours = {"cvtrack"}
    ours |= {
        local.partition(".")[0] for local, full in imports if full.partition(".")[0] == "cvtrack"
    }
    if "*" in ours:
        ours |= {"run", "reproduce"}
    names = [
        node for node in (call.func, *call.args[:1]) if isinstance(node, ast.Name | ast.Attribute)
    ]
    return any(ast.unparse(name).partition(".")[0] in ours for name in names)


def _resumes_run(keyword: ast.keyword) -> bool:
    """Return whether an argument is `resume` with a run id, as in the user's wrapper of `run`."""
    return keyword.arg == "resume" and bool(
        re.fullmatch("'[0-9a-f]{32}'", ast.unparse(keyword.value))
    )
