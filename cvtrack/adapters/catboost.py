"""The adapter for CatBoost. Its `get_params` lists only the parameters that were set."""

from inspect import signature
from typing import Any

from cvtrack.adapters.adapter import Adapter, FitInput
from cvtrack.adapters.pipelines import fitted_predictor
from cvtrack.common.types import Estimator

_POOL_ARGUMENTS = {"sample_weight": "weight", "baseline": "baseline"}
_COLUMN_PARAMS = ("cat_features", "text_features", "embedding_features")


class CatBoostAdapter(Adapter):
    package = "catboost"
    stopping_params = ("early_stopping_rounds", "od_wait", "od_pval", "use_best_model")

    def takes_unlisted_param(self, estimator: Estimator, name: str) -> bool:
        return name in signature(type(estimator)).parameters

    def params_for_cloning(self, estimator: Estimator) -> dict[str, Any]:
        # Its constructor copies each list, and `clone` insists on getting the same object back.
        params = estimator.get_params()
        return {name: tuple(value) for name, value in params.items() if isinstance(value, list)}

    def missing_params(self, estimator: Estimator, seed: int, threads: int) -> dict[str, Any]:
        params = estimator.get_params()
        missing: dict[str, Any] = {"thread_count": threads}
        if params.keys().isdisjoint({"random_seed", "random_state"}):
            missing["random_seed"] = seed
        if params.keys().isdisjoint({"allow_writing_files", "train_dir"}):
            missing["allow_writing_files"] = False
        return missing

    def is_fitted(self, estimator: Estimator) -> bool:
        return estimator.is_fitted()

    def output(self, fitted: Estimator, method: str, X: Any) -> Any:
        if fitted_predictor(fitted) is not fitted:
            return super().output(fitted, method, X)
        return getattr(fitted, method)(X, thread_count=fitted.get_params().get("thread_count", -1))

    def fit_watching(self, estimator: Estimator, train: FitInput, watched: FitInput) -> Estimator:
        from catboost import Pool

        settings = estimator.get_params() | train.arguments
        options = {name: list(settings[name]) for name in _COLUMN_PARAMS if name in settings}
        for argument, option in _POOL_ARGUMENTS.items():
            if argument in watched.arguments:
                options[option] = watched.arguments[argument]
        pool = Pool(watched.X, watched.y, **options)
        return estimator.fit(train.X, train.y, eval_set=pool, **train.arguments)
