"""What an adapter answers about an estimator, with the answers that suit any estimator."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from inspect import signature
from typing import Any, ClassVar, NamedTuple

import numpy as np

from cvtrack.common.types import Estimator

_THREAD_PARAMS = ("n_jobs", "nthread", "num_threads", "thread_count")


@dataclass(frozen=True)
class Ensemble:
    """An ensemble whose first n members predict exactly as a fit of size n would."""

    size_param: str
    boosted: bool
    staged_outputs: Callable[[Any, str, Any, tuple[int, ...]], Iterator[np.ndarray]]
    """Given a fitted estimator, a method's name, `X` and rising sizes: the output at each size."""
    is_exact: Callable[[Any, int], bool]
    """Whether that equality holds for an estimator on so many rows. Early stopping breaks it."""


class FitInput(NamedTuple):
    """What one call of `fit` is given."""

    X: Any
    y: Any
    arguments: dict[str, Any]


class Adapter:
    """How to seed, thread, stop and shorten the fits of one library's estimators.

    This base class serves any estimator that follows scikit-learn's conventions. A library's
    adapter overrides only what differs, and is listed in `registry.ADAPTERS`.
    """

    package: ClassVar[str] = ""
    """The name under which the library is imported."""
    is_for_survival: ClassVar[bool] = False
    """Whether its predictors are survival models, which scikit-learn's tags cannot say."""
    stateful_module: ClassVar[str] = ""
    """A module with a generator or threads of its own, for `reseed` and `threads_held` to set."""
    stopping_params: ClassVar[tuple[str, ...]] = ("early_stopping_rounds", "early_stopping_round")
    """The parameters that make it stop early, on rows that `fit` must be given."""
    ensembles: ClassVar[Mapping[str, Ensemble]] = {}
    """By class name, without `Classifier` or `Regressor`."""
    trusted_modules: ClassVar[tuple[str, ...]] = ()
    """The modules whose estimators a stored run may build without being trusted."""
    trusted_fitted_types: ClassVar[frozenset[str]] = frozenset()
    """The other types inside its fitted estimators, which a logged model may hold."""
    unsafe_params: ClassVar[frozenset[str]] = frozenset()
    """The parameters that make its estimators reach for files or the network."""

    def takes_unlisted_param(self, estimator: Estimator, name: str) -> bool:
        """Return whether it has a parameter of this name, though `get_params` does not list it."""
        return False

    def params_for_cloning(self, estimator: Estimator) -> dict[str, Any]:
        """Return the parameters to restate, so that scikit-learn can clone it."""
        return {}

    def missing_params(self, estimator: Estimator, seed: int, threads: int) -> dict[str, Any]:
        """Return the unlisted parameters that seed it, hold its threads and keep it off disk."""
        return {}

    def reseed(self, seed: int) -> None:
        """Seed the generator of its `stateful_module`."""

    def generator_restored(self) -> AbstractContextManager[Any]:
        """Put the state of that generator back after a block."""
        return nullcontext()

    def threads_held(self, threads: int) -> AbstractContextManager[Any]:
        """Hold the threads of that module, for the length of a block."""
        return nullcontext()

    def output(self, fitted: Estimator, method: str, X: Any) -> Any:
        """Call a prediction method of its estimator, or of a pipeline or search around one."""
        return getattr(fitted, method)(X)

    def drops_weights(self, estimator: Estimator) -> bool:
        """Return whether it hands weights only to an `estimator` whose `fit` names them."""
        return False

    def is_semi_supervised(self, estimator: Estimator) -> bool:
        """Return whether it takes the label -1 for a row without a label."""
        return False

    def needs_label_codes(self, estimator: Estimator) -> bool:
        """Return whether it is a classifier that takes only the labels 0, 1, 2 and so on."""
        return False

    def is_seed_param(self, estimator: Estimator, name: str) -> bool:
        """Return whether a parameter is a seed. One that is None is given a seed."""
        return name == "random_state"

    def is_thread_param(self, estimator: Estimator, name: str, value: object) -> bool:
        """Return whether a parameter must be set to the number of threads that a fit may use."""
        # In many libraries, `n_jobs=None` means every core.
        return name in _THREAD_PARAMS and (value is not None or name == "n_jobs")

    def is_fitted(self, estimator: Estimator) -> bool:
        """Return whether an estimator holds more than its parameters say."""
        attributes = getattr(estimator, "__dict__", {})
        return any(name.endswith("_") and not name.startswith("_") for name in attributes)

    def hides_methods_until_fitted(self, estimator: Estimator) -> bool:
        """Return whether `hasattr` cannot yet tell which prediction methods it will have."""
        return False

    def ensemble(self, estimator: Estimator) -> Ensemble | None:
        """Return how to score smaller sizes of an ensemble from one fit, if that can be done."""
        kind = type(estimator)
        if kind.__module__.partition(".")[0] != self.package:
            return None  # a subclass may predict in its own way
        family = kind.__name__.removesuffix("Classifier").removesuffix("Regressor")
        return self.ensembles.get(family)

    def stops_early(self, estimator: Estimator) -> bool:
        """Return whether it scores rows that it does not train on, to decide when to stop."""
        params = estimator.get_params(deep=False)
        if "validation_fraction" in params:
            switch = params.get("early_stopping", params.get("n_iter_no_change"))
            return bool(params["validation_fraction"] and switch)
        return self.needs_watched_rows(estimator)

    def needs_watched_rows(self, estimator: Estimator) -> bool:
        """Return whether it stops early, and cannot set rows aside for that by itself."""
        params = estimator.get_params(deep=False)
        return any(params.get(name) for name in self.stopping_params)

    def takes_watched_rows(self, estimator: Estimator) -> bool:
        """Return whether `fit_watching` can be used."""
        return not {"X_val", "eval_set"}.isdisjoint(signature(estimator.fit).parameters)

    def watched_size(self, estimator: Estimator) -> float:
        """Return the share of the rows that it watches or, from 1 upwards, their number."""
        return getattr(estimator, "validation_fraction", 0.1)

    def fit_watching(self, estimator: Estimator, train: FitInput, watched: FitInput) -> Estimator:
        """Fit an estimator that stops early, with the given rows to watch."""
        offered = {
            "X_val": watched.X,
            "y_val": watched.y,
            "eval_set": [(watched.X, watched.y)],
            "verbose": False,
        }
        for name, values in watched.arguments.items():
            offered |= {
                f"{name}_val": values,
                f"eval_{name}": [values],
                f"{name}_eval_set": [values],
            }
        accepted = signature(estimator.fit).parameters
        arguments = {name: value for name, value in offered.items() if name in accepted}
        return estimator.fit(train.X, train.y, **arguments | train.arguments)

    def params_for_dependent_rows(self, estimator: Estimator) -> dict[str, Any]:
        """Return the parameters to change when the rows have `groups` or `time`."""
        params = estimator.get_params(deep=False)
        if params.get("early_stopping") == "auto" and self.stops_early(estimator):
            return {"early_stopping": False}
        return {}

    def remedy_under_time(self, estimator: Estimator) -> str | None:
        """Return what to use instead, if its `cv` must test each row once, which `time` forbids."""
        return None

    def quantile(self, estimator: Estimator) -> float | None:
        """Return the quantile that a regressor predicts, if it is set to predict one."""
        params = estimator.get_params()
        loss = params.get("loss", params.get("objective", "quantile"))
        if "quantile" not in str(loss):
            return None
        names = (
            ("quantile", "quantile_alpha", "alpha")
            if {"loss", "objective"} & params.keys()
            else ("quantile",)
        )
        return next((params[name] for name in names if isinstance(params.get(name), float)), None)

    def feature_weights(self, fitted: Estimator) -> tuple[str, np.ndarray | None]:
        """Return its coefficients or importances, with a column for each feature, and which."""
        for kind, name in {"coefficient": "coef_", "importance": "feature_importances_"}.items():
            if (values := getattr(fitted, name, None)) is not None:
                dense = values.toarray() if hasattr(values, "toarray") else values
                return kind, np.atleast_2d(np.asarray(dense, dtype=float))
        return "", None

    def set_positive_class(self, estimator: Estimator, label: object) -> None:
        """Tell an estimator which of two classes is the positive one, if it needs to know."""

    def decision_threshold(self, fitted: Estimator, label: object) -> float | None:
        """Return the score above which it predicts the positive class, if it has tuned one."""
        return None
