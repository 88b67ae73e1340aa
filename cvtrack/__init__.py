"""Nested cross-validation with Optuna, tracked in MLflow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cvtrack.errors import CvtrackError
from cvtrack.host import warning_filters_restored

if TYPE_CHECKING:
    from cvtrack.api import load, run
    from cvtrack.comparison import compare
    from cvtrack.reproduction.rerun import reproduce
    from cvtrack.result import Result
    from cvtrack.sealed.scoring import holdout

# Imported on first use, since they bring in scikit-learn.
_HOMES = {
    "Result": "result",
    "compare": "comparison",
    "holdout": "sealed.scoring",
    "load": "api",
    "reproduce": "reproduction.rerun",
    "run": "api",
}

__all__ = ["CvtrackError", "Result", "compare", "holdout", "load", "reproduce", "run"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cvtrack' has no attribute {name!r}")
    with warning_filters_restored():
        return getattr(import_module(f"cvtrack.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
