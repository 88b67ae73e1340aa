"""Nested cross-validation with Optuna, tracked in MLflow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cvtrack.common.host import warning_filters_restored
from cvtrack.exceptions import CvtrackError

if TYPE_CHECKING:
    from cvtrack.api.compare import compare
    from cvtrack.api.holdout.score import holdout
    from cvtrack.api.reproduce.rerun import reproduce
    from cvtrack.api.result import Result
    from cvtrack.api.run import load, run

# Imported on first use, since they bring in scikit-learn.
_HOMES = {
    "Result": "api.result",
    "compare": "api.compare",
    "holdout": "api.holdout.score",
    "load": "api.run",
    "reproduce": "api.reproduce.rerun",
    "run": "api.run",
}

__all__ = ["CvtrackError", "Result", "compare", "holdout", "load", "reproduce", "run"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cvtrack' has no attribute {name!r}")
    with warning_filters_restored():
        return getattr(import_module(f"cvtrack.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
