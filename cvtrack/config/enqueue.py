"""The option `enqueue`: params to try first in every search."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from optuna import create_study
from optuna.distributions import BaseDistribution
from optuna.samplers import RandomSampler
from optuna.trial import create_trial

from cvtrack.common.errors import USER_ERRORS, describe_error, did_you_mean, show_argument
from cvtrack.common.text import describe_value
from cvtrack.config.model import Model
from cvtrack.config.space import Choices, Space, all_dimensions, to_python_scalar
from cvtrack.exceptions import OptionError

Enqueued = dict[str, list[dict[str, Any]]]
"""For each model that has any, the params of its first trials."""


def enqueued_by_model(given: Any, models: Sequence[Model]) -> Enqueued:
    """Check the form of the option."""
    names = [model.name for model in models]
    if given is None:
        return {}
    if isinstance(given, list | tuple) and len(names) == 1:
        given = {names[0]: given}
    is_well_formed = isinstance(given, Mapping) and all(
        isinstance(trials, list | tuple) and all(isinstance(params, Mapping) for params in trials)
        for trials in given.values()
    )
    if not is_well_formed:
        raise OptionError(
            ("enqueue",),
            f"is {show_argument(given)}. Give a list with a dict of params for each trial or, "
            "with several models, such a list under each one's name.",
        )
    for name in given:
        if name not in names:
            raise OptionError(("enqueue", name), f"is not a model. {did_you_mean(name, names)}")
    return {name: [dict(params) for params in trials] for name, trials in given.items()}


def enqueued_point(model: Model, params: Mapping[str, Any], seed: int) -> dict[str, Any]:
    """Return a trial's params as Optuna sees them. Those that are not given are drawn at random."""
    wanted = {name: to_python_scalar(value) for name, value in params.items()}
    if not model.function:
        wanted = _as_suggestions(model.space, _with_full_paths(model.space, wanted))
    study = create_study(sampler=RandomSampler(seed))
    study.enqueue_trial(wanted)
    trial = study.ask()
    try:
        with warnings.catch_warnings(action="ignore"):  # of a value out of range, as found below
            model.build(trial)
    except USER_ERRORS as error:
        raise _refusal(model, f"gives no estimator. {describe_error(error)}") from error

    for name, value in wanted.items():
        if name not in trial.params:
            hint = did_you_mean(name, trial.params) if trial.params else "It tunes nothing."
            raise _refusal(model, f"has {name!r}, which that trial does not tune. {hint}")
        if not _is_within(trial.distributions[name], value):
            raise _refusal(
                model, f"has {name}={value!r}, which is not in its space. Widen the space."
            )
    return trial.params


def _with_full_paths(space: Space, params: dict[str, Any]) -> dict[str, Any]:
    """Let a bare name stand for the only path that ends in it."""
    paths = {path for path, _ in all_dimensions(space)}
    full = {}
    for name, value in params.items():
        matches = [path for path in paths if path.endswith(f"__{name}")]
        full[matches[0] if name not in paths and len(matches) == 1 else name] = value
    return full


def _as_suggestions(space: Space, params: dict[str, Any], branch: str = "") -> dict[str, Any]:
    """Return params under the names and labels that `suggest` gives Optuna. Others are kept."""
    suggestions = dict(params)
    for path, dimension in space.items():
        if path not in suggestions:
            continue
        value = suggestions[branch + path] = suggestions.pop(path)
        if isinstance(dimension, Choices):
            texts = [_text_of(choice) for choice in dimension.values]
            if _text_of(value) in texts:
                position = texts.index(_text_of(value))
                label = suggestions[branch + path] = dimension.labels[position]
                if under := dimension.under.get(position):
                    suggestions = _as_suggestions(under, suggestions, f"{branch}{path}={label}/")
    return suggestions


def _text_of(value: object) -> str:
    return describe_value(tuple(value) if isinstance(value, list) else value)  # YAML has only lists


def _is_within(distribution: BaseDistribution, value: Any) -> bool:
    try:
        create_trial(params={"value": value}, distributions={"value": distribution}, value=0)
    except (TypeError, ValueError):
        return False
    return True


def _refusal(model: Model, problem: str) -> OptionError:
    return OptionError(("enqueue", model.name), problem)
