"""What a stored run may name without being trusted.

No package is admitted whole, since most hold something that reads files or runs code, such as
`numpy.load`. A name passes by what it is: an estimator, splitter, kernel, metric or element-wise
function of a known library.
"""

from collections.abc import Mapping
from importlib import import_module
from inspect import isfunction
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.gaussian_process.kernels import Kernel
from sklearn.model_selection import (
    BaseCrossValidator,
    BaseShuffleSplit,
    RepeatedKFold,
    RepeatedStratifiedKFold,
)

_ESTIMATOR_MODULES = ("sklearn", "lightgbm.sklearn", "xgboost.sklearn")
_FUNCTION_MODULES = ("sklearn.metrics", "sklearn.feature_selection")
_EXACT_MODULES = {"lightgbm", "xgboost", "numpy", "scipy.special"}
# Importing these runs test set-up, vendored code or build scripts, or changes what scikit-learn
# offers.
_NEVER_IMPORTED = {
    "_build_utils",
    "_testing",
    "conftest",
    "datasets",
    "experimental",
    "externals",
    "tests",
}
_BASES = (
    BaseEstimator,
    BaseCrossValidator,
    BaseShuffleSplit,
    RepeatedKFold,
    RepeatedStratifiedKFold,
    Kernel,
)

_HARMLESS = {
    "numpy.asarray",
    "numpy.mean",
    "numpy.median",
    "numpy.ravel",
    "pandas.DataFrame",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.compose.make_column_selector",
}
_FITTED_PARTS = {
    "builtins.object",
    "collections.OrderedDict",
    "collections.defaultdict",
    "functools.partial",
    "lightgbm.basic.Booster",
    "numpy.dtype",
    "sklearn.metrics._scorer._CurveScorer",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.utils._metadata_requests.MetadataRequest",
    "sklearn.utils._metadata_requests.MethodMetadataRequest",
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
    "scipy.interpolate._bsplines.BSpline",
    "sklearn._loss.loss.HalfTweedieLoss",
    "sklearn._loss.loss.HalfTweedieLossIdentity",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._dist_metrics.ManhattanDistance64",
    "sklearn.metrics._dist_metrics.MinkowskiDistance64",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils.validation.check_array",
    "xgboost.core.Booster",
}


def is_known(name: str) -> bool:
    """Whether a fetched experiment file may build or call this dotted name. Imports only the known libraries."""
    if name in _HARMLESS:
        return True
    module, _, attribute = name.rpartition(".")
    importable = module in _EXACT_MODULES or _within(module, _ESTIMATOR_MODULES)
    if not importable or "__" in name or _NEVER_IMPORTED.intersection(module.split(".")):
        return False
    try:
        found = getattr(import_module(module), attribute)
    except (ImportError, AttributeError):
        return False
    # A module also holds whatever it imported, so the object's own home decides.
    if isinstance(found, type):
        return issubclass(found, _BASES) and _within(found.__module__, _ESTIMATOR_MODULES)
    if isfunction(found):
        return _within(found.__module__, _FUNCTION_MODULES) and not attribute.startswith("_")
    return isinstance(found, np.ufunc)


def is_known_in_model(name: str) -> bool:
    """Whether a fetched model may hold this type or function."""
    return name in _FITTED_PARTS or is_known(name)


def unsafe_arguments(arguments: Mapping[str, Any]) -> list[str]:
    """Those arguments or parameter paths that would make a known class reach for files or the network."""
    return [
        path for path, value in arguments.items() if _reaches_out(path.rpartition("__")[2], value)
    ]


def _reaches_out(parameter: str, value: Any) -> bool:
    if parameter == "input":  # The text vectorizers can take each row for the name of a file.
        return value != "content"
    # `memory` is a folder of pickles. The rest are LightGBM's, which takes its command line's
    # options as keywords.
    options = {
        "memory",
        "machines",
        "workers",
        "nodes",
        "mlist",
        "fs",
        "forced_splits",
        "config",
        "output_model",
    }
    return value is not None and (
        parameter in options or parameter.endswith(("_file", "_filename"))
    )


def _within(module: str, packages: tuple[str, ...]) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in packages)
