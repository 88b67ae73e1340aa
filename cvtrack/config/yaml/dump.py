"""Writing Python objects as the settings of an experiment file. It is the inverse of loading them.

An object that has no such form is left in place, as `Given`. Nothing here is checked, so callers
build the result again and compare.
"""

from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.adapters import scikit_learn_private
from cvtrack.common.packages import import_name
from cvtrack.config.model import Model
from cvtrack.config.space import Choices, Dimension, Space, to_python_scalar
from cvtrack.config.yaml.load_objects import KEYWORDS, Given
from cvtrack.config.yaml.trust import is_known
from cvtrack.data.splits.splitters import Folds
from cvtrack.data.timeline import format_span

_PLAIN_TYPES = (type(None), bool, int, float, str)


def to_config(value: Any) -> Any:
    """Return the settings from which `ObjectBuilder.value` builds an equal value."""
    value = to_python_scalar(value)
    if type(value) in _PLAIN_TYPES:
        return value
    if type(value) is list or isinstance(value, pd.Index):
        return [to_config(item) for item in value]
    if type(value) is tuple:
        return {"tuple": to_config(list(value))}
    if type(value) is set:
        return {"set": to_config(sorted(value, key=repr))}
    if type(value) is slice:
        return {"slice": to_config([value.start, value.stop, value.step])}
    if type(value) is np.ndarray and value.ndim and value.dtype.kind in "biufUO":
        return {"array": to_config(value.tolist()), "dtype": str(value.dtype)}
    if type(value) is dict and all(type(to_config(key)) in _PLAIN_TYPES for key in value):
        items = {to_config(key): to_config(item) for key, item in value.items()}
        return {"value": items} if KEYWORDS & items.keys() else items
    if name := import_name(value):
        return {"function": name}
    return _instance_config(value) or as_given(value)


def as_given(value: object) -> dict[str, Any]:
    """Return settings that stand for this very object."""
    return {"function": Given(value)}


def model_config(model: Model) -> dict[str, Any]:
    """Return the settings from which `ModelBuilder` builds an equal model."""
    if model.function:
        return {"function": import_name(model.function) or Given(model.function)}
    config = {"estimator": to_config(model.estimator)}
    if model.space:
        config["params"] = _space_config(model.space)
    return config


def folds_config(folds: Folds, has_time: bool) -> Any:
    """Return the shortest value of `outer` or `inner` that means these folds."""
    config: dict[str, Any] = {"folds": folds.folds}
    if folds.repeats > 1:
        config["repeats"] = folds.repeats
    if has_time:  # an absent key would be inherited from the outer folds
        for name, span in folds.spans.items():
            config[name] = None if span is None else format_span(span)
    return config if len(config) > 1 else folds.folds


def _instance_config(value: Any) -> dict[str, Any] | None:
    """Return `{class, params}` for a scorer, an estimator, a splitter or another known object."""
    kind = type(value)
    name = import_name(kind)
    if scorer := scikit_learn_private.scorer_arguments(value):
        name = "sklearn.metrics.make_scorer"
        params = {
            "score_func": scorer.function,
            "response_method": scorer.response_method,
            "greater_is_better": scorer.greater_is_better,
            **scorer.options,
        }
    elif hasattr(kind, "get_params") or hasattr(kind, "get_n_splits") or (name and is_known(name)):
        params = _changed_arguments(value)
    else:
        return None
    config: dict[str, Any] = {"class": name or Given(kind)}
    if settings := {key: to_config(param) for key, param in params.items()} | _setter_calls(value):
        config["params"] = settings
    return config


def _changed_arguments(value: Any) -> dict[str, Any]:
    """Return those of an object's constructor arguments that differ from their defaults."""
    parameters = signature(type(value)).parameters
    defaults = {key: parameter.default for key, parameter in parameters.items()}
    if hasattr(type(value), "get_params"):
        arguments = value.get_params(deep=False)
    else:
        state = vars(value) | getattr(value, "cvargs", {})  # where repeated splitters keep some
        arguments = {key: state[key] for key in defaults if key in state}
    return {
        key: given for key, given in arguments.items() if not _is_default(given, defaults.get(key))
    }


def _is_default(value: object, default: object) -> bool:
    return value is default or (
        type(value) in (*_PLAIN_TYPES, tuple) and repr(value) == repr(default)
    )


def _setter_calls(value: object) -> dict[str, Any]:
    """Return the settings that `get_params` leaves out, though `clone` keeps them."""
    calls = {}
    if output := scikit_learn_private.output_setting(value):
        calls["set_output"] = dict(output)
    if requests := scikit_learn_private.metadata_request(value):
        for method, request in vars(requests).items():
            aliases = getattr(request, "requests", {})
            if asked := {key: alias for key, alias in aliases.items() if alias is not None}:
                calls[f"set_{method}_request"] = asked
    return calls


def _space_config(space: Space, step: str | None = None) -> dict[str, Any]:
    """Return the settings of a space, with its paths relative to `step`."""
    prefix = "" if step is None else f"{step}__"
    return {
        path.removeprefix(prefix): _dimension_config(path, dimension)
        for path, dimension in space.items()
    }


def _dimension_config(path: str, dimension: Dimension) -> dict[str, Any]:
    if not isinstance(dimension, Choices):
        # A step is what tells whole numbers from fractions.
        optional = {"log": dimension.log, "step": dimension.step}
        ends = {"low": dimension.low, "high": dimension.high}
        return ends | {key: value for key, value in optional.items() if value}

    values = [to_config(value) for value in dimension.values]
    if dimension.under and all(type(value) in _PLAIN_TYPES for value in values):
        step = path.rpartition("__")[0]
        branches = {
            value: _space_config(dimension.under.get(position, {}), step)
            for position, value in enumerate(values)
        }
        return {"choices": branches}
    for position, branch in dimension.under.items():
        values[position]["params"] = values[position].get("params", {}) | _space_config(
            branch, path
        )
    return {"choices": values}
