"""A model, whichever way it was given: something that turns a trial into an estimator."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from optuna import create_study
from optuna.samplers import RandomSampler
from optuna.trial import BaseTrial
from sklearn.base import clone

from cvtrack.adapters.pipelines import last_step
from cvtrack.config.names import BASELINE, SELECTED
from cvtrack.config.quiet import quiet_optuna
from cvtrack.config.space import Choices, Space, make_space, suggest, unboxed
from cvtrack.exceptions import USER_ERRORS, InputError, describe, suggestion


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    estimator: Any = None
    space: Space = field(default_factory=dict)
    function: Callable[[BaseTrial], Any] | None = None
    """Define-by-run, in place of `estimator` and `space`."""

    @property
    def tuned(self) -> bool:
        return bool(self.space or self.function)

    def build(self, trial: BaseTrial) -> tuple[Any, dict[str, Any]]:
        """A new unfitted estimator, and the params that the trial chose for it."""
        if self.function:
            return clone(self.function(trial)), {
                name: unboxed(it) for name, it in trial.params.items()
            }
        params = suggest(self.space, trial)
        return clone(self.estimator).set_params(**clone(params, safe=False)), params

    @cached_property
    def example(self) -> Any:
        """One estimator of this model, to learn what kind it is."""
        if not self.function and not any(
            isinstance(dimension, Choices) for dimension in self.space.values()
        ):
            return self.estimator
        errors = []
        with quiet_optuna():
            study = create_study(sampler=RandomSampler(0))
            for _ in range(50):
                try:
                    return self.build(study.ask())[0]
                except USER_ERRORS as error:
                    errors.append(error)
        raise InputError(
            f"The model {self.name!r} gave no estimator in {len(errors)} trials. Fix the first "
            f"cause: {describe(errors[0])}"
        ) from errors[0]


def make_models(given: Any, space: Any = None) -> tuple[Model, ...]:
    """Models from the first argument of `cvtrack.run`."""
    if not isinstance(given, Mapping):
        name = getattr(given, "__name__", type(last_step(given)).__name__)
        return (
            _model(
                name if name.isidentifier() and name not in (BASELINE, SELECTED) else "model",
                given,
                space,
            ),
        )
    if space is not None or not given:
        raise InputError(
            "Give several models as {name: (estimator, space)}, with at least one, and leave "
            "`space` out."
        )
    for name in given:
        if not isinstance(name, str) or name in (BASELINE, SELECTED, "") or len(name) > 100:
            raise InputError(
                f"A model cannot be named {name!r}. Use a short text other than {BASELINE!r} and "
                f"{SELECTED!r}, which name the baseline and the choice between models."
            )
    return tuple(
        _model(name, *(it if isinstance(it, tuple) else (it, None))) for name, it in given.items()
    )


def _model(name: str, given: Any, space: Any = None) -> Model:
    if isinstance(given, type):
        raise InputError(
            f"The model {name!r} is a class. Give an instance, such as {given.__name__}()."
        )
    if hasattr(given, "fit") and hasattr(given, "get_params"):
        model = Model(name, given, make_space({} if space is None else space))
        check_paths(given, model.space)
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


def check_paths(estimator: Any, space: Space) -> None:
    """Refuse a path that the estimator does not have, before it fails every trial or is silently ignored."""
    known = estimator.get_params() if space else {}
    for path, dimension in space.items():
        swapped = any(path.startswith(f"{other}__") for other in space)
        if path not in known and not swapped and not _takes_anything(estimator, known, path):
            ending = [name for name in known if name.endswith(f"__{path.rpartition('__')[2]}")]
            hint = f"Did you mean {ending[0]!r}?" if ending else suggestion(path, known)
            raise InputError(f"{type(estimator).__name__} has no parameter {path!r}. {hint}")
        if isinstance(dimension, Choices):
            for position, branch in dimension.under.items():
                chosen = clone(estimator).set_params(
                    **{path: clone(dimension.values[position], safe=False)}
                )
                check_paths(chosen, branch)


def _takes_anything(estimator: Any, known: Mapping[str, Any], path: str) -> bool:
    """LightGBM and XGBoost take native parameters that `get_params` does not list. A near miss is still a typo."""
    owner, _, name = path.rpartition("__")
    step: Any = known.get(owner) if owner else estimator
    native = type(step).__module__.partition(".")[0] in ("lightgbm", "xgboost", "catboost")
    return native and not get_close_matches(name, step.get_params(), cutoff=0.9)
