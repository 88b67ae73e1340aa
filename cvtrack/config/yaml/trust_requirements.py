"""Listing what a stored experiment file needs beyond the known libraries."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from cvtrack.common.packages import import_name
from cvtrack.common.validation import KeyPath
from cvtrack.config.yaml.load_objects import Given, secret_variable
from cvtrack.config.yaml.trust import is_known, unsafe_arguments

OBJECT_KEYS = ("models", "scoring", "sampler", "outer", "inner", "enqueue", "baseline")
"""The keys of an experiment file under which objects are built."""

_DTYPES = (
    *(object, bool, int, float, str),
    *(np.number, np.floating, np.integer, np.bool_, np.object_, np.datetime64),
    *(np.float32, np.float64, np.int8, np.int16, np.int32, np.int64, np.uint8),
)
_SAMPLERS = ("CmaEs", "GP", "NSGAII", "QMC", "Random", "TPE")
_ALSO_KNOWN = {
    *map(import_name, _DTYPES),
    *(f"optuna.samplers.{name}Sampler" for name in _SAMPLERS),
}


@dataclass(frozen=True)
class TrustRequirement:
    """Something in a stored file that needs `--trust` or, if withheld, must be given again."""

    kind: Literal["code", "pickle", "secret", "argument", "withheld"]
    path: KeyPath
    what: str

    @property
    def where(self) -> str:
        """The option, or the model, that it belongs to."""
        depth = 2 if self.path[0] == "models" else 1
        return ".".join(map(str, self.path[:depth]))

    def __str__(self) -> str:
        return f"{self.what} in `{self.where}`"


def requirement_for(name: Any, path: KeyPath) -> TrustRequirement | None:
    """Return the requirement for one thing that a `class` or `function` key names, if any."""
    match name:
        case Given():
            return None
        case {"pickle": _}:
            return TrustRequirement("pickle", path, "a pickle")
        case {"secret": key}:
            return TrustRequirement(
                "secret", path, f"the environment variable {secret_variable(str(key))}"
            )
        case {"withheld": reason}:
            return TrustRequirement("withheld", path, str(reason))
        case str() if name in _ALSO_KNOWN or is_known(name):
            return None
    return TrustRequirement("code", path, repr(name))


def trust_requirements(settings: dict[str, Any]) -> list[TrustRequirement]:
    """Return all requirements of an experiment file, each once."""
    requirements: list[TrustRequirement] = []
    for key in ("data", *OBJECT_KEYS):
        given = settings.get(key)
        if key == "models" and isinstance(given, dict):  # whose keys can be any names
            for name, model in given.items():
                requirements += _requirements_in(model, (key, name))
        else:
            requirements += _requirements_in(given, (key,))
    return list({str(requirement): requirement for requirement in requirements}.values())


def _requirements_in(
    given: Any, path: KeyPath, is_literal: bool = False
) -> Iterator[TrustRequirement]:
    """Yield the requirements of some settings. Inside a literal, nothing is built."""
    if isinstance(given, list):
        for position, item in enumerate(given):
            yield from _requirements_in(item, (*path, position), is_literal)
    if not isinstance(given, dict):
        return
    for key in unsafe_arguments({str(key): value for key, value in given.items()}):
        what = f"the argument {key!r}, which reaches for files or the network,"
        yield TrustRequirement("argument", (*path, key), what)
    starts_literal = set(given) == {"value"} and path[-1] != "params"
    for key, item in given.items():
        if is_literal or key not in ("class", "function"):
            yield from _requirements_in(item, (*path, key), is_literal or starts_literal)
        elif requirement := requirement_for(item, (*path, key)):
            yield requirement
