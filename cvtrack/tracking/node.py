"""What one MLflow run should hold, as plain data."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from math import isfinite
from typing import Any, Literal

from cvtrack.common.labels import label

Level = Literal["evaluation", "model", "fold", "final", "inner_fold", "trial"]
Status = Literal["RUNNING", "FINISHED", "FAILED", "KILLED"]

_OWN_PARAMS = {"fold", "repeat", "inner", "inner_fold", "n_train", "n_test"}
_OWN_PARAMS |= {"split_seed", "inner_split_seed", "sampler_seed"}


@dataclass(frozen=True)
class Node:
    """A run, or what is new about it. Writing a node twice changes nothing."""

    path: tuple[str, ...]
    """Its place in the tree. The evaluation's is empty."""
    level: Level
    name: str
    status: Status = "RUNNING"
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[tuple[str, int], float] = field(default_factory=dict)
    """By name and step."""
    tags: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    seconds: float | None = None
    """Its duration, where that is not simply the time until it ends."""

    def cleaned(self, clean: Callable[[str], str]) -> "Node":
        """Return a copy with each text passed through `clean`."""
        texts: dict[str, Any] = {
            part: {key: clean(text) for key, text in getattr(self, part).items()}
            for part in ("params", "tags", "files")
        }
        return replace(self, name=clean(self.name), **texts)

    def then(self, later: "Node") -> "Node":
        """Both as one. This node's dicts grow in place, since a long search adds to them thousands of times."""
        parts = {part: getattr(self, part) for part in ("params", "metrics", "tags", "files")}
        for part, values in parts.items():
            values.update(getattr(later, part))
        return replace(later, **parts)


def safe_key(text: str) -> str:
    """A name that every MLflow store takes for a param or metric. Keys must not read as odd file paths either."""
    return re.sub(r"[^\w\-. ]", "_", text).strip(". ")[:240] or "_"


def tuned_key(path: str) -> str:
    """The key of a tuned parameter, which shares its run with cvtrack's own params."""
    return safe_key(f"param.{path}" if path in _OWN_PARAMS else path)


def tuned_params(params: Mapping[str, Any]) -> dict[str, str]:
    return as_params({tuned_key(path): value for path, value in params.items()})


def as_params(params: Mapping[str, Any]) -> dict[str, str]:
    return {safe_key(key): label(value)[:6000] for key, value in params.items()}


def as_metrics(values: Mapping[str, float], step: int = 0) -> dict[tuple[str, int], float]:
    """MLflow would store infinity as 1.8e308, and sorts NaN first."""
    return {(name, step): float(value) for name, value in values.items() if isfinite(value)}
