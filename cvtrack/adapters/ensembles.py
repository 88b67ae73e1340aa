"""Ensembles whose first n members predict exactly as a fit of size n would.

Every entry has a test of that equality. Anything that breaks it, such as early stopping or dart, is left out.
"""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Ensemble:
    size_param: str
    boosted: bool
    respond: Callable[[Any, str, Any, tuple[int, ...]], Iterator[np.ndarray]]
    """(fitted estimator, method, X, rising sizes) to the method's output at each size."""
    exact: Callable[[Any, int], bool]
    """Whether the equality holds for this estimator on this many training rows."""


def _forest(forest: Any, method: str, X: Any, sizes: tuple[int, ...]) -> Iterator[np.ndarray]:
    for size in sizes:
        part = copy(forest)
        part.estimators_, part.n_estimators = forest.estimators_[:size], size
        yield getattr(part, method)(X)


def _staged(booster: Any, method: str, X: Any, sizes: tuple[int, ...]) -> Iterator[np.ndarray]:
    for size, output in enumerate(getattr(booster, f"staged_{method}")(X), 1):
        if size in sizes:
            yield output.flatten() if output.shape[1:] == (1,) else output.copy()


def _lightgbm(booster: Any, method: str, X: Any, sizes: tuple[int, ...]) -> Iterator[np.ndarray]:
    return (getattr(booster, method)(X, num_iteration=size) for size in sizes)


def _xgboost(booster: Any, method: str, X: Any, sizes: tuple[int, ...]) -> Iterator[np.ndarray]:
    return (getattr(booster, method)(X, iteration_range=(0, size)) for size in sizes)


def _plain_lightgbm(booster: Any, n_rows: int) -> bool:
    # Native aliases can override the size, the kind of boosting and early stopping.
    native = set(booster.get_params()) - set(type(booster)().get_params())
    risky = any(
        word in name for name in native for word in ("boost", "iter", "round", "tree", "stop")
    )
    return booster.boosting_type == "gbdt" and not risky


def _plain_xgboost(booster: Any, n_rows: int) -> bool:
    dropout = any("drop" in name for name in booster.get_params())
    return booster.booster in (None, "gbtree") and not booster.early_stopping_rounds and not dropout


_FOREST = Ensemble("n_estimators", False, _forest, lambda it, n_rows: not it.oob_score)
_HISTOGRAM = Ensemble(
    "max_iter",
    True,
    _staged,
    lambda it, n_rows: not it.early_stopping or (it.early_stopping == "auto" and n_rows <= 1e4),
)
_ALLOWED = {
    ("sklearn", "RandomForest"): _FOREST,
    ("sklearn", "ExtraTrees"): _FOREST,
    ("sklearn", "HistGradientBoosting"): _HISTOGRAM,
    ("sklearn", "GradientBoosting"): Ensemble(
        "n_estimators", True, _staged, lambda it, _: not it.n_iter_no_change
    ),
    ("lightgbm", "LGBM"): Ensemble("n_estimators", True, _lightgbm, _plain_lightgbm),
    ("xgboost", "XGB"): Ensemble("n_estimators", True, _xgboost, _plain_xgboost),
}


def ensemble_of(estimator: Any) -> Ensemble | None:
    """By exact class: a subclass may predict in its own way."""
    kind = type(estimator)
    family = kind.__name__.removesuffix("Classifier").removesuffix("Regressor")
    return _ALLOWED.get((kind.__module__.partition(".")[0], family))
