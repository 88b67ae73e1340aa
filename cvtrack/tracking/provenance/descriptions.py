"""A model's steps and search space, in words for the methods paragraph."""

from collections.abc import Iterator
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.common.text import count_of, is_plain, join_words
from cvtrack.config.model import Model
from cvtrack.config.space import Choices, Space, all_dimensions
from cvtrack.tracking.provenance.objects import PARAMS_WITHOUT_EFFECT, is_estimator
from cvtrack.tracking.provenance.secrets import is_secret

_MAX_TEXT_LENGTH = 30
_MAX_CHOICES = 12
_CONVERSIONS = (pd.DataFrame, np.asarray, np.ravel)


def describe_in_words(model: Model) -> dict[str, Any]:
    """Return its steps with the settings that are not the defaults, and each tuned range."""
    tuned = {path for path, _ in all_dimensions(model.space)}
    if model.function:  # its settings differ from trial to trial
        name = getattr(model.function, "__name__", "given")
        steps = f"built by the function {name}, such as {_describe(model.example, None)}"
    else:
        steps = _describe(model.estimator, tuned)
    return {"steps": steps, "space": list(_describe_space(model.space))}


def _describe(value: Any, tuned: set[str] | None, path: str = "") -> str:
    """Return an estimator or a setting as text. Without `tuned`, no settings are shown."""
    if path.removesuffix("__") in (tuned or ()):
        return f"a choice of {path.removesuffix('__').rpartition('__')[2]}"
    if not is_estimator(value):
        return _setting(value)
    if hasattr(value, "steps"):
        steps = [
            _describe(step, tuned, f"{path}{name}__")
            for name, step in value.steps
            if not any(getattr(step, "func", None) is function for function in _CONVERSIONS)
        ]
        return ", then ".join(steps)
    if hasattr(value, "transformers"):
        parts = [
            f"{_describe(part, tuned, f'{path}{name}__')} for {_columns(columns)}"
            for name, part, columns in value.transformers
        ]
        if value.remainder != "drop":
            parts.append(f"{_describe(value.remainder, tuned, f'{path}remainder__')} for the rest")
        return f"by column [{'; '.join(parts)}]"
    settings = ", ".join(_changed_settings(value, tuned, path))
    return f"{type(value).__name__}({settings})" if settings else type(value).__name__


def _changed_settings(estimator: Any, tuned: set[str] | None, path: str) -> Iterator[str]:
    parameters = signature(type(estimator)).parameters
    for name, value in estimator.get_params(deep=False).items():
        if is_estimator(value):
            yield _describe(value, tuned, f"{path}{name}__")
        elif (
            isinstance(value, list)
            and value
            and all(isinstance(item, tuple) and is_estimator(item[-1]) for item in value)
        ):
            yield join_words([_describe(item[-1], tuned, f"{path}{item[0]}__") for item in value])
        elif tuned is not None and f"{path}{name}" not in tuned and value is not None:
            default = parameters[name].default if name in parameters else None
            is_default = value is default or (is_plain(value) and repr(value) == repr(default))
            is_shown = is_plain(value) or callable(value)
            if is_shown and not (
                is_default or name.endswith(PARAMS_WITHOUT_EFFECT) or is_secret(name, value)
            ):
                yield f"{name}={_setting(value)}"


def _setting(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    if is_plain(value) and len(str(value)) <= _MAX_TEXT_LENGTH:
        return str(value)
    if isinstance(value, tuple) and all(isinstance(item, int) for item in value):
        return str(value[:_MAX_CHOICES])
    return getattr(value, "__name__", type(value).__name__)


def _columns(columns: Any) -> str:
    if isinstance(columns, str | int):
        return "1 column"
    is_list = isinstance(columns, list | tuple | pd.Index)
    return count_of(len(columns), "column") if is_list else "selected columns"


def _describe_space(space: Space, condition: str = "") -> Iterator[str]:
    for path, dimension in space.items():
        if not isinstance(dimension, Choices):
            scale = " on a log scale" if dimension.log else ""
            yield f"{path} from {dimension.low:g} to {dimension.high:g}{scale}{condition}"
            continue
        names = [_describe(value, set()) for value in dimension.values]
        if len(names) > _MAX_CHOICES or any(is_secret(path, value) for value in dimension.values):
            yield f"{path} among {len(names):,} values{condition}"
            continue
        yield f"{path} among {join_words(names)}{condition}"
        for position, branch in dimension.under.items():
            yield from _describe_space(branch, f" (under {names[position]})")
