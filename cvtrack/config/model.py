"""A model, whichever way it was given: something that turns a trial into an estimator."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from optuna import create_study
from optuna.samplers import RandomSampler
from optuna.trial import BaseTrial, FixedTrial
from sklearn.base import clone

from cvtrack.adapters.mlflow_calls import mlflow_calls_skipped
from cvtrack.adapters.pipelines import predictor_of, with_params
from cvtrack.adapters.registry import adapter_for, clonable
from cvtrack.common.errors import USER_ERRORS, describe_error, did_you_mean, show_argument
from cvtrack.common.model_names import BASELINE, SELECTED
from cvtrack.common.types import Estimator, ModelFunction
from cvtrack.config.space import Choices, Space, make_space, quiet_optuna, suggest, to_python_scalar
from cvtrack.exceptions import InputError

_EXAMPLE_TRIES = 50
_MAX_NAME_LENGTH = 100


class NotAnEstimatorError(InputError):
    """A model function returned something else, such as a score."""


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    estimator: Any = None
    space: Space = field(default_factory=dict)
    function: ModelFunction | None = None
    """A define-by-run function, in place of `estimator` and `space`."""
    skipped_calls: set[str] = field(default_factory=set)
    """The MLflow functions that it has tried to call."""

    @property
    def is_tuned(self) -> bool:
        return bool(self.space or self.function)

    def build(self, trial: BaseTrial) -> tuple[Estimator, dict[str, Any]]:
        """Return a new unfitted estimator, and the params that the trial chose for it."""
        if self.function:
            estimator = clone(clonable(self.call(trial)))
            return estimator, {
                name: to_python_scalar(value) for name, value in trial.params.items()
            }
        params = suggest(self.space, trial)
        return self.with_params(params), params

    def call(self, trial: BaseTrial) -> Estimator:
        """Call the model's function, without letting it log to MLflow by itself."""
        assert self.function is not None
        with mlflow_calls_skipped(self.function, self.skipped_calls):
            estimator = self.function(trial)
        if not hasattr(estimator, "fit"):
            raise NotAnEstimatorError(
                f"The function of the model {self.name!r} returned {show_argument(estimator)}. "
                "Unlike an Optuna objective, it must return an unfitted estimator, which cvtrack "
                "fits and scores. Remove its fitting and scoring."
            )
        return estimator

    def with_params(self, params: dict[str, Any]) -> Estimator:
        """Return a new unfitted estimator for the params that a trial chose."""
        if self.function:
            return self.build(FixedTrial(params))[0]
        return with_params(clone(self.estimator), clone(params, safe=False))

    @cached_property
    def example(self) -> Estimator:
        """One estimator of this model, from which to learn what kind it is."""
        has_choices = any(isinstance(dimension, Choices) for dimension in self.space.values())
        if not self.function and not has_choices:
            return self.estimator
        errors = []
        with quiet_optuna():
            study = create_study(sampler=RandomSampler(0))
            for _ in range(_EXAMPLE_TRIES):
                try:
                    return self.build(study.ask())[0]
                except NotAnEstimatorError:
                    raise
                except USER_ERRORS as error:
                    errors.append(error)
        raise InputError(
            f"The model {self.name!r} gave no estimator in {len(errors)} trials. Fix the first "
            f"cause: {describe_error(errors[0])}"
        ) from errors[0]


def make_models(given: Any, space: Any = None) -> tuple[Model, ...]:
    """Return the models for the arguments `model` and `space` of `cvtrack.run`."""
    if not isinstance(given, Mapping):
        name = getattr(given, "__name__", type(predictor_of(given)).__name__)
        if not name.isidentifier() or name in (BASELINE, SELECTED):
            name = "model"
        return (make_model(name, given, space),)

    if space is not None or not given:
        raise InputError(
            "Give several models as {name: (estimator, space)}, with at least one, and leave "
            "`space` out."
        )
    models = []
    for name, model in given.items():
        if (
            not isinstance(name, str)
            or name in (BASELINE, SELECTED, "")
            or len(name) > _MAX_NAME_LENGTH
        ):
            raise InputError(
                f"A model cannot be named {name!r}. Use a short text other than {BASELINE!r} and "
                f"{SELECTED!r}, which name the baseline and the choice between models."
            )
        models.append(
            make_model(name, *model) if isinstance(model, tuple) else make_model(name, model)
        )
    return tuple(models)


def check_paths(estimator: Estimator, space: Space) -> None:
    """Refuse a path that the estimator does not have. It would fail every trial, or be ignored."""
    known = estimator.get_params() if space else {}
    for path, dimension in space.items():
        is_in_swapped_step = any(path.startswith(f"{other}__") for other in space)
        if not (path in known or is_in_swapped_step or _is_unlisted_param(estimator, path)):
            name = path.rpartition("__")[2]
            same_name = [other for other in known if other.endswith(f"__{name}")]
            hint = f"Did you mean {same_name[0]!r}?" if same_name else did_you_mean(path, known)
            raise InputError(f"{type(estimator).__name__} has no parameter {path!r}. {hint}")
        if isinstance(dimension, Choices):
            for position, branch in dimension.under.items():
                value = clone(dimension.values[position], safe=False)
                check_paths(with_params(clone(estimator), {path: value}), branch)


def make_model(name: str, given: Any, space: Any = None) -> Model:
    if isinstance(given, type):
        raise InputError(
            f"The model {name!r} is a class. Give an instance, such as {given.__name__}()."
        )
    if hasattr(given, "fit") and hasattr(given, "get_params"):
        model = Model(name, _checked_clone(name, given), make_space({} if space is None else space))
        check_paths(model.estimator, model.space)
        return model
    if not callable(given):
        raise InputError(
            f"The model {name!r} is a {type(given).__name__}. Give a scikit-learn-compatible "
            "estimator (with `fit` and `get_params`), or a function from an Optuna trial to one."
        )
    if space:
        raise InputError(
            f"The model {name!r} is a function, which suggests its own parameters. Leave `space` "
            "out."
        )
    return Model(name, function=given)


def _checked_clone(name: str, estimator: Estimator) -> Estimator:
    """Return the estimator, or an equal one, once it is known that each fit can have a clone."""
    estimator = clonable(estimator)
    try:
        clone(estimator)
    except Exception as error:
        raise InputError(
            f"scikit-learn cannot clone the model {name!r}. Its constructor must store each "
            f"argument unchanged. {describe_error(error)}"
        ) from error
    return estimator


def _is_unlisted_param(estimator: Estimator, path: str) -> bool:
    """Return whether a path is a parameter of the innermost estimator that it leads to."""
    owner, name = estimator, path
    for step_path, step in estimator.get_params().items():
        rest = path.removeprefix(f"{step_path}__")
        if hasattr(step, "fit") and len(rest) < len(name):
            owner, name = step, rest
    return adapter_for(owner).takes_unlisted_param(owner, name)
