"""The adapter for XGBoost."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from cvtrack.adapters.adapter import Adapter, Ensemble
from cvtrack.common.types import Estimator

# It takes any keyword, and only warns of one that it does not use. These are the ones that it does.
_NATIVE_PARAMS = frozenset(
    """aft_loss_distribution aft_loss_distribution_scale alpha eta feature_selector huber_slope
    lambda max_cached_hist_node min_split_loss normalize_type nthread one_drop process_type
    quantile_alpha rate_drop refresh_leaf sample_type seed seed_per_iteration skip_drop top_k
    tweedie_variance_power updater""".split()  # noqa: SIM905
)


def _outputs(booster: Any, method: str, X: Any, sizes: tuple[int, ...]) -> Iterator[np.ndarray]:
    for size in sizes:
        yield getattr(booster, method)(X, iteration_range=(0, size))


def _is_exact(booster: Any, n_rows: int) -> bool:
    drops_trees = any("drop" in name for name in booster.get_params())
    plain_trees = booster.booster in (None, "gbtree") and not drops_trees
    return plain_trees and not booster.early_stopping_rounds and not booster.callbacks


class XGBoostAdapter(Adapter):
    package = "xgboost"
    ensembles: ClassVar = {"XGB": Ensemble("n_estimators", True, _outputs, _is_exact)}
    trusted_modules = ("xgboost.sklearn",)
    trusted_fitted_types = frozenset({"xgboost.core.Booster"})

    def takes_unlisted_param(self, estimator: Estimator, name: str) -> bool:
        return name in _NATIVE_PARAMS

    def is_seed_param(self, estimator: Estimator, name: str) -> bool:
        return name == "random_state" and "seed" not in estimator.get_params()

    def is_fitted(self, estimator: Estimator) -> bool:
        return estimator.__sklearn_is_fitted__()

    def needs_label_codes(self, estimator: Estimator) -> bool:
        return hasattr(estimator, "predict_proba")

    def needs_watched_rows(self, estimator: Estimator) -> bool:
        callbacks = [type(callback).__name__ for callback in estimator.callbacks or ()]
        return super().needs_watched_rows(estimator) or "EarlyStopping" in callbacks
