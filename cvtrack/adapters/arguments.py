"""How weights and metadata reach fits and scorers, with metadata routing on or off."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import nullcontext, suppress
from inspect import Parameter, signature
from typing import Any

from sklearn import config_context, get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from cvtrack.adapters.pipelines import estimators_in
from cvtrack.adapters.registry import adapter_for
from cvtrack.adapters.scikit_learn_private import has_usual_clone, scorer_arguments, with_options
from cvtrack.common.types import Estimator, Scorer


def weight_argument(estimator: Estimator) -> str | None:
    """Return the argument of `fit` that carries weights to the predictor, if there is one."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        argument = weight_argument(last)
        if argument is None or is_routing():
            return argument
        return f"{name}__{argument}"
    if "sample_weight" in signature(estimator.fit).parameters:
        inner = left_unweighted(estimator)
        return "sample_weight" if inner is None or weight_argument(inner) else None
    if takes_any_keyword(estimator.fit):
        inside = _wrapped(estimator)
        return "sample_weight" if inside is None else weight_argument(inside)
    return None


def left_unweighted(wrapper: Estimator) -> Estimator | None:
    """Return the estimator inside a wrapper, if the wrapper would fit it without its weights."""
    if is_routing() or not adapter_for(wrapper).drops_weights(wrapper):
        return None
    inner = wrapper.estimator
    is_fitted_here = inner is not None and has_usual_clone(inner)
    return (
        inner if is_fitted_here and "sample_weight" not in signature(inner.fit).parameters else None
    )


def asks_for_weights(transformer: Estimator) -> bool:
    """Return whether a transformer requests weights through metadata routing."""
    if not is_routing():
        return False
    return bool(get_routing_for_object(transformer).consumes("fit", ["sample_weight"]))


def fit_arguments(
    estimator: Estimator, keys: Iterable[str], step: str | None = None
) -> dict[str, str]:
    """Return the arguments of `fit` that carry metadata, each with the key of its value.

    An estimator gets what it requests, and what `fit` has a parameter for. If it is the `step` of
    a pipeline, it also gets the keys that start with that name and two underscores.
    """
    return {argument: key for key in keys for argument in _step_arguments(estimator, key, step)}


def scorer_keywords(scorer: Scorer, keys: Collection[str]) -> dict[str, str]:
    """Return the keywords of a scorer that carry metadata, each with the key of its value."""
    if getattr(scorer, "takes_all_metadata", False):
        return {key: key for key in keys}
    if not keys:
        return {}
    if made := scorer_arguments(scorer):
        names = [
            name
            for name in list(signature(made.function).parameters)[2:]
            if name not in made.options
        ]
        return _by_request(names, get_routing_for_object(scorer).score.requests, keys)
    return _by_request(list(signature(scorer).parameters)[3:], {}, keys)


def call_scorer(
    scorer: Scorer, fitted: Estimator, X: Any, y: Any, keywords: dict[str, Any]
) -> float:
    """Call a scorer. One from `make_scorer` takes more than weights only with routing on."""
    needs_routing = keywords.keys() - {"sample_weight"} and scorer_arguments(scorer)
    with config_context(enable_metadata_routing=True) if needs_routing else nullcontext():
        return float(scorer(fitted, X, y, **keywords))


def with_positive_class(scorer: Scorer, label: object) -> Scorer:
    """Return a scorer whose function is told the positive class, if it asks and was not told."""
    made = scorer_arguments(scorer)
    if label is None or not made or "pos_label" in made.options:
        return scorer
    is_averaged = (
        made.options.get("average") in ("macro", "micro", "weighted")
        and made.response_method == "predict"
    )
    if is_averaged or "pos_label" not in signature(made.function).parameters:
        return scorer
    return with_options(scorer, pos_label=label)


def takes_any_keyword(function: Callable[..., Any]) -> bool:
    parameters = signature(function).parameters.values()
    return any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters)


def _step_arguments(estimator: Estimator, key: str, step: str | None) -> list[str]:
    if not hasattr(estimator, "fit"):  # it is None or "passthrough"
        return []
    if step is None or "__" not in key:
        return _arguments(estimator, key)
    addressee, _, name = key.partition("__")
    if addressee != step:
        return []
    is_open = not hasattr(estimator, "get_params") or not any(
        estimators_in(estimator.get_params(deep=False))
    )
    return _arguments(estimator, name) or (
        [name] if is_open and takes_any_keyword(estimator.fit) else []
    )


def _arguments(estimator: Estimator, key: str) -> list[str]:
    if isinstance(estimator, Pipeline) and not is_routing():
        return [
            f"{name}__{argument}"
            for name, step in estimator.steps
            for argument in _step_arguments(step, key, name)
        ]

    requests = {}
    with suppress(NotImplementedError):  # a few estimators cannot route
        routing = get_routing_for_object(estimator)
        if isinstance(routing, MetadataRequest):
            requests = routing.fit.requests
        elif is_routing() and routing.consumes("fit", [key]):
            return [key]
    if found := list(_by_request(list(signature(estimator.fit).parameters)[2:], requests, [key])):
        return found
    inside = _wrapped(estimator)
    if inside is not None and takes_any_keyword(estimator.fit) and not is_routing():
        return _arguments(inside, key)
    return []


def _by_request(
    names: list[str], requests: Mapping[str, Any], keys: Collection[str]
) -> dict[str, str]:
    """Return the key for each parameter: its own name, unless a request says otherwise."""
    wanted = {name: requests.get(name) for name in (*names, *requests)}
    chosen = {
        name: name if request in (None, True) else request for name, request in wanted.items()
    }
    return {name: key for name, key in chosen.items() if key in keys}


def _wrapped(estimator: Estimator) -> Estimator | None:
    """Return the estimator that a wrapper such as TransformedTargetRegressor hands arguments to."""
    return getattr(estimator, "regressor", getattr(estimator, "estimator", None))


def is_routing() -> bool:
    """Return whether scikit-learn's metadata routing is on."""
    return get_config()["enable_metadata_routing"]
