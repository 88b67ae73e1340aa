"""The adapter for CatBoost."""

from cvtrack.adapters.adapter import Adapter
from cvtrack.common.types import Estimator


class CatBoostAdapter(Adapter):
    package = "catboost"
    takes_unlisted_params = True  # `get_params` lists only those that were set

    def is_fitted(self, estimator: Estimator) -> bool:
        return estimator.is_fitted()
