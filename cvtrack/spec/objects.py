"""Python objects from their spelling in an experiment file."""

import pkgutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import Any

from cvtrack.errors import KeyedError, suggestion
from cvtrack.spec.yaml_text import KeyPath

RANGE_KEYS = ("low", "high", "log", "step", "choices")


def check_keys(given: Any, allowed: tuple[str, ...], at: KeyPath) -> None:
    if not isinstance(given, dict):
        raise KeyedError(at, f"is {given!r:.60}, but should hold keys such as {', '.join(allowed)}.")
    for key in given:
        if key not in allowed:
            raise KeyedError((*at, key), f"is not a known key here. {suggestion(key, allowed)}")


def imported(name: Any, at: KeyPath) -> Any:
    if not isinstance(name, str) or "." not in name.strip("."):
        raise KeyedError(at, f"is {name!r}. Give a full name, such as sklearn.svm.SVC or my_module.MyModel.")
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:  # importing runs the user's module, which may raise anything
        hint = "Install it, or put the module beside this file."
        with suppress(Exception):
            owner, _, last = name.rpartition(".")
            hint = suggestion(last, [it for it in dir(pkgutil.resolve_name(owner)) if not it.startswith("_")])
        raise KeyedError(at, f"cannot be imported ({type(error).__name__}: {error}). {hint}") from error


@dataclass(frozen=True)
class Builder:
    importer: Callable[[Any, KeyPath], Any] = imported
    """Every name in the file passes through it."""

    def value(self, given: Any, at: KeyPath) -> Any:
        """A literal, with `{class, params}`, `{function}`, `{tuple}` and `{value}` built wherever they occur."""
        if isinstance(given, list):
            return [self.value(item, (*at, position)) for position, item in enumerate(given)]
        if not isinstance(given, dict):
            return given
        if "class" in given:
            check_keys(given, ("class", "params"), at)
            return self.instance(given["class"], given.get("params") or {}, at)
        if set(given) == {"function"}:
            return self.importer(given["function"], (*at, "function"))
        if set(given) == {"tuple"} and isinstance(given["tuple"], list):
            return tuple(self.value(given["tuple"], (*at, "tuple")))
        if set(given) == {"value"}:
            return given["value"]
        if any(key in RANGE_KEYS for key in given):
            raise KeyedError(at, "cannot be tuned here. Tune it in the model's `params`, by its path (step__name).")
        return {key: self.value(item, (*at, key)) for key, item in given.items()}

    def instance(self, name: Any, params: Any, at: KeyPath, **built: Any) -> Any:
        """`built` holds arguments that need no more building."""
        kind = self.importer(name, (*at, "class"))
        if not callable(kind):
            raise KeyedError((*at, "class"), f"is {name!r}, which is not a class. Name the class inside it.")
        if not isinstance(params, dict):
            raise KeyedError((*at, "params"), "should hold parameter names and their values.")
        known = signature(kind).parameters
        arguments = {key: self.value(value, (*at, "params", key)) for key, value in params.items()} | built
        for key, value in arguments.items():
            if key not in known and not any(it.kind is Parameter.VAR_KEYWORD for it in known.values()):
                raise KeyedError((*at, "params", key), f"is not a parameter of {name}. {suggestion(key, known)}")
            arguments[key] = like(known[key].default if key in known else None, value)
        try:
            return kind(**arguments)
        except (TypeError, ValueError) as error:
            raise KeyedError(at, f"cannot be built: {error}. Check its `params`.") from error


def like(default: Any, value: Any) -> Any:
    """YAML has only lists, and some parameters, such as `ngram_range`, insist on a tuple."""
    return tuple(value) if isinstance(default, tuple) and isinstance(value, list) else value
