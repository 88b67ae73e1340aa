"""The built-in models: for each name, a pipeline from raw rows to predictions, and its search space.

None of them stops early or calibrates itself, because that takes a hidden split which knows no
groups or time.
"""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

import pandas as pd
from optuna.distributions import FloatDistribution, IntDistribution
from sklearn import ensemble, linear_model, neighbors, neural_network, svm
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from cvtrack.config.preprocessing import Style, column_kind, preprocessing
from cvtrack.data.tasks.task import Target
from cvtrack.exceptions import InputError, suggestion

Tunable = tuple[Any, dict[str, Any]]
"""An estimator and its space."""


def builtin_model(name: str, X: pd.DataFrame, target: Target) -> tuple[Pipeline, dict[str, Any]]:
    """The unfitted pipeline, whose last step is "model", and its space."""
    if name not in _MODELS:
        raise InputError(f"There is no built-in model named {name!r}. {suggestion(name, NAMES)}")
    style, build = _MODELS[name]
    prepare = preprocessing(X, style)
    estimator, space = build(X, target)
    return Pipeline([("prepare", prepare), ("model", estimator)]), _under("model", space)


def with_preprocessing(estimator: Any, X: pd.DataFrame) -> Pipeline:
    """Any estimator behind steps that give it dense, scaled numbers with none missing."""
    return Pipeline([("prepare", preprocessing(X, "dense")), ("model", estimator)])


def default_models(target: Target) -> tuple[str, ...]:
    """The models to evaluate when none is named, simplest first."""
    # The cost of boosting rises with the number of classes. A forest's trees serve all of them at
    # once.
    return ("linear", "forest" if len(target.classes) > 5 else "boosting")


def _linear(X: pd.DataFrame, target: Target) -> Tunable:
    if target.classes:
        return linear_model.LogisticRegression(max_iter=1_000), {"C": _log(1e-3, 100)}
    return linear_model.Ridge(), {"alpha": _log(1e-3, 1e4)}


def _forest(X: pd.DataFrame, target: Target) -> Tunable:
    kind = ensemble.RandomForestClassifier if target.classes else ensemble.RandomForestRegressor
    space = {
        "max_features": _log(0.1, 0.6 if target.classes else 1),
        "min_samples_leaf": _whole(1, 20),
    }
    return kind(n_estimators=100), space


def _boosting(X: pd.DataFrame, target: Target) -> Tunable:
    kind = (
        ensemble.HistGradientBoostingClassifier
        if target.classes
        else ensemble.HistGradientBoostingRegressor
    )
    categories = list(range(sum(column_kind(column) == "category" for _, column in X.items())))
    space = {
        "learning_rate": _log(0.02, 0.3),
        "max_leaf_nodes": _whole(3, 32),
        "min_samples_leaf": _whole(2, _largest_leaf(X)),
        "max_features": FloatDistribution(0.2, 1),
        "l2_regularization": _log(1e-2, 10),
    }
    # Past two classes, each round grows a tree for every class.
    rounds = max(50, 300 // max(2, len(target.classes)))
    return kind(
        max_iter=rounds, early_stopping=False, categorical_features=categories or None
    ), space


def _svm(X: pd.DataFrame, target: Target) -> Tunable:
    space = {"C": _log(0.03, 100), "gamma": _log(0.01 / X.shape[1], 5 / X.shape[1])}
    if target.classes:
        return svm.SVC(), space
    return _on_scaled_target(svm.SVR(), space | {"epsilon": _log(0.01, 0.5)})


def _knn(X: pd.DataFrame, target: Target) -> Tunable:
    kind = neighbors.KNeighborsClassifier if target.classes else neighbors.KNeighborsRegressor
    # The first inner fold of a time-ordered evaluation can train on a thirtieth of the rows.
    most = min(100, max(3, len(X) // 30))
    return kind(n_neighbors=3), {
        "n_neighbors": _whole(1, most),
        "weights": ["uniform", "distance"],
        "p": [2, 1],
    }


def _mlp(X: pd.DataFrame, target: Target) -> Tunable:
    space = {
        "hidden_layer_sizes": [32, 64, 128],
        "alpha": _log(1e-4, 10),
        "learning_rate_init": _log(1e-3, 3e-2),
    }
    if target.classes:
        return neural_network.MLPClassifier(max_iter=300, tol=1e-3), space
    return _on_scaled_target(neural_network.MLPRegressor(max_iter=300, tol=1e-3), space)


def _lightgbm(X: pd.DataFrame, target: Target) -> Tunable:
    library = _optional("lightgbm")
    kind = library.LGBMClassifier if target.classes else library.LGBMRegressor
    space = {
        "learning_rate": _log(0.01, 0.3),
        "num_leaves": _whole(3, 64),
        "min_child_samples": _whole(2, _largest_leaf(X)),
        "colsample_bytree": FloatDistribution(0.3, 1),
        "reg_lambda": _log(1e-2, 10),
    }
    # Left alone, LightGBM times two ways of summing and takes the faster, so that results could
    # vary between runs.
    return kind(
        n_estimators=200, n_jobs=1, verbose=-1, deterministic=True, force_col_wise=True
    ), space


def _xgboost(X: pd.DataFrame, target: Target) -> Tunable:
    library = _optional("xgboost")
    space = {
        "learning_rate": _log(0.01, 0.3),
        "max_depth": IntDistribution(2, 8),
        "min_child_weight": _log(0.1, 20),
        "subsample": FloatDistribution(0.5, 1),
        "colsample_bytree": FloatDistribution(0.3, 1),
    }
    if not target.classes:
        return library.XGBRegressor(n_estimators=200, n_jobs=1), space
    # XGBoost takes only the labels 0, 1, 2 and so on. A vote of one translates them, and needs no
    # class of ours.
    voter = ("xgboost", library.XGBClassifier(n_estimators=200, n_jobs=1))
    return ensemble.VotingClassifier([voter], voting="soft"), _under("xgboost", space)


def _optional(package: str) -> ModuleType:
    try:
        return import_module(package)
    except ModuleNotFoundError:
        raise InputError(
            f"The model {package!r} needs a package that is not installed. Run `pip install "
            f"{package}`, or use the model 'boosting'."
        ) from None


def _on_scaled_target(regressor: Any, space: dict[str, Any]) -> Tunable:
    """For regressors whose penalties and step sizes are in the target's units."""
    return TransformedTargetRegressor(regressor, transformer=StandardScaler()), _under(
        "regressor", space
    )


def _under(step: str, space: dict[str, Any]) -> dict[str, Any]:
    return {f"{step}__{path}": values for path, values in space.items()}


def _largest_leaf(X: pd.DataFrame) -> int:
    return min(100, max(3, len(X) // 15))


def _log(low: float, high: float) -> FloatDistribution:
    return FloatDistribution(low, high, log=True)


def _whole(low: int, high: int) -> IntDistribution:
    return IntDistribution(low, high, log=True)


_MODELS: dict[str, tuple[Style, Callable[[pd.DataFrame, Target], Tunable]]] = {
    "linear": ("sparse", _linear),
    "forest": ("trees", _forest),
    "boosting": ("trees", _boosting),
    "svm": ("dense", _svm),
    "knn": ("dense", _knn),
    "mlp": ("dense", _mlp),
    "lightgbm": ("trees", _lightgbm),
    "xgboost": ("trees", _xgboost),
}
NAMES = tuple(_MODELS)
