"""What a stored experiment file needs beyond the known libraries."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from optuna import samplers

from cvtrack.common.writing_names import name_of
from cvtrack.config.yaml.document import KeyPath
from cvtrack.config.yaml.load_objects import Given, secret_variable
from cvtrack.config.yaml.trust import is_known, unsafe_arguments

BUILT = ("models", "scoring", "sampler", "outer", "inner")
"""The keys under which objects are built."""
_DTYPES = (
    object,
    bool,
    int,
    float,
    str,
    np.number,
    np.floating,
    np.integer,
    np.bool_,
    np.object_,
    np.datetime64,
)
_DTYPES += (np.float32, np.float64, np.int8, np.int16, np.int32, np.int64, np.uint8)  # type: ignore[assignment]
_SAMPLERS = (
    "CmaEsSampler",
    "GPSampler",
    "NSGAIISampler",
    "QMCSampler",
    "RandomSampler",
    "TPESampler",
)
_ALSO_KNOWN = {*map(name_of, _DTYPES), *(f"{samplers.__name__}.{name}" for name in _SAMPLERS)}


@dataclass(frozen=True)
class Need:
    kind: Literal["code", "pickle", "secret", "argument", "withheld"]
    at: KeyPath
    what: str

    @property
    def where(self) -> str:
        return ".".join(map(str, self.at[: 2 if self.at[0] == "models" else 1]))

    def __str__(self) -> str:
        return f"{self.what} in `{self.where}`"


def need_of(name: Any, at: KeyPath) -> Need | None:
    """For one thing that `class` or `function` names."""
    match name:
        case Given():
            return None
        case {"pickle": _}:
            return Need("pickle", at, "a pickle")
        case {"secret": key}:
            return Need("secret", at, f"the environment variable {secret_variable(str(key))}")
        case {"withheld": reason}:
            return Need("withheld", at, str(reason))
    return (
        None
        if isinstance(name, str) and (name in _ALSO_KNOWN or is_known(name))
        else Need("code", at, f"{name!r}")
    )


def needs(settings: dict[str, Any]) -> list[Need]:
    found: list[Need] = []
    for key in ("data", *BUILT):
        given = settings.get(key)
        if key == "models" and isinstance(given, dict):  # whose keys are any names
            found += [need for name, model in given.items() for need in _within(model, (key, name))]
        else:
            found += _within(given, (key,))
    return list({str(need): need for need in found}.values())


def _within(given: Any, at: KeyPath, literal: bool = False) -> Iterator[Need]:
    if isinstance(given, list):
        for position, item in enumerate(given):
            yield from _within(item, (*at, position), literal)
    elif isinstance(given, dict):
        for key in unsafe_arguments({str(key): it for key, it in given.items()}):
            yield Need(
                "argument",
                (*at, key),
                f"the argument {key!r}, which reaches for files or the network,",
            )
        for key, item in given.items():
            if key not in ("class", "function") or literal:
                yield from _within(
                    item, (*at, key), literal or (set(given) == {"value"} and at[-1] != "params")
                )
            elif need := need_of(item, (*at, key)):
                yield need
