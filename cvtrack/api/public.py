"""What every public function does around its own work."""

from collections.abc import Callable, Collection
from functools import wraps
from inspect import Parameter, signature
from typing import ParamSpec, TypeVar

from cvtrack.common.errors import did_you_mean
from cvtrack.common.host import warning_filters_restored
from cvtrack.exceptions import InputError

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

# What scikit-learn and Optuna call some of our arguments.
_OUR_NAMES = {
    "cv": "outer",
    "random_state": "seed",
    "param_grid": "space",
    "n_iter": "trials",
    "n_trials": "trials",
}


def public_function(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Make a function refuse unknown keywords with a remedy, and restore the warning filters."""
    parameters = signature(function).parameters
    takes_any_keyword = any(
        parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters.values()
    )

    @wraps(function)
    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        for name in keywords:
            if name not in parameters and not takes_any_keyword:
                raise InputError(
                    f"`cvtrack.{function.__name__}` takes no `{name}`. {_remedy(name, parameters)}"
                )
        with warning_filters_restored():
            return function(*arguments, **keywords)

    return checked


def _remedy(unknown: str, known: Collection[str]) -> str:
    if _OUR_NAMES.get(unknown) in known:
        return f"Use `{_OUR_NAMES[unknown]}`."
    return did_you_mean(unknown, known)
