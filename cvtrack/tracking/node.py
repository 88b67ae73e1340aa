"""What one MLflow run should hold, as plain data."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from math import isfinite
from typing import Any, Literal

from cvtrack.common.text import describe_value

Level = Literal["evaluation", "model", "fold", "final", "inner_fold", "trial"]
Status = Literal["RUNNING", "FINISHED", "FAILED", "KILLED"]

_FOLD_PARAMS = {
    "fold",
    "repeat",
    "inner",
    "inner_fold",
    "n_train",
    "n_test",
    "split_seed",
    "inner_split_seed",
    "sampler_seed",
}
_MAX_PARAM_LENGTH = 6_000


@dataclass(frozen=True)
class Node:
    """A run, or what is new about it. Writing a node twice changes nothing."""

    path: tuple[str, ...]
    """Its place in the tree. The top run's is empty."""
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

    @property
    def is_top(self) -> bool:
        return not self.path

    def cleaned(self, clean: Callable[[str], str]) -> "Node":
        """Return a copy with each text passed through `clean`."""

        def clean_all(texts: dict[str, str]) -> dict[str, str]:
            return {key: clean(text) for key, text in texts.items()}

        return replace(
            self,
            name=clean(self.name),
            params=clean_all(self.params),
            tags=clean_all(self.tags),
            files=clean_all(self.files),
        )

    def updated_by(self, later: "Node") -> "Node":
        """Return both as one. This node's dicts grow in place, as a search adds to them often."""
        self.params.update(later.params)
        self.metrics.update(later.metrics)
        self.tags.update(later.tags)
        self.files.update(later.files)
        return replace(
            later, params=self.params, metrics=self.metrics, tags=self.tags, files=self.files
        )


def safe_key(text: str) -> str:
    """Return a name that every MLflow store takes for a param or a metric."""
    return re.sub(r"[^\w\-. ]", "_", text).strip(". ")[:240] or "_"


def tuned_key(path: str) -> str:
    """Return the key of a tuned parameter, which shares its run with the fold's own params."""
    return safe_key(f"param.{path}" if path in _FOLD_PARAMS else path)


def as_tuned_params(params: Mapping[str, Any]) -> dict[str, str]:
    return as_params({tuned_key(path): value for path, value in params.items()})


def as_params(params: Mapping[str, Any]) -> dict[str, str]:
    return {
        safe_key(key): describe_value(value)[:_MAX_PARAM_LENGTH] for key, value in params.items()
    }


def as_metrics(values: Mapping[str, float], step: int = 0) -> dict[tuple[str, int], float]:
    """Return the finite values. MLflow would store infinity as 1.8e308, and sorts NaN first."""
    return {(name, step): float(value) for name, value in values.items() if isfinite(value)}
