"""Spelling Python objects as an experiment file does: the inverse of `Builder` and `ModelBuilder`.

What has no spelling is left in place as `Given`. Nothing here is checked, so callers build it again
and compare.
"""

from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import get_scorer

from cvtrack.common.writing_names import name_of
from cvtrack.config.model import Model
from cvtrack.config.space import Choices
from cvtrack.config.yaml.load_objects import KEYWORDS, Given
from cvtrack.config.yaml.trust import is_known
from cvtrack.data.splits.splitters import Folds, show_span

_PLAIN = (type(None), bool, int, float, str)
_Scorer = type(get_scorer("accuracy"))


def spell(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) in _PLAIN:
        return value
    if type(value) is list or isinstance(value, pd.Index):
        return [spell(item) for item in value]
    if type(value) in (tuple, set):
        return {
            type(value).__name__: spell(
                list(value) if type(value) is tuple else sorted(value, key=repr)
            )
        }
    if type(value) is slice:
        return {"slice": spell([value.start, value.stop, value.step])}
    if type(value) is np.ndarray and value.ndim and value.dtype.kind in "biufUO":
        return {"array": spell(value.tolist()), "dtype": str(value.dtype)}
    if type(value) is dict and all(type(spell(key)) in _PLAIN for key in value):
        items = {spell(key): spell(item) for key, item in value.items()}
        return {"value": items} if KEYWORDS & items.keys() else items
    if name := name_of(value):
        return {"function": name}
    return _object(value) or as_given(value)


def as_given(value: Any) -> dict[str, Any]:
    return {"function": Given(value)}


def _object(value: Any) -> dict[str, Any] | None:
    kind = type(value)
    name: Any = name_of(kind)
    if kind is _Scorer:
        name = "sklearn.metrics.make_scorer"
        params = {"score_func": value._score_func, "response_method": value._response_method}
        params |= {"greater_is_better": value._sign > 0} | value._kwargs
    elif hasattr(kind, "get_params") or hasattr(kind, "get_n_splits") or (name and is_known(name)):
        defaults = {key: it.default for key, it in signature(kind).parameters.items()}
        if hasattr(kind, "get_params"):
            params = value.get_params(deep=False)
        else:  # The repeated splitters keep some arguments in `cvargs`.
            state = vars(value) | getattr(value, "cvargs", {})
            params = {key: state[key] for key in defaults if key in state}
        params = {key: it for key, it in params.items() if not _is_default(it, defaults.get(key))}
    else:
        return None
    spelled = {key: spell(it) for key, it in params.items()} | _setters(value)
    return {"class": name or Given(kind)} | ({"params": spelled} if spelled else {})


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (type(value) in (*_PLAIN, tuple) and repr(value) == repr(default))


def _setters(value: Any) -> dict[str, Any]:
    """What `get_params` leaves out, though `clone` keeps it."""
    output = getattr(value, "_sklearn_output_config", None)
    found = {"set_output": dict(output)} if output else {}
    if requests := getattr(value, "_metadata_request", None):
        for method, request in vars(requests).items():
            if asked := {
                key: it for key, it in getattr(request, "requests", {}).items() if it is not None
            }:
                found[f"set_{method}_request"] = asked
    return found


def spell_model(model: Model) -> dict[str, Any]:
    if model.function:
        return {"function": name_of(model.function) or Given(model.function)}
    params = {path: _dimension(path, it) for path, it in model.space.items()}
    return {"estimator": spell(model.estimator)} | ({"params": params} if params else {})


def _dimension(path: str, it: Any) -> dict[str, Any]:
    if not isinstance(it, Choices):
        # A step is what tells whole numbers from fractions.
        return {"low": it.low, "high": it.high} | {
            key: getattr(it, key) for key in ("log", "step") if getattr(it, key)
        }
    values = [spell(value) for value in it.values]
    if not it.under:
        return {"choices": values}
    branches = [it.under.get(at, {}) for at in range(len(values))]
    if all(type(value) in _PLAIN for value in values):
        owner = path.rpartition("__")[0]
        return {
            "choices": {
                value: _below(owner, branch) for value, branch in zip(values, branches, strict=True)
            }
        }
    for value, branch in zip(values, branches, strict=True):
        if branch:
            value["params"] = value.get("params", {}) | _below(path, branch)
    return {"choices": values}


def _below(owner: str, space: Any) -> dict[str, Any]:
    return {path.removeprefix(f"{owner}__"): _dimension(path, it) for path, it in space.items()}


def spell_folds(folds: Folds, timed: bool) -> Any:
    spelled: dict[str, Any] = {"folds": folds.folds} | (
        {"repeats": folds.repeats} if folds.repeats > 1 else {}
    )
    if timed:  # An absent key would be inherited from the outer folds.
        spans = {"gap": folds.gap, "window": folds.window}
        spelled |= {name: None if span is None else show_span(span) for name, span in spans.items()}
    return spelled if len(spelled) > 1 else folds.folds
