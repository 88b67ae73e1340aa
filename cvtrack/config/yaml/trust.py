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

from cvtrack.adapters.registry import ADAPTERS
from cvtrack.adapters.scikit_learn_private import COLUMN_SELECTOR

_ESTIMATOR_MODULES = tuple(module for adapter in ADAPTERS for module in adapter.trusted_modules)
_FUNCTION_MODULES = ("sklearn.metrics", "sklearn.feature_selection")
_TOP_LEVEL_MODULES = {
    "numpy",
    "scipy.special",
    *(name.partition(".")[0] for name in _ESTIMATOR_MODULES),
}
# Importing these runs test set-up, vendored code or build scripts, or changes what a library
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
_BASE_CLASSES = (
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
    "sklearn.compose.make_column_selector",
    COLUMN_SELECTOR,
}
_FITTED_TYPES = {
    "builtins.object",
    "collections.OrderedDict",
    "collections.defaultdict",
    "functools.partial",
    "numpy.dtype",
    *(name for adapter in ADAPTERS for name in adapter.trusted_fitted_types),
}
_UNSAFE_PARAMS = {name for adapter in ADAPTERS for name in adapter.unsafe_params}


def is_known(name: str) -> bool:
    """Return whether a fetched experiment file may build or call this dotted name.

    Only the known libraries are imported to find out.
    """
    if name in _HARMLESS:
        return True
    module, _, attribute = name.rpartition(".")
    may_import = module in _TOP_LEVEL_MODULES or _is_within(module, _ESTIMATOR_MODULES)
    if not may_import or "__" in name or _NEVER_IMPORTED.intersection(module.split(".")):
        return False
    try:
        named = getattr(import_module(module), attribute)
    except (ImportError, AttributeError):
        return False
    # A module also holds whatever it imported, so the object's own home decides.
    if isinstance(named, type):
        return issubclass(named, _BASE_CLASSES) and _is_within(named.__module__, _ESTIMATOR_MODULES)
    if isfunction(named):
        return _is_within(named.__module__, _FUNCTION_MODULES) and not attribute.startswith("_")
    return isinstance(named, np.ufunc)


def is_known_in_model(name: str) -> bool:
    """Return whether a fetched model may hold this type or function."""
    return name in _FITTED_TYPES or is_known(name)


def unsafe_arguments(arguments: Mapping[str, Any]) -> list[str]:
    """Return the arguments or paths that make a known class reach for files or the network."""
    return [
        path for path, value in arguments.items() if _is_unsafe(path.rpartition("__")[2], value)
    ]


def _is_unsafe(parameter: str, value: Any) -> bool:
    if parameter == "input":  # the text vectorizers can take each row for the name of a file
        return value != "content"
    names_file = parameter.endswith(("_file", "_filename"))
    return value is not None and (parameter in _UNSAFE_PARAMS or names_file)


def _is_within(module: str, packages: tuple[str, ...]) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in packages)
