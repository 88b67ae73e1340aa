"""What an adapter answers about an estimator, with the answers that suit any estimator."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from inspect import signature
from typing import Any, ClassVar

import numpy as np

from cvtrack.common.types import Estimator

_THREAD_PARAMS = ("n_jobs", "nthread", "num_threads", "thread_count")
_ROUNDS_PARAMS = ("early_stopping_rounds", "early_stopping_round")


@dataclass(frozen=True)
class Ensemble:
    """An ensemble whose first n members predict exactly as a fit of size n would."""

    size_param: str
    boosted: bool
    staged_outputs: Callable[[Any, str, Any, tuple[int, ...]], Iterator[np.ndarray]]
    """Given a fitted estimator, a method's name, `X` and rising sizes: the output at each size."""
    is_exact: Callable[[Any, int], bool]
    """Whether that equality holds for an estimator on so many rows. Early stopping breaks it."""


@dataclass(frozen=True)
class WatchedRows:
    """The rows that an estimator scores after each round, to decide when to stop."""

    X: Any
    y: Any
    weight: np.ndarray | None


class Adapter:
    """How to seed, thread, stop and shorten the fits of one library's estimators.

    This base class serves any estimator that follows scikit-learn's conventions. A library's
    adapter overrides only what differs, and is listed in `registry.ADAPTERS`.
    """

    package: ClassVar[str] = ""
    """The name under which the library is imported."""
    takes_unlisted_params: ClassVar[bool] = False
    """Whether its estimators accept parameters that `get_params` does not list."""
    ensembles: ClassVar[Mapping[str, Ensemble]] = {}
    """By class name, without `Classifier` or `Regressor`."""
    trusted_modules: ClassVar[tuple[str, ...]] = ()
    """The modules whose estimators a stored run may build without being trusted."""
    trusted_fitted_types: ClassVar[frozenset[str]] = frozenset()
    """The other types inside its fitted estimators, which a logged model may hold."""
    unsafe_params: ClassVar[frozenset[str]] = frozenset()
    """The parameters that make its estimators reach for files or the network."""

    def is_seed_param(self, name: str) -> bool:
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

    def stops_early(self, params: Mapping[str, Any]) -> bool:
        """Return whether one with these parameters scores rows that it does not train on."""
        if "validation_fraction" in params:
            switch = params.get("early_stopping", params.get("n_iter_no_change"))
            return bool(params["validation_fraction"] and switch)
        return any(params.get(name) for name in _ROUNDS_PARAMS)

    def needs_watched_rows(self, estimator: Estimator) -> bool:
        """Return whether it stops early, and cannot set rows aside for that by itself."""
        return any(getattr(estimator, name, None) for name in _ROUNDS_PARAMS)

    def takes_watched_rows(self, estimator: Estimator) -> bool:
        """Return whether `fit_watching` can be used."""
        return not {"X_val", "eval_set"}.isdisjoint(signature(estimator.fit).parameters)

    def fit_watching(
        self, estimator: Estimator, X: Any, y: Any, weight: np.ndarray | None, watched: WatchedRows
    ) -> Estimator:
        """Fit an estimator that stops early, on the given rows to watch."""
        offered = {
            "X_val": watched.X,
            "y_val": watched.y,
            "eval_set": [(watched.X, watched.y)],
            "verbose": False,
        }
        if weight is not None:
            offered |= {
                "sample_weight": weight,
                "sample_weight_val": watched.weight,
                "eval_sample_weight": [watched.weight],
                "sample_weight_eval_set": [watched.weight],
            }
        accepted = signature(estimator.fit).parameters
        return estimator.fit(X, y, **{name: offered[name] for name in offered if name in accepted})

    def params_for_dependent_rows(self, estimator: Estimator) -> dict[str, Any]:
        """Return the parameters to change when the rows have `groups` or `time`."""
        params = estimator.get_params(deep=False)
        if params.get("early_stopping") == "auto" and self.stops_early(params):
            return {"early_stopping": False}
        return {}

    def remedy_under_time(self, estimator: Estimator) -> str | None:
        """Return what to use instead, if its `cv` must test each row once, which `time` forbids."""
        return None

    def set_positive_class(self, estimator: Estimator, label: object) -> None:
        """Tell an estimator which of two classes is the positive one, if it needs to know."""

    def decision_threshold(self, fitted: Estimator, label: object) -> float | None:
        """Return the score above which it predicts the positive class, if it has tuned one."""
        return None
