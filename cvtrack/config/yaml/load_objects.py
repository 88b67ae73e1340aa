"""Building Python objects from the settings in an experiment file."""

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

from cvtrack.common.errors import describe_error, did_you_mean, show_argument
from cvtrack.common.validation import KeyPath
from cvtrack.config.yaml.pickles import from_pickle_text
from cvtrack.exceptions import OptionError

RANGE_KEYS = ("low", "high", "log", "step", "choices")


def _explicit_splits(splits: list[dict[str, Any]]) -> list[list[np.ndarray]]:
    return [
        [np.array(str(split[side]).split(), int) for side in ("train", "test")] for split in splits
    ]


_COLLECTIONS: dict[str, Callable[..., Any]] = {
    "tuple": tuple,
    "set": set,
    "slice": lambda items: slice(*items),
    "array": lambda items, dtype=None: np.array(items, dtype),
    "splits": _explicit_splits,
}

KEYWORDS = {"class", "function", "value", *_COLLECTIONS, *RANGE_KEYS}
"""The keys that can make a mapping mean something other than itself."""

_SETTER = re.compile(r"set_(output|[a-z_]+_request)")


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
class ObjectBuilder:
    """Builds objects from settings. Each method takes the `path` of those settings, for errors."""

    check_name: Callable[[Any, KeyPath], None] = lambda name, path: None
    """Sees every name in the file before it is looked up, and may raise."""
    X: Any = None
    """The features, for pickled code that referred to them."""

    def resolve(self, name: Any, path: KeyPath) -> Any:
        """Return what a `class` or `function` key names.

        In a stored file, the name may also be `{pickle}`, `{secret}` or `{withheld}`.
        """
        if isinstance(name, Given):
            return name.value
        self.check_name(name, path)
        match name:
            case {"pickle": str(text)}:
                return from_pickle_text(text, self.X, path)
            case {"secret": str(key)}:
                variable = secret_variable(key)
                if variable not in os.environ:
                    raise OptionError(
                        path[:-1],
                        f"is a secret, which was not stored. Set {variable} to its value.",
                    )
                return os.environ[variable]
            case {"withheld": reason}:
                raise OptionError(path[:-1], f"was not stored, as {reason}. Fill it in.")
        return _import(name, path)

    def value(self, given: Any, path: KeyPath) -> Any:
        """Return a literal, with `{class, params}`, `{function}`, `{tuple}` and the like built."""
        if isinstance(given, list):
            return [self.value(item, (*path, position)) for position, item in enumerate(given)]
        if not isinstance(given, dict):
            return given
        if "class" in given:
            check_keys(given, ("class", "params"), path)
            return self.instance(given["class"], given.get("params") or {}, path)
        if set(given) == {"function"}:
            return self.resolve(given["function"], (*path, "function"))
        if set(given) == {"value"}:
            return given["value"]
        for form in _COLLECTIONS:
            if given.keys() - {"dtype"} == {form} and isinstance(given[form], list):
                return self._collection(form, given, (*path, form))
        if any(key in RANGE_KEYS for key in given):
            raise OptionError(
                path,
                "cannot be tuned here. Tune it in the model's `params`, by its path (step__name).",
            )
        return {key: self.value(item, (*path, key)) for key, item in given.items()}

    def instance(self, name: Any, params: Any, path: KeyPath, **built: Any) -> Any:
        """Return an instance of a class. `built` holds arguments that need no more building.

        Params named `set_output` or `set_*_request` are calls to make on the new instance.
        """
        kind = self.resolve(name, (*path, "class"))
        if not callable(kind):
            raise OptionError(
                (*path, "class"), f"is {name!r}, which is not a class. Name the class inside it."
            )
        if not isinstance(params, dict):
            raise OptionError((*path, "params"), "should hold parameter names and their values.")
        values = {key: self.value(value, (*path, "params", key)) for key, value in params.items()}
        known = signature(kind).parameters
        takes_any = any(parameter.kind is Parameter.VAR_KEYWORD for parameter in known.values())

        arguments, setters = {}, {}
        for key, value in (values | built).items():
            if _SETTER.fullmatch(str(key)):
                setters[key] = value
            elif key in known or takes_any:
                arguments[key] = like_default(known[key].default if key in known else None, value)
            else:
                raise OptionError(
                    (*path, "params", key),
                    f"is not a parameter of {name}. {did_you_mean(key, known)}",
                )
        try:
            instance = kind(**arguments)
            for method, options in setters.items():
                with config_context(enable_metadata_routing=True):
                    getattr(instance, method)(**options)
        except (TypeError, ValueError, AttributeError) as error:
            raise OptionError(path, f"cannot be built: {error}. Check its `params`.") from error
        return instance

    def sampler(self, given: str | dict[str, Any]) -> Any:
        """Return the option `sampler`. A `{class, params}` becomes a function from a seed."""
        path = ("sampler",)
        if isinstance(given, str) or "function" in given:
            return self.value(given, path)
        check_keys(given, ("class", "params"), path)
        params = given.get("params") or {}
        kind = type(self.instance(given.get("class"), params, path, seed=0))
        built = {key: self.value(value, (*path, "params", key)) for key, value in params.items()}
        return Seeded(kind, built)

    def _collection(self, form: str, given: dict[str, Any], path: KeyPath) -> Any:
        items = self.value(given[form], path)
        options = {key: value for key, value in given.items() if key != form}
        try:
            return _COLLECTIONS[form](items, **options)
        except (TypeError, ValueError, KeyError) as error:
            raise OptionError(path, f"cannot be built: {error}. Check its items.") from error


def check_keys(given: Any, allowed: tuple[str, ...], path: KeyPath) -> None:
    """Raise `OptionError` unless `given` is a mapping that has only the allowed keys."""
    if not isinstance(given, dict):
        raise OptionError(
            path, f"is {show_argument(given)}, but should hold keys such as {', '.join(allowed)}."
        )
    for key in given:
        if key not in allowed:
            raise OptionError(
                (*path, key), f"is not a known key here. {did_you_mean(key, allowed)}"
            )


def secret_variable(key: str) -> str:
    """Return the environment variable for a secret. Its prefix keeps a file from reading others."""
    return "CVTRACK_SECRET_" + re.sub(r"\W+", "_", key).upper()


def like_default(default: Any, value: Any) -> Any:
    """Return a list as a tuple if the default is one. YAML has only lists."""
    return tuple(value) if isinstance(default, tuple) and isinstance(value, list) else value


def _import(name: Any, path: KeyPath) -> Any:
    if not isinstance(name, str) or "." not in name.strip("."):
        raise OptionError(
            path, f"is {name!r}. Give a full name, such as sklearn.svm.SVC or my_module.MyModel."
        )
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:  # importing runs the user's module, which may raise anything
        hint = "Install it, or put the module beside this file."
        with suppress(Exception):
            module, _, wanted = name.rpartition(".")
            members = dir(pkgutil.resolve_name(module))
            hint = did_you_mean(
                wanted, [member for member in members if not member.startswith("_")]
            )
        raise OptionError(path, f"cannot be imported ({describe_error(error)}). {hint}") from error
