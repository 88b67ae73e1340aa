"""Python objects from their spelling in an experiment file."""

import os
import pkgutil
import re
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn import config_context

from cvtrack.config.yaml.document import KeyPath
from cvtrack.config.yaml.pickles import unpickled
from cvtrack.exceptions import KeyedError, describe, suggestion

RANGE_KEYS = ("low", "high", "log", "step", "choices")
_SETTER = re.compile(r"set_(output|[a-z_]+_request)")
_FORMS: dict[str, Callable[..., Any]] = {
    "tuple": tuple,
    "set": set,
    "slice": lambda items: slice(*items),
    "array": lambda items, dtype=None: np.array(items, dtype),
    "splits": lambda items: [
        [np.array(str(it[side]).split(), int) for side in ("train", "test")] for it in items
    ],
}
KEYWORDS = {"class", "function", "value", *_FORMS, *RANGE_KEYS}
"""The keys that can make a mapping mean something other than itself."""


def check_keys(given: Any, allowed: tuple[str, ...], at: KeyPath) -> None:
    if not isinstance(given, dict):
        raise KeyedError(
            at, f"is {given!r:.60}, but should hold keys such as {', '.join(allowed)}."
        )
    for key in given:
        if key not in allowed:
            raise KeyedError((*at, key), f"is not a known key here. {suggestion(key, allowed)}")


def imported(name: Any, at: KeyPath) -> Any:
    if not isinstance(name, str) or "." not in name.strip("."):
        raise KeyedError(
            at, f"is {name!r}. Give a full name, such as sklearn.svm.SVC or my_module.MyModel."
        )
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:  # importing runs the user's module, which may raise anything
        hint = "Install it, or put the module beside this file."
        with suppress(Exception):
            owner, _, last = name.rpartition(".")
            hint = suggestion(
                last, [it for it in dir(pkgutil.resolve_name(owner)) if not it.startswith("_")]
            )
        raise KeyedError(at, f"cannot be imported ({describe(error)}). {hint}") from error


@dataclass(frozen=True, eq=False)
class Given:
    """An object that is at hand, in the place of its name."""

    value: Any


@dataclass(frozen=True, eq=False)
class Seeded:
    """A function from a seed to a new object."""

    kind: Callable[..., Any]
    params: dict[str, Any]

    def __call__(self, seed: int) -> Any:
        return self.kind(**deepcopy(self.params) | {"seed": seed})


@dataclass(frozen=True, eq=False)
class Builder:
    admit: Callable[[Any, KeyPath], None] = lambda name, at: None
    """Sees every name in the file before it is looked up, and may raise."""
    X: Any = None
    """The features, for pickled code that referred to them."""

    def importer(self, name: Any, at: KeyPath) -> Any:
        """What `class` or `function` names. A stored file may have `{pickle}`, `{secret}` or `{withheld}` there."""
        if isinstance(name, Given):
            return name.value
        self.admit(name, at)
        match name:
            case {"pickle": str(text)}:
                return unpickled(text, self.X, at)
            case {"secret": str(key)}:
                if (variable := secret_variable(key)) not in os.environ:
                    raise KeyedError(
                        at[:-1], f"is a secret, which was not stored. Set {variable} to its value."
                    )
                return os.environ[variable]
            case {"withheld": reason}:
                raise KeyedError(at[:-1], f"was not stored, as {reason}. Fill it in.")
        return imported(name, at)

    def value(self, given: Any, at: KeyPath) -> Any:
        """A literal, with `{class, params}`, `{function}`, `{tuple}`, `{value}` and the like built where they occur."""
        if isinstance(given, list):
            return [self.value(item, (*at, position)) for position, item in enumerate(given)]
        if not isinstance(given, dict):
            return given
        if "class" in given:
            check_keys(given, ("class", "params"), at)
            return self.instance(given["class"], given.get("params") or {}, at)
        if set(given) == {"function"}:
            return self.importer(given["function"], (*at, "function"))
        if set(given) == {"value"}:
            return given["value"]
        for form in given.keys() & _FORMS.keys() if len(given.keys() - {"dtype"}) == 1 else ():
            if isinstance(given[form], list):
                items = self.value(given[form], (*at, form))
                try:
                    return _FORMS[form](
                        items, **{key: it for key, it in given.items() if key != form}
                    )
                except (TypeError, ValueError, KeyError) as error:
                    raise KeyedError(
                        (*at, form), f"cannot be built: {error}. Check its items."
                    ) from error
        if any(key in RANGE_KEYS for key in given):
            raise KeyedError(
                at,
                "cannot be tuned here. Tune it in the model's `params`, by its path (step__name).",
            )
        return {key: self.value(item, (*at, key)) for key, item in given.items()}

    def instance(self, name: Any, params: Any, at: KeyPath, **built: Any) -> Any:
        """`built` holds arguments that need no more building. `set_output` and `set_*_request` are called after."""
        kind = self.importer(name, (*at, "class"))
        if not callable(kind):
            raise KeyedError(
                (*at, "class"), f"is {name!r}, which is not a class. Name the class inside it."
            )
        if not isinstance(params, dict):
            raise KeyedError((*at, "params"), "should hold parameter names and their values.")
        known = signature(kind).parameters
        arguments = {
            key: self.value(value, (*at, "params", key)) for key, value in params.items()
        } | built
        setters = {
            key: arguments.pop(key) for key in list(arguments) if _SETTER.fullmatch(str(key))
        }
        for key, value in arguments.items():
            if key not in known and not any(
                it.kind is Parameter.VAR_KEYWORD for it in known.values()
            ):
                raise KeyedError(
                    (*at, "params", key), f"is not a parameter of {name}. {suggestion(key, known)}"
                )
            arguments[key] = like(known[key].default if key in known else None, value)
        try:
            made = kind(**arguments)
            for method, options in setters.items():
                with config_context(enable_metadata_routing=True):
                    getattr(made, method)(**options)
        except (TypeError, ValueError, AttributeError) as error:
            raise KeyedError(at, f"cannot be built: {error}. Check its `params`.") from error
        return made

    def seeded(self, given: dict[str, Any], at: KeyPath) -> Seeded:
        """For the `{class, params}` of a sampler, of which each search needs its own."""
        check_keys(given, ("class", "params"), at)
        params = given.get("params") or {}
        kind = type(self.instance(given.get("class"), params, at, seed=0))
        return Seeded(
            kind, {key: self.value(it, (*at, "params", key)) for key, it in params.items()}
        )


def secret_variable(key: str) -> str:
    """The prefix keeps a fetched file from reading any other variable."""
    return "CVTRACK_SECRET_" + re.sub(r"\W+", "_", key).upper()


def like(default: Any, value: Any) -> Any:
    """YAML has only lists, and some parameters, such as `ngram_range`, insist on a tuple."""
    return tuple(value) if isinstance(default, tuple) and isinstance(value, list) else value
