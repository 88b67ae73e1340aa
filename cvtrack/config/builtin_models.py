"""The built-in models. Each is a pipeline from raw rows to predictions, with a search space.

None of them stops early or calibrates itself. That would take a hidden split, which knows no
groups or time.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

from optuna.distributions import FloatDistribution, IntDistribution
from sklearn import ensemble, linear_model, neighbors, neural_network, svm
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

from cvtrack.common.errors import did_you_mean
from cvtrack.common.types import Estimator
from cvtrack.config.preprocessing import Style, preprocessing
from cvtrack.config.space import prefixed
from cvtrack.data.dataset import Dataset
from cvtrack.exceptions import InputError

Tunable = tuple[Estimator, dict[str, Any]]
"""An estimator and its space."""

_MAX_BOOSTED_CLASSES = 5
_MAX_SURVIVAL_FOREST_ROWS = 3_000


@dataclass(frozen=True)
class _Recipe:
    style: Style
    builders: dict[str, Callable[[Dataset], Tunable]]
    """By the name of the task, or family of tasks, that each one suits."""


def builtin_model(name: str, data: Dataset) -> Tunable:
    """Return the unfitted pipeline, whose last step is "model", and its space."""
    if name not in BUILTIN_MODELS:
        raise InputError(
            f"There is no built-in model named {name!r}. {did_you_mean(name, BUILTIN_MODELS)}"
        )
    recipe, task = BUILTIN_MODELS[name], data.task
    build = recipe.builders.get(task.name) or recipe.builders.get(task.family)
    if build is None:
        raise InputError(
            f"The built-in model {name!r} is not for {task.name} targets. Use another."
        )
    estimator, space = build(data)
    tags = get_tags(estimator)
    style = "dense" if recipe.style == "sparse" and not tags.input_tags.sparse else recipe.style
    if task.parts and not tags.target_tags.multi_output:
        estimator, space = task.wrap_single(estimator), prefixed("estimator", space)
    return with_preprocessing(estimator, data, style), prefixed("model", space)


def with_preprocessing(estimator: Estimator, data: Dataset, style: Style = "dense") -> Pipeline:
    """Return an estimator behind steps that give it scaled numbers, with none missing."""
    return Pipeline([("prepare", preprocessing(data.X, data.columns, style)), ("model", estimator)])


def default_models(data: Dataset) -> tuple[str, ...]:
    """Return the models to evaluate when none is named, simplest first."""
    # The cost of boosting rises with the number of outputs. A forest's trees serve all at once.
    task = data.task
    is_costly = max(len(task.classes), len(task.parts)) > _MAX_BOOSTED_CLASSES
    if task.family not in BUILTIN_MODELS["boosting"].builders:
        return ("linear", "forest") if len(data) <= _MAX_SURVIVAL_FOREST_ROWS else ("linear",)
    return "linear", "forest" if is_costly else "boosting"


def _logistic(data: Dataset) -> Tunable:
    return linear_model.LogisticRegression(max_iter=1_000), {"C": _log(1e-3, 100)}


def _ridge(data: Dataset) -> Tunable:
    return linear_model.Ridge(), {"alpha": _log(1e-3, 1e4)}


def _cox(data: Dataset) -> Tunable:
    kind = _optional_class("sksurv.linear_model", "CoxPHSurvivalAnalysis")
    return kind(alpha=1.0), {"alpha": _log(1e-2, 1e3)}


def _survival_forest(data: Dataset) -> Tunable:
    # Every node holds a curve with a step for each duration, so the trees are few and small.
    space = {"max_features": _log(0.1, 1), "max_leaf_nodes": _log_int(3, 24)}
    kind = _optional_class("sksurv.ensemble", "RandomSurvivalForest")
    return kind(n_estimators=50, min_samples_leaf=5, max_leaf_nodes=12), space


def _forest(kind: type, max_features: float, data: Dataset) -> Tunable:
    space = {"max_features": _log(0.1, max_features), "min_samples_leaf": _log_int(1, 20)}
    return kind(n_estimators=100), space


def _boosting(kind: type, data: Dataset) -> Tunable:
    space = {
        "learning_rate": _log(0.02, 0.3),
        "max_leaf_nodes": _log_int(3, 32),
        "min_samples_leaf": _log_int(2, _largest_leaf(data)),
        "max_features": FloatDistribution(0.2, 1),
        "l2_regularization": _log(1e-2, 10),
    }
    # Past two classes, each round grows a tree for every class.
    rounds = max(50, 300 // max(2, len(data.task.classes)))
    # The preprocessing puts the categories first.
    categories = list(range(sum(column.kind == "category" for column in data.columns)))
    return kind(
        max_iter=rounds, early_stopping=False, categorical_features=categories or None
    ), space


def _svc(data: Dataset) -> Tunable:
    n_columns = max(1, len(data.columns))
    return svm.SVC(), {"C": _log(0.03, 100), "gamma": _log(0.01 / n_columns, 5 / n_columns)}


def _svr(data: Dataset) -> Tunable:
    _, space = _svc(data)
    return _on_scaled_target(svm.SVR(), space | {"epsilon": _log(0.01, 0.5)})


def _knn(kind: type, data: Dataset) -> Tunable:
    # The first inner fold of a time-ordered evaluation can train on a thirtieth of the rows.
    max_neighbors = min(100, max(3, len(data) // 30))
    space = {
        "n_neighbors": _log_int(1, max_neighbors),
        "weights": ["uniform", "distance"],
        "p": [2, 1],
    }
    return kind(n_neighbors=3), space


def _mlp(kind: type, data: Dataset) -> Tunable:
    space = {
        "hidden_layer_sizes": [32, 64, 128],
        "alpha": _log(1e-4, 10),
        "learning_rate_init": _log(1e-3, 3e-2),
    }
    return kind(max_iter=300, tol=1e-3), space


def _mlp_regressor(data: Dataset) -> Tunable:
    return _on_scaled_target(*_mlp(neural_network.MLPRegressor, data))


def _lightgbm(class_name: str, data: Dataset) -> Tunable:
    space = {
        "learning_rate": _log(0.01, 0.3),
        "num_leaves": _log_int(3, 64),
        "min_child_samples": _log_int(2, _largest_leaf(data)),
        "colsample_bytree": FloatDistribution(0.3, 1),
        "reg_lambda": _log(1e-2, 10),
    }
    kind = _optional_class("lightgbm", class_name)
    # Left alone, LightGBM times two ways of summing and takes the faster, so results could vary.
    return kind(
        n_estimators=200, n_jobs=1, verbose=-1, deterministic=True, force_col_wise=True
    ), space


def _xgboost(class_name: str, data: Dataset) -> Tunable:
    space = {
        "learning_rate": _log(0.01, 0.3),
        "max_depth": IntDistribution(2, 8),
        "min_child_weight": _log(0.1, 20),
        "subsample": FloatDistribution(0.5, 1),
        "colsample_bytree": FloatDistribution(0.3, 1),
    }
    return _optional_class("xgboost", class_name)(n_estimators=200, n_jobs=1), space


def _xgboost_classifier(data: Dataset) -> Tunable:
    # XGBoost takes only the labels 0, 1, 2 and so on. A vote of one translates them, and the
    # logged model then needs no class of ours.
    booster, space = _xgboost("XGBClassifier", data)
    return ensemble.VotingClassifier([("xgboost", booster)], voting="soft"), prefixed(
        "xgboost", space
    )


def _optional_class(module: str, class_name: str) -> type:
    try:
        return getattr(import_module(module), class_name)
    except ModuleNotFoundError:
        package = "scikit-survival" if module.startswith("sksurv") else module
        raise InputError(
            f"The built-in {class_name} needs a package that is not installed. Run `pip install "
            f"{package}`, or use another model."
        ) from None


def _on_scaled_target(regressor: Estimator, space: dict[str, Any]) -> Tunable:
    """Wrap a regressor whose penalties and step sizes are in the target's units."""
    wrapper = TransformedTargetRegressor(regressor, transformer=StandardScaler())
    return wrapper, prefixed("regressor", space)


