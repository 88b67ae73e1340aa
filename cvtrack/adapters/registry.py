"""Finding the adapter for an estimator."""

import sys
from copy import deepcopy
from importlib import import_module
from typing import Any

from cvtrack.adapters.adapter import Adapter
from cvtrack.adapters.catboost import CatBoostAdapter
from cvtrack.adapters.imbalanced_learn import ImbalancedLearnAdapter
from cvtrack.adapters.lightgbm import LightGBMAdapter
from cvtrack.adapters.pipelines import estimators_in
from cvtrack.adapters.scikit_learn import ScikitLearnAdapter
from cvtrack.adapters.scikit_survival import ScikitSurvivalAdapter
from cvtrack.adapters.skorch import SkorchAdapter
from cvtrack.adapters.xgboost import XGBoostAdapter
from cvtrack.common.types import Estimator

ADAPTERS: tuple[Adapter, ...] = (
    ScikitLearnAdapter(),
    LightGBMAdapter(),
    XGBoostAdapter(),
    CatBoostAdapter(),
    ImbalancedLearnAdapter(),
    ScikitSurvivalAdapter(),
    SkorchAdapter(),
)
_BY_PACKAGE = {adapter.package: adapter for adapter in ADAPTERS}
_DEFAULT = Adapter()


def adapter_for(estimator: object) -> Adapter:
    """Return the adapter of the library that an estimator's class, or its nearest base, is from."""
    for kind in type(estimator).__mro__:
        if adapter := _BY_PACKAGE.get(kind.__module__.partition(".")[0]):
            return adapter
    return _DEFAULT


def adapters_with_state() -> list[Adapter]:
    """Return the adapters of the loaded libraries with a generator or threads of their own."""
    loaded = [adapter for adapter in ADAPTERS if sys.modules.get(adapter.stateful_module)]
    for adapter in loaded:
        import_module(adapter.stateful_module)  # waits, if another thread is half way through it
    return loaded


def clonable(value: Any) -> Any:
    """Return an estimator or, if scikit-learn could not clone it, an equal one that it can."""
    if not any(adapter_for(part).params_for_cloning(part) for part, _ in estimators_in(value)):
        return value
    value = deepcopy(value)
    for part, _ in estimators_in(value):
        if changes := adapter_for(part).params_for_cloning(part):
            part.set_params(**changes)
    return value


def takes_unlabelled_rows(estimator: Estimator) -> bool:
    """Return whether an estimator, or one inside it, learns from rows that are labelled -1."""
    return any(adapter_for(part).is_semi_supervised(part) for part, _ in estimators_in(estimator))
