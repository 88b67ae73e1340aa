"""The `models` of an experiment file, as estimators and their search spaces."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import pandas as pd
from optuna.distributions import FloatDistribution, IntDistribution
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from cvtrack.config.builtin_models import NAMES, builtin_model, with_preprocessing
from cvtrack.config.model import check_paths
from cvtrack.config.space import Choices, make_space
from cvtrack.config.yaml.document import KeyPath
from cvtrack.config.yaml.load_objects import RANGE_KEYS, Builder, check_keys, like
from cvtrack.data.tasks.task import Target
from cvtrack.exceptions import InputError, KeyedError, suggestion

_KINDS = ("builtin", "class", "steps", "estimator", "function")


@dataclass(frozen=True)
class ModelBuilder:
    builder: Builder
    X: pd.DataFrame
    target: Target

    def model(self, name: str, given: Any) -> Any:
        """What `cvtrack.run` takes for one model: a function, or an estimator and its space."""
        at, given = ("models", name), {} if given is None else given
        check_keys(given, (*_KINDS, "params"), at)
        kinds = [kind for kind in _KINDS if kind in given]
        if len(kinds) > 1:
            raise KeyedError(
                (*at, kinds[1]), f"cannot stand beside `{kinds[0]}`. Keep one of them."
            )
        if "function" in given:
            check_keys(given, ("function",), at)
            return self.builder.importer(given["function"], (*at, "function"))
        if "class" in given:
            estimator, space = self._object(given, at)
            if not hasattr(estimator, "fit"):
                raise KeyedError(
                    (*at, "class"), "is not an estimator, as it has no `fit`. Name one that has."
                )
            return with_preprocessing(estimator, self.X), _under("model", space)

        if "steps" in given:
            estimator, space = self._pipeline(given["steps"], (*at, "steps"))
        elif "estimator" in given:
            estimator, space = self._object(given["estimator"], (*at, "estimator"))
        else:
            estimator, space = self._builtin(given.get("builtin", name), (*at, "builtin"))
        params = _mapping(given.get("params"), (*at, "params"))
        paths = {key: _path(estimator, key, kinds in ([], ["builtin"])) for key in params}
        space = {path: it for path, it in space.items() if path not in paths.values()}
        return estimator, space | self._configure(estimator, params, (*at, "params"), paths)

    def _builtin(self, name: Any, at: KeyPath) -> tuple[Any, dict[str, Any]]:
        if name not in NAMES:
            raise KeyedError(
                at[:-1],
                "is not a built-in model, and has no `class` or `steps`. "
                f"{suggestion(name, NAMES)}",
            )
        estimator, space = builtin_model(name, self.X, self.target)
        return estimator, dict(make_space(space))

    def _pipeline(self, steps: Any, at: KeyPath) -> tuple[Pipeline, dict[str, Any]]:
        if not isinstance(steps, list) or not steps:
            raise KeyedError(at, "should be a list of steps, each with a `class`.")
        built, space, seen = [], {}, Counter[str]()
        for position, step in enumerate(steps):
            where = (*at, position)
            check_keys(step, ("name", "class", "params", "choices"), where)
            spelled = {key: value for key, value in step.items() if key != "name"}
            default = (
                "model"
                if position == len(steps) - 1
                else str(step.get("class", "step")).rpartition(".")[2].lower()
            )
            name = str(step.get("name", default))
            seen[name] += 1
            name = name if seen[name] == 1 else f"{name}-{seen[name]}"
            if "choices" in step:
                space[name] = choices = self._choices(spelled, where, name, None)
                built.append((name, clone(choices.values[0], safe=False)))
            else:
                estimator, own = self._object(spelled, where)
                built.append((name, estimator))
                space |= _under(name, own)
        return Pipeline(built), space

    def _object(self, given: Any, at: KeyPath) -> tuple[Any, dict[str, Any]]:
        """An object, and the space of whatever is tuned in it, however deep."""
        check_keys(given, ("class", "params"), at)
        params = _mapping(given.get("params"), (*at, "params"))
        later = {key: it for key, it in params.items() if _is_range(it) or "__" in key}
        inside = {
            key: self._object(it, (*at, "params", key))
            for key, it in params.items()
            if _is_object(it) and key not in later
        }
        plain = {key: it for key, it in params.items() if key not in later and key not in inside}
        made = self.builder.instance(
            given.get("class"), plain, at, **{key: it[0] for key, it in inside.items()}
        )
        space = {
            path: it for key, (_, own) in inside.items() for path, it in _under(key, own).items()
        }
        return made, space | self._configure(made, later, (*at, "params"))

    def _configure(
        self,
        estimator: Any,
        params: dict[str, Any],
        at: KeyPath,
        paths: dict[str, str] | None = None,
    ) -> dict[str, Any]:
        """Set the fixed params on `estimator`, and return the space of the others."""
        space = {}
        for key, given in params.items():
            path, where = (paths or {}).get(key, key), (*at, key)
            if not hasattr(estimator, "get_params"):
                raise KeyedError(
                    where, f"cannot be tuned, as {type(estimator).__name__} is not an estimator."
                )
            dimension = self._dimension(given, where, path, estimator)
            try:
                check_paths(estimator, {path: dimension})
            except InputError as error:
                raise KeyedError(where, f"is wrong: {error}") from None
            if _is_range(given) or dimension.under:
                space[path] = dimension
            else:
                estimator.set_params(**{path: dimension.values[0]})
        return space

    def _dimension(self, given: Any, at: KeyPath, path: str, estimator: Any) -> Any:
        if not _is_range(given):
            return self._choices({"choices": [given]}, at, path, estimator)
        if "choices" in given:
            return self._choices(given, at, path, estimator)
        check_keys(given, ("low", "high", "log", "step"), at)
        ends = [given.get("low"), given.get("high"), given.get("step", 1)]
        if not all(type(end) in (int, float) for end in ends) or not isinstance(
            given.get("log", False), bool
        ):
            raise KeyedError(at, "needs numbers for `low` and `high`, and true or false for `log`.")
        fractional = any(isinstance(it, float) for it in ends) or (
            "step" not in given and (ends[:2] == [0, 1] or _is_float(estimator, path))
        )
        try:
            return (FloatDistribution if fractional else IntDistribution)(**given)
        except ValueError as error:
            raise KeyedError(at, f"is not a valid range: {error}") from None

    def _choices(self, given: dict[str, Any], at: KeyPath, path: str, estimator: Any) -> Choices:
        """A list of values, or a mapping from each value to the sibling params that exist only under it."""
        check_keys(given, ("choices",), at)
        options, at = given["choices"], (*at, "choices")
        if not isinstance(options, list | dict) or not options:
            raise KeyedError(at, "should list at least one value.")
        default = None if estimator is None else estimator.get_params().get(path)
        values, under = [], {}
        for position, option in enumerate(options):
            value, branch = option, {}
            if isinstance(options, dict):
                owner = path.rpartition("__")[0]
                for key, it in _mapping(options[option], (*at, option)).items():
                    sibling = f"{owner}__{key}" if owner else key
                    branch[sibling] = self._dimension(it, (*at, option, key), sibling, estimator)
            elif _is_object(option):
                value, own = self._object(option, (*at, position))
                branch = _under(path, own)
            else:
                value = self.builder.value(option, (*at, position))
            values.append(like(default, value))
            if branch:
                under[position] = branch
        return Choices(tuple(values), under)


def _path(estimator: Any, key: str, builtin: bool) -> str:
    """Under a built-in model, a bare name is a parameter of the predictor, however that is wrapped."""
    known = estimator.get_params()
    if not builtin or "__" in key:
        return key
    found = [path for path in known if path.startswith("model__") and path.endswith(f"__{key}")]
    return max(found, key=len, default=f"model__{key}")


def _is_float(estimator: Any, path: str) -> bool:
    """`C: {low: 1, high: 100}` means any number in between."""
    params, (owner, _, name) = estimator.get_params(), path.rpartition("__")
    kinds = type(params.get(owner, estimator)).__mro__
    hint = "".join(
        str(getattr(vars(kind).get("__init__"), "__annotations__", {}).get(name, ""))
        for kind in kinds
    )
    if name in ("max_features", "max_samples", "max_df"):  # a whole number is a count there
        return False
    return isinstance(params.get(path), float) or ("float" in hint and "int" not in hint)


def _under(prefix: str, space: Any) -> dict[str, Any]:
    def moved(it: Any) -> Any:
        nested = isinstance(it, Choices)
        return (
            Choices(it.values, {at: _under(prefix, branch) for at, branch in it.under.items()})
            if nested
            else it
        )

    return {f"{prefix}__{path}": moved(dimension) for path, dimension in space.items()}


def _mapping(given: Any, at: KeyPath) -> dict[str, Any]:
    if given is not None and not (
        isinstance(given, dict) and all(isinstance(key, str) for key in given)
    ):
        raise KeyedError(at, "should hold parameter names and their values.")
    return given or {}


def _is_range(given: Any) -> bool:
    return isinstance(given, dict) and any(key in RANGE_KEYS for key in given)


def _is_object(given: Any) -> bool:
    return isinstance(given, dict) and "class" in given