def _largest_leaf(data: Dataset) -> int:
    return min(100, max(3, len(data) // 15))


def _log(low: float, high: float) -> FloatDistribution:
    return FloatDistribution(low, high, log=True)


def _log_int(low: int, high: int) -> IntDistribution:
    return IntDistribution(low, high, log=True)


def _recipe(style: Style, **builders: Callable[[Dataset], Tunable]) -> _Recipe:
    return _Recipe(style, builders)


BUILTIN_MODELS = {
    "linear": _recipe("sparse", classification=_logistic, regression=_ridge, survival=_cox),
    "forest": _recipe(
        "trees",
        classification=partial(_forest, ensemble.RandomForestClassifier, 0.6),
        regression=partial(_forest, ensemble.RandomForestRegressor, 1),
        survival=_survival_forest,
    ),
    "boosting": _recipe(
        "trees",
        classification=partial(_boosting, ensemble.HistGradientBoostingClassifier),
        regression=partial(_boosting, ensemble.HistGradientBoostingRegressor),
    ),
    "svm": _recipe("dense", classification=_svc, regression=_svr),
    "knn": _recipe(
        "dense",
        classification=partial(_knn, neighbors.KNeighborsClassifier),
        regression=partial(_knn, neighbors.KNeighborsRegressor),
    ),
    "mlp": _recipe(
        "dense",
        classification=partial(_mlp, neural_network.MLPClassifier),
        regression=_mlp_regressor,
    ),
    "lightgbm": _recipe(
        "trees",
        classification=partial(_lightgbm, "LGBMClassifier"),
        regression=partial(_lightgbm, "LGBMRegressor"),
    ),
    "xgboost": _recipe(
        "trees", classification=_xgboost_classifier, regression=partial(_xgboost, "XGBRegressor")
    ),
}
