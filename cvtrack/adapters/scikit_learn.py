"""The adapter for scikit-learn's own estimators.

Its modules are imported where they are needed, since a worker would otherwise pay for all of them.
"""

from collections.abc import Iterator
from copy import copy
from typing import Any, ClassVar

import numpy as np

from cvtrack.adapters import scikit_learn_private
from cvtrack.adapters.adapter import Adapter, Ensemble
from cvtrack.common.types import Estimator

_SCORES_OF_POSITIVE_CLASS = ("f1", "jaccard", "precision", "recall")
_AUTO_STOPPING_ROWS = 10_000


def _forest_outputs(
    forest: Any, method: str, X: Any, sizes: tuple[int, ...]
) -> Iterator[np.ndarray]:
    for size in sizes:
        smaller = copy(forest)
        smaller.estimators_ = forest.estimators_[:size]
        smaller.n_estimators = size
        yield getattr(smaller, method)(X)


def _booster_outputs(
    booster: Any, method: str, X: Any, sizes: tuple[int, ...]
) -> Iterator[np.ndarray]:
    for size, output in enumerate(getattr(booster, f"staged_{method}")(X), 1):
        if size in sizes:
            yield output.flatten() if output.shape[1:] == (1,) else output.copy()


def _histogram_is_exact(booster: Any, n_rows: int) -> bool:
    if booster.early_stopping == "auto":
        return n_rows <= _AUTO_STOPPING_ROWS
    return not booster.early_stopping


_FOREST = Ensemble("n_estimators", False, _forest_outputs, lambda forest, _: not forest.oob_score)


class ScikitLearnAdapter(Adapter):
    package = "sklearn"
    ensembles: ClassVar = {
        "RandomForest": _FOREST,
        "ExtraTrees": _FOREST,
        "HistGradientBoosting": Ensemble("max_iter", True, _booster_outputs, _histogram_is_exact),
        "GradientBoosting": Ensemble(
            "n_estimators", True, _booster_outputs, lambda booster, _: not booster.n_iter_no_change
        ),
    }
    trusted_modules = ("sklearn",)
    trusted_fitted_types = scikit_learn_private.FITTED_TYPES
    unsafe_params = frozenset({"memory"})  # a folder of pickles

    def is_thread_param(self, estimator: Estimator, name: str, value: object) -> bool:
        if value is None and type(estimator).__module__.startswith("sklearn."):
            return False  # here, None means one job
        return super().is_thread_param(estimator, name, value)

    def drops_weights(self, estimator: Estimator) -> bool:
        return type(estimator).__name__ == "CalibratedClassifierCV"  # by name, to spare an import

    def is_semi_supervised(self, estimator: Estimator) -> bool:
        modules = [kind.__module__ for kind in type(estimator).__mro__]
        return any(module.startswith("sklearn.semi_supervised") for module in modules)

    def hides_methods_until_fitted(self, estimator: Estimator) -> bool:
        return getattr(estimator, "final_estimator", ...) is None  # a stack makes its own in `fit`

    def params_for_dependent_rows(self, estimator: Estimator) -> dict[str, Any]:
        from sklearn.ensemble import StackingRegressor
        from sklearn.linear_model import RidgeCV

        # Given folds in place of leave-one-out, RidgeCV would also change its measure, to R².
        if isinstance(estimator, RidgeCV) and estimator.cv is None and estimator.scoring is None:
            return {"scoring": "neg_mean_squared_error"}
        # Left to itself, a stack makes a RidgeCV during `fit`, where its splits cannot be reached.
        if isinstance(estimator, StackingRegressor) and estimator.final_estimator is None:
            return {"final_estimator": RidgeCV(scoring="neg_mean_squared_error")}
        return super().params_for_dependent_rows(estimator)

    def remedy_under_time(self, estimator: Estimator) -> str | None:
        from sklearn.calibration import CalibratedClassifierCV
        from sklearn.ensemble import StackingClassifier, StackingRegressor
        from sklearn.preprocessing import TargetEncoder

        if isinstance(estimator, TargetEncoder):
            return (
                "Use OneHotEncoder or OrdinalEncoder, or add each category's mean over earlier "
                "rows as a column. The manual has a recipe."
            )
        if isinstance(estimator, StackingClassifier | StackingRegressor):
            return "Use VotingClassifier or VotingRegressor, or the manual's recipe for stacking."
        if isinstance(estimator, CalibratedClassifierCV) and estimator.ensemble is False:
            return "Set ensemble=True."
        return None

    def set_positive_class(self, estimator: Estimator, label: object) -> None:
        from sklearn import metrics

        # scikit-learn's named scorers take the label 1 as positive, whatever the evaluation does.
        if _tunes_threshold(estimator) and estimator.scoring in _SCORES_OF_POSITIVE_CLASS:
            function = getattr(metrics, f"{estimator.scoring}_score")
            estimator.set_params(scoring=metrics.make_scorer(function, pos_label=label))

    def decision_threshold(self, fitted: Estimator, label: object) -> float | None:
        if not _tunes_threshold(fitted):
            return None
        threshold = float(fitted.best_threshold_)
        if scikit_learn_private.threshold_label(fitted) == label:
            return threshold
        if fitted.response_method != "decision_function" and hasattr(fitted, "predict_proba"):
            return 1 - threshold
        return -threshold


def _tunes_threshold(estimator: Estimator) -> bool:
    from sklearn.model_selection import TunedThresholdClassifierCV

    return isinstance(estimator, TunedThresholdClassifierCV)
