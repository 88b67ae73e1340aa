"""What one MLflow run should hold, as plain data."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

Level = Literal["evaluation", "model", "fold", "final", "inner_fold", "trial"]
Status = Literal["RUNNING", "FINISHED", "FAILED", "KILLED"]

EVALUATION, LEVEL, KEY, FORMAT = "cvtrack.evaluation", "cvtrack.level", "cvtrack.key", "cvtrack.format"
"""Tags. `KEY` is unique to a run, and known before it exists. `FORMAT` is set last, and marks a complete upload."""
MODEL_URI = "cvtrack.model_uri"
ARTIFACTS = "cvtrack"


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

    def then(self, later: "Node") -> "Node":
        parts = ("params", "metrics", "tags", "files")
        return replace(later, **{part: getattr(self, part) | getattr(later, part) for part in parts})


def safe_key(text: str) -> str:
    """A name that every MLflow store takes for a param or metric. Keys must not read as odd file paths either."""
    return re.sub(r"[^\w\-. ]", "_", text).strip(". ")[:240] or "_"
