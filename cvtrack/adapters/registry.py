"""Finding the adapter for an estimator."""

from cvtrack.adapters.adapter import Adapter
from cvtrack.adapters.catboost import CatBoostAdapter
from cvtrack.adapters.lightgbm import LightGBMAdapter
from cvtrack.adapters.scikit_learn import ScikitLearnAdapter
from cvtrack.adapters.xgboost import XGBoostAdapter

ADAPTERS: tuple[Adapter, ...] = (
    ScikitLearnAdapter(),
    LightGBMAdapter(),
    XGBoostAdapter(),
    CatBoostAdapter(),
)

_DEFAULT = Adapter()


def adapter_for(estimator: object) -> Adapter:
    """Return the adapter of the library that an estimator's class, or its nearest base, is from."""
    for kind in type(estimator).__mro__:
        package = kind.__module__.partition(".")[0]
        for adapter in ADAPTERS:
            if adapter.package == package:
                return adapter
    return _DEFAULT
