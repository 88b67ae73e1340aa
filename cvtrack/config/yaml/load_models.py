"""Building the `models` of an experiment file, as estimators with their search spaces."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from optuna.distributions import FloatDistribution, IntDistribution
from sklearn.base import clone

from cvtrack.adapters.imbalanced_learn import pipeline_for
from cvtrack.common.errors import did_you_mean
from cvtrack.common.model_names import BASELINE
from cvtrack.common.types import Estimator, ModelFunction
from cvtrack.common.validation import KeyPath
from cvtrack.config.builtin_models import BUILTIN_MODELS, Tunable, builtin_model, with_preprocessing
from cvtrack.config.model import check_paths
from cvtrack.config.space import Choices, all_choices, make_space, prefixed
from cvtrack.config.yaml.load_objects import RANGE_KEYS, ObjectBuilder, check_keys, like_default
from cvtrack.data.dataset import Dataset
from cvtrack.exceptions import InputError, OptionError

_KINDS = ("builtin", "class", "steps", "estimator", "function")
_COUNTS_IF_WHOLE = ("max_features", "max_samples", "max_df")


@dataclass(frozen=True)
class ModelBuilder:
    """Builds models. `where` is some settings' place in the file, and `path` a parameter's."""

    objects: ObjectBuilder
    data: Dataset

    def model(self, name: str, given: Any) -> Tunable | ModelFunction:
        """Return what `cvtrack.run` takes for one model."""
        where: KeyPath = (BASELINE,) if name == BASELINE else ("models", name)
        given = {} if given is None else given
        check_keys(given, (*_KINDS, "params"), where)
        kind, *others = [kind for kind in _KINDS if kind in given] or ["builtin"]
        if others:
            raise OptionError(
                (*where, others[0]), f"cannot stand beside `{kind}`. Keep one of them."
            )

        if kind == "function":
            check_keys(given, ("function",), where)
            return self.objects.resolve(given["function"], (*where, "function"))
        if kind == "class":
            estimator, space = self._object(given, where)
            if not hasattr(estimator, "fit"):
                raise OptionError(
                    (*where, "class"), "is not an estimator, as it has no `fit`. Name one that has."
                )
            return with_preprocessing(estimator, self.data), prefixed("model", space)

        if kind == "steps":
            estimator, space = self._pipeline(given["steps"], (*where, "steps"))
        elif kind == "estimator":
            estimator, space = self._object(given["estimator"], (*where, "estimator"))
        else:
            estimator, space = self._builtin(given.get("builtin", name), where)
        params = _as_params(given.get("params"), (*where, "params"))
        paths = {key: _builtin_path(estimator, key) if kind == "builtin" else key for key in params}
        untouched = {
            path: dimension for path, dimension in space.items() if path not in paths.values()
        }
        return estimator, untouched | self._apply_params(
            estimator, params, (*where, "params"), paths
        )

    def _builtin(self, name: Any, where: KeyPath) -> Tunable:
        if not isinstance(name, str) or name not in BUILTIN_MODELS:
            raise OptionError(
                where,
                "is not a built-in model, and has no `class` or `steps`. "
                f"{did_you_mean(name, BUILTIN_MODELS)}",
            )
        estimator, space = builtin_model(name, self.data)
        return estimator, dict(make_space(space))

    def _pipeline(self, steps: Any, where: KeyPath) -> Tunable:
        if not isinstance(steps, list) or not steps:
            raise OptionError(where, "should be a list of steps, each with a `class`.")
        built, space = [], {}
        uses = Counter[str]()
        for position, step in enumerate(steps):
            step_where = (*where, position)
            check_keys(step, ("name", "class", "params", "choices"), step_where)
            class_name = str(step.get("class", "step")).rpartition(".")[2].lower()
            name = str(step.get("name", "model" if position == len(steps) - 1 else class_name))
            uses[name] += 1
            if uses[name] > 1:
                name = f"{name}-{uses[name]}"

            settings = {key: value for key, value in step.items() if key != "name"}
            if "choices" in step:
                space[name] = self._choices(settings, step_where, name, None)
                built.append((name, clone(space[name].values[0], safe=False)))
            else:
                estimator, step_space = self._object(settings, step_where)
                built.append((name, estimator))
                space |= prefixed(name, step_space)
        return pipeline_for(built, [*(step for _, step in built), *all_choices(space)]), space

    def _object(self, given: Any, where: KeyPath) -> Tunable:
        """Return an object, and the space of whatever is tuned in it, however deep."""
        check_keys(given, ("class", "params"), where)
        arguments, inner_objects, set_afterwards = {}, {}, {}
        space: dict[str, Any] = {}
        for key, value in _as_params(given.get("params"), (*where, "params")).items():
            if _is_range(value) or "__" in key:
                set_afterwards[key] = value
            elif _is_object(value):
                inner_objects[key], inner_space = self._object(value, (*where, "params", key))
                space |= prefixed(key, inner_space)
            else:
                arguments[key] = value
        instance = self.objects.instance(given.get("class"), arguments, where, **inner_objects)
        return instance, space | self._apply_params(
            instance, set_afterwards, (*where, "params"), {}
        )

    def _apply_params(
        self, estimator: Estimator, params: dict[str, Any], where: KeyPath, paths: dict[str, str]
    ) -> dict[str, Any]:
        """Set the fixed params on an estimator, and return the space of the others."""
        space = {}
        for key, given in params.items():
            path, key_where = paths.get(key, key), (*where, key)
            if not hasattr(estimator, "get_params"):
                raise OptionError(
                    key_where,
                    f"cannot be tuned, as {type(estimator).__name__} is not an estimator.",
                )
            dimension = self._dimension(given, key_where, path, estimator)
            try:
                check_paths(estimator, {path: dimension})
            except InputError as error:
                raise OptionError(key_where, f"is wrong: {error}") from None
            if _is_range(given) or dimension.under:
                space[path] = dimension
            else:
                estimator.set_params(**{path: dimension.values[0]})
        return space

    def _dimension(self, given: Any, where: KeyPath, path: str, estimator: Any) -> Any:
        """Return a range or choices. A fixed value becomes a single choice."""
        if not _is_range(given):
            return self._choices({"choices": [given]}, where, path, estimator)
        if "choices" in given:
            return self._choices(given, where, path, estimator)
        check_keys(given, ("low", "high", "log", "step"), where)
        numbers = [given.get("low"), given.get("high"), given.get("step", 1)]
        has_numbers = all(type(number) in (int, float) for number in numbers)
        if not has_numbers or not isinstance(given.get("log", False), bool):
            raise OptionError(
                where, "needs numbers for `low` and `high`, and true or false for `log`."
            )
        is_continuous = any(isinstance(number, float) for number in numbers) or (
            "step" not in given and (numbers[:2] == [0, 1] or _takes_floats(estimator, path))
        )
        try:
            return FloatDistribution(**given) if is_continuous else IntDistribution(**given)
        except ValueError as error:
            raise OptionError(where, f"is not a valid range: {error}") from None

    def _choices(self, given: dict[str, Any], where: KeyPath, path: str, estimator: Any) -> Choices:
        """Return choices from a list, or from a mapping of each value to the params under it."""
        check_keys(given, ("choices",), where)
        options, where = given["choices"], (*where, "choices")
        if not isinstance(options, list | dict) or not options:
            raise OptionError(where, "should list at least one value.")
        default = None if estimator is None else estimator.get_params().get(path)
        step = path.rpartition("__")[0]

        values, branches = [], {}
        for position, option in enumerate(options):
            value, branch = option, {}
            if isinstance(options, dict):
                for key, settings in _as_params(options[option], (*where, option)).items():
                    sibling = f"{step}__{key}" if step else key
                    branch[sibling] = self._dimension(
                        settings, (*where, option, key), sibling, estimator
                    )
            elif _is_object(option):
                value, inner_space = self._object(option, (*where, position))
                branch = prefixed(path, inner_space)
            else:
                value = self.objects.value(option, (*where, position))
            values.append(like_default(default, value))
            if branch:
                branches[position] = branch
        return Choices(tuple(values), branches)


def _builtin_path(pipeline: Estimator, key: str) -> str:
    """Return the path for a key. A bare name belongs to the predictor, however it is wrapped."""
    if "__" in key:
        return key
    matches = [
        path
        for path in pipeline.get_params()
        if path.startswith("model__") and path.endswith(f"__{key}")
    ]
    return max(matches, key=len, default=f"model__{key}")


def _takes_floats(estimator: Estimator, path: str) -> bool:
    """Return whether a parameter is a float, so that `{low: 1, high: 100}` is continuous."""
    params = estimator.get_params()
    step_path, _, name = path.rpartition("__")
    if name in _COUNTS_IF_WHOLE:
        return False
    constructors = [
        vars(kind).get("__init__") for kind in type(params.get(step_path, estimator)).__mro__
    ]
    hints = "".join(
        str(getattr(init, "__annotations__", {}).get(name, "")) for init in constructors
    )
    return isinstance(params.get(path), float) or ("float" in hints and "int" not in hints)


def _as_params(given: Any, where: KeyPath) -> dict[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, dict) or not all(isinstance(key, str) for key in given):
        raise OptionError(where, "should hold parameter names and their values.")
    return given


def _is_range(given: Any) -> bool:
    return isinstance(given, dict) and any(key in RANGE_KEYS for key in given)


def _is_object(given: Any) -> bool:
    return isinstance(given, dict) and "class" in given
