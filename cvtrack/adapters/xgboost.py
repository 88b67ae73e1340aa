"""The adapter for XGBoost."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from cvtrack.adapters.adapter import Adapter, Ensemble
from cvtrack.common.types import Estimator


def _outputs(booster: Any, method: str, X: Any, sizes: tuple[int, ...]) -> Iterator[np.ndarray]:
    for size in sizes:
        yield getattr(booster, method)(X, iteration_range=(0, size))


def _is_exact(booster: Any, n_rows: int) -> bool:
    drops_trees = any("drop" in name for name in booster.get_params())
    plain_trees = booster.booster in (None, "gbtree") and not drops_trees
    return plain_trees and not booster.early_stopping_rounds


class XGBoostAdapter(Adapter):
    package = "xgboost"
    takes_unlisted_params = True
    ensembles: ClassVar = {"XGB": Ensemble("n_estimators", True, _outputs, _is_exact)}
    trusted_modules = ("xgboost.sklearn",)
    trusted_fitted_types = frozenset({"xgboost.core.Booster"})

    def is_fitted(self, estimator: Estimator) -> bool:
        return estimator.__sklearn_is_fitted__()
