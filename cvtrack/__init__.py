"""Nested cross-validation with Optuna, tracked in MLflow.

The names in `__all__` are the public API. Every subpackage is internal, and can change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cvtrack.common.host import warning_filters_restored
from cvtrack.exceptions import (
    ChangedDataError,
    CvtrackError,
    FitError,
    InputError,
    OptionError,
    PausedError,
    TrackingError,
)

if TYPE_CHECKING:
    from cvtrack.api.compare import ComparedModel, Comparison, compare
    from cvtrack.api.holdout.result import Holdout
    from cvtrack.api.holdout.score import holdout
    from cvtrack.api.load import load
    from cvtrack.api.reproduce.rerun import reproduce
    from cvtrack.api.reproduce.result import Reproduction
    from cvtrack.api.result import Result
    from cvtrack.api.run import run
    from cvtrack.data.splits.plan import Split
    from cvtrack.evaluation.record import Finding, Timing
    from cvtrack.metrics.differences import Difference
    from cvtrack.report.holdout import HoldoutAccess

__version__ = "0.3.0.dev0"

__all__ = [
    "ChangedDataError",
    "ComparedModel",
    "Comparison",
    "CvtrackError",
    "Difference",
    "Finding",
    "FitError",
    "Holdout",
    "HoldoutAccess",
    "InputError",
    "OptionError",
    "PausedError",
    "Reproduction",
    "Result",
    "Split",
    "Timing",
    "TrackingError",
    "__version__",
    "compare",
    "holdout",
    "load",
    "reproduce",
    "run",
]

# These are imported on first use, since most of them bring in scikit-learn.
_MODULES = {
    "ComparedModel": "api.compare",
    "Comparison": "api.compare",
    "Difference": "metrics.differences",
    "Finding": "evaluation.record",
    "Holdout": "api.holdout.result",
    "HoldoutAccess": "report.holdout",
    "Reproduction": "api.reproduce.result",
    "Result": "api.result",
    "Split": "data.splits.plan",
    "Timing": "evaluation.record",
    "compare": "api.compare",
    "holdout": "api.holdout.score",
    "load": "api.load",
    "reproduce": "api.reproduce.rerun",
    "run": "api.run",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'cvtrack' has no attribute {name!r}")
    with warning_filters_restored():
        return getattr(import_module(f"cvtrack.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
