"""Turning the option `scoring` into metrics."""

import re
from collections.abc import Mapping, Sequence
from inspect import signature
from typing import Any

from sklearn.metrics import get_scorer, get_scorer_names

from cvtrack.adapters.scikit_learn_private import ScorerArguments, scorer_arguments
from cvtrack.common.errors import did_you_mean, show_argument
from cvtrack.common.types import Scorer, Scoring
from cvtrack.data.tasks.task import Task
from cvtrack.exceptions import InputError, OptionError
from cvtrack.metrics.builtin import BUILTIN_METRICS, builtin_metric
from cvtrack.metrics.metric import Metric

_ABBREVIATIONS = {
    "mse": "mean_squared_error",
    "rmse": "root_mean_squared_error",
    "mae": "mean_absolute_error",
    "auc": "roc_auc",
    "kappa": "cohen_kappa",
    "c_index": "concordance_index",
}
# What those of scikit-learn's scorers suit that are not built in. The rest compare labellings.
_SCORER_TASKS = {
    "d2_absolute_error_score": ("regression", "multioutput"),
    "max_error": ("regression",),
    "top_k_accuracy": ("multiclass",),  # of two classes, the right one is always in the top two
}
_FIRST_ARGUMENTS_OF_METRICS = ("y_true", "y", "y1", "labels_true")


def resolve_metrics(scoring: Scoring | Sequence[Scoring]) -> tuple[Metric, ...]:
    """Return the metrics for a name or a scorer, or for a list or dict of them."""
    metrics = []
    for item in scoring if isinstance(scoring, list | tuple) else [scoring]:
        named: Any = item.items() if isinstance(item, Mapping) else [(None, item)]
        for name, given in named:
            metrics.append(
                _renamed(_from_name(given), name)
                if isinstance(given, str)
                else _from_scorer(given, name)
            )
    names = [metric.name for metric in metrics]
    if not names or len(set(names)) < len(names):
        raise InputError(
            f"`scoring` gives the metrics {names}. Give at least one, and each once; a dict names "
            "your own scorers."
        )
    return tuple(metrics)


def metric_names() -> list[str]:
    """Return every name that `scoring` takes, without scikit-learn's prefix `neg_`."""
    return sorted({*BUILTIN_METRICS, *_scikit_learn_names()})


def check_suits(metric: Metric, task: Task) -> None:
    """Raise `InputError`, with metrics that would do, unless a metric suits the task."""
    if metric.needs_order and len(task.classes) > 2 and isinstance(task.classes[0], str):
        raise InputError(
            f"{metric.name} needs classes that have an order, but those of {task.target_name!r} "
            "are "
            "words. Number them from the lowest to the highest."
        )
    if metric.suits(task):
        return
    suitable = [name for name, other in BUILTIN_METRICS.items() if other.suits(task)]
    variants = [name for name in suitable if name.startswith(metric.name)]
    raise InputError(
        f"{metric.builtin_name or metric.name} is for {' or '.join(metric.tasks)} targets, but "
        f"the target {task.target_name!r} holds {task.description}. Use "
        f"{', '.join(variants or suitable[:5])}."
    )


def _scikit_learn_names() -> dict[str, str]:
    """Return scikit-learn's name for each of its scorers, by our name for it."""
    return {name.removeprefix("neg_"): name for name in get_scorer_names()}


def _from_name(given: str) -> Metric:
    name = given.removeprefix("neg_")
    if known := builtin_metric(name):
        return known
    if scorer_name := _scikit_learn_names().get(name):
        tasks = _SCORER_TASKS.get(name, ("classification",))
        return Metric(name, scorer_name != name, tasks=tasks, scorer=get_scorer(scorer_name))
    hint = did_you_mean(_ABBREVIATIONS.get(name.lower(), name), metric_names())
    raise OptionError(("scoring",), f"names no known metric: {given!r}. {hint}")


def _renamed(metric: Metric, key: str | None) -> Metric:
    """Return a known metric under the key that it has in a dict."""
    if key is None or key.removeprefix("neg_") == metric.name:
        return metric
    return metric.renamed(_own_name(key))


def _from_scorer(scorer: Scorer, name: str | None) -> Metric:
    _check_is_scorer(scorer)
    arguments = scorer_arguments(scorer)
    if arguments is None:
        return _user_metric(name or getattr(scorer, "__name__", "score"), scorer, loss=False)

    function = arguments.function
    function_name = re.findall(r"\w+", getattr(function, "__name__", repr(function)))[0]
    if name is None:
        for known_name, scorer_name in _scikit_learn_names().items():
            if _same_scorer(arguments, scorer_arguments(get_scorer(scorer_name))):
                return _from_name(known_name)
    if arguments.greater_is_better and re.search("_(error|loss|deviance)$", function_name):
        raise InputError(
            f"The scorer for {function_name} says that greater is better, so the search would pick "
            "the worst model. Pass greater_is_better=False to `make_scorer` or, if that is meant, "
            "give the function another name."
        )
    return _user_metric(name or function_name, scorer, loss=not arguments.greater_is_better)


def _same_scorer(first: ScorerArguments, second: ScorerArguments | None) -> bool:
    def identity(arguments: ScorerArguments) -> tuple[Any, ...]:
        # Functions are compared by name, because `mlflow.autolog()` wraps scikit-learn's.
        function = arguments.function
        name = getattr(function, "__module__", None), getattr(function, "__name__", None)
        return name, arguments.greater_is_better, arguments.response_method, repr(arguments.options)

    return second is not None and identity(first) == identity(second)


def _user_metric(name: str, scorer: Scorer, loss: bool) -> Metric:
    return Metric(_own_name(name), loss, scorer=scorer)


def _own_name(name: str) -> str:
    name = re.sub(r"[^\w.-]+", "_", name).strip("_")
    # One of scikit-learn's names always means its metric, to whoever reads the run.
    return f"custom_{name}" if name in (*_scikit_learn_names(), "score") else name


def _check_is_scorer(scorer: object) -> None:
    if callable(scorer):
        first_argument = next(iter(signature(scorer).parameters), "")
        if first_argument not in _FIRST_ARGUMENTS_OF_METRICS:
            return
    raise InputError(
        f"`scoring` holds {show_argument(getattr(scorer, '__name__', scorer))}, which is not a "
        "scorer. Give a name such as 'roc_auc', or wrap a function of (y_true, y_pred) in "
        "`sklearn.metrics.make_scorer`, with greater_is_better=False if it is a loss."
    )
