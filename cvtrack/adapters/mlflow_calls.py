"""Skipping the MLflow calls that are left in a model function, from its days as an objective.

cvtrack logs every trial itself. Such calls would add a stray run for each one, or take over the
run of `mlflow run`.
"""

import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from types import FunctionType
from typing import Any

from cvtrack.common.types import ModelFunction

_LOGGING = re.compile(r"(start|end)_run|log_\w+|set_(tags?|experiment\w*|tracking_uri)|autolog")
_ONE_AT_A_TIME = threading.RLock()


@contextmanager
def mlflow_calls_skipped(function: ModelFunction, skipped: set[str]) -> Iterator[None]:
    """Let MLflow's logging functions do nothing on this thread, and note them in `skipped`."""
    code = getattr(function, "__code__", None)
    if code and any(name.partition(".")[0] == "mlflow" for name in code.co_names):
        import_module("mlflow")  # or else the function would, when it is too late
    mlflow = sys.modules.get("mlflow")
    if mlflow is None:
        yield
        return

    thread = threading.get_ident()

    def stand_in(real: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            if threading.get_ident() != thread:
                return real(*arguments, **keywords)
            from unittest.mock import MagicMock

            skipped.add(real.__name__)
            return MagicMock()  # which serves as a run, and in a `with` statement

        return call

    with _ONE_AT_A_TIME, ExitStack() as undo:
        for namespace in (vars(mlflow), *_namespaces(function)):
            for name, value in list(namespace.items()):
                if _is_logging_function(value):
                    namespace[name] = stand_in(value)
                    undo.callback(namespace.__setitem__, name, value)
        yield


def _namespaces(function: ModelFunction) -> Iterable[dict[str, Any]]:
    """Return the globals of a function, and those of the functions that it could call by name."""
    own = getattr(function, "__globals__", {})
    helpers = [value.__globals__ for value in own.values() if type(value) is FunctionType]
    return {id(namespace): namespace for namespace in (own, *helpers)}.values()


def _is_logging_function(value: object) -> bool:
    if type(value) is not FunctionType or not str(value.__module__).startswith("mlflow."):
        return False
    return bool(_LOGGING.fullmatch(value.__name__))
