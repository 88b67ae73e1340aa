"""All that cvtrack uses of scikit-learn's private names. A test fails if any of them moves."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer
from sklearn.utils import _safe_indexing

_Scorer = type(get_scorer("accuracy"))

COLUMN_SELECTOR = "sklearn.compose._column_transformer.make_column_selector"

FITTED_TYPES = frozenset(
    {
        "scipy._lib.array_api_compat.numpy._aliases.asarray",
        "scipy.interpolate._bsplines.BSpline",
        "sklearn._loss.loss.HalfTweedieLoss",
        "sklearn._loss.loss.HalfTweedieLossIdentity",
        "sklearn.calibration._CalibratedClassifier",
        "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "sklearn.metrics._dist_metrics.EuclideanDistance64",
        "sklearn.metrics._dist_metrics.ManhattanDistance64",
        "sklearn.metrics._dist_metrics.MinkowskiDistance64",
        "sklearn.metrics._scorer._CurveScorer",
        "sklearn.metrics._scorer._PassthroughScorer",
        "sklearn.metrics._scorer._Scorer",
        "sklearn.neighbors._ball_tree.BallTree",
        "sklearn.neighbors._kd_tree.KDTree",
        "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
        "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
        "sklearn.tree._tree.Tree",
        "sklearn.utils._bunch.Bunch",
        "sklearn.utils._metadata_requests.MetadataRequest",
        "sklearn.utils._metadata_requests.MethodMetadataRequest",
        "sklearn.utils.validation.check_array",
    }
)
"""The types and functions, other than estimators, that fitted estimators hold."""


@dataclass(frozen=True)
class ScorerArguments:
    """What `make_scorer` was called with."""

    function: Callable[..., float]
    greater_is_better: bool
    response_method: str | Sequence[str]
    options: dict[str, Any]


def scorer_arguments(scorer: Any) -> ScorerArguments | None:
    """Return the arguments of a scorer that `make_scorer` made, and None for any other callable."""
    if not isinstance(scorer, _Scorer):
        return None
    return ScorerArguments(
        scorer._score_func, scorer._sign > 0, scorer._response_method, scorer._kwargs
    )


def with_options(scorer: Any, **options: Any) -> Any:
    """Return a copy of such a scorer that passes more options to its function."""
    changed = copy(scorer)
    changed._kwargs = scorer._kwargs | options
    return changed


def threshold_label(tuner: Any) -> Any:
    """Return the class that the threshold of a fitted `TunedThresholdClassifierCV` is for."""
    label = tuner._curve_scorer._get_pos_label()
    return tuner.classes_[1] if label is None else label


def output_setting(estimator: object) -> dict[str, Any] | None:
    """Return the arguments that an estimator's `set_output` was called with."""
    return getattr(estimator, "_sklearn_output_config", None)


def metadata_request(estimator: object) -> Any:
    """Return what an estimator's `set_*_request` methods have recorded, or None."""
    return getattr(estimator, "_metadata_request", None)


def callbacks(estimator: object) -> Any:
    """Return what an estimator's `set_callbacks` was given, or None."""
    return getattr(estimator, "_skl_callbacks", None)


def has_usual_clone(estimator: object) -> bool:
    """Return whether cloning an estimator drops what it has learnt, as it does unless frozen."""
    usual = BaseEstimator.__sklearn_clone__
    return getattr(type(estimator), "__sklearn_clone__", usual) is usual


def column_positions(transformer: Any, part: str) -> list[int]:
    """Return the input columns that one part of a fitted `ColumnTransformer` gets."""
    return transformer._transformer_to_input_indices[part]


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """Return some rows of whatever a transformer may have put out."""
    return _safe_indexing(X, rows)


def take_columns(X: Any, columns: Any) -> Any:
    """Return the columns that a `ColumnTransformer` would select."""
    return _safe_indexing(X, columns, axis=1)
