"""The adapter for LightGBM."""

import warnings
from collections.abc import Iterator
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from cvtrack.adapters.adapter import Adapter, Ensemble, FitInput
from cvtrack.common.types import Estimator


def _outputs(booster: Any, method: str, X: Any, sizes: tuple[int, ...]) -> Iterator[np.ndarray]:
    for size in sizes:
        yield getattr(booster, method)(X, num_iteration=size)


def _is_exact(booster: Any, n_rows: int) -> bool:
    # Native aliases can override the size, the kind of boosting and early stopping.
    aliases = set(booster.get_params()) - set(type(booster)().get_params())
    words = ("boost", "iter", "round", "tree", "stop")
    return booster.boosting_type == "gbdt" and not any(
        word in alias for alias in aliases for word in words
    )


def native_params() -> set[str]:
    """Return every name that LightGBM takes as a keyword. Its list of them is private."""
    from lightgbm.basic import _ConfigAliases

    return set(chain.from_iterable(_ConfigAliases._get_all_param_aliases().values()))


class LightGBMAdapter(Adapter):
    package = "lightgbm"
    stopping_params = (
        "early_stopping_rounds",
        "early_stopping_round",
        "early_stopping",
        "n_iter_no_change",
    )
    ensembles: ClassVar = {"LGBM": Ensemble("n_estimators", True, _outputs, _is_exact)}
    trusted_modules = ("lightgbm.sklearn",)
    trusted_fitted_types = frozenset({"lightgbm.basic.Booster"})
    # It takes the options of its command line as keywords.
    unsafe_params = frozenset(
        {"machines", "workers", "nodes", "mlist", "fs", "forced_splits", "config", "output_model"}
    )

    def takes_unlisted_param(self, estimator: Estimator, name: str) -> bool:
        return name in native_params()

    def is_fitted(self, estimator: Estimator) -> bool:
        return estimator.__sklearn_is_fitted__()

    def fit_watching(self, estimator: Estimator, train: FitInput, watched: FitInput) -> Estimator:
        with warnings.catch_warnings():
            # It would rather have `eval_y`, but does not translate the labels in that.
            warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
            return super().fit_watching(estimator, train, watched)
