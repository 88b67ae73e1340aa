"""The adapter for scikit-survival."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from cvtrack.adapters.adapter import Adapter
from cvtrack.adapters.pipelines import fitted_predictor
from cvtrack.adapters.scikit_learn_private import take_rows
from cvtrack.common.types import Estimator

_CHUNK_ROWS = 1_000


class ScikitSurvivalAdapter(Adapter):
    package = "sksurv"
    is_for_survival = True
    trusted_modules = ("sksurv.ensemble", "sksurv.linear_model", "sksurv.svm", "sksurv.tree")
    trusted_fitted_types = frozenset(
        {"sksurv.functions.StepFunction", "sksurv.linear_model.coxph.BreslowEstimator"}
    )

    def output(self, fitted: Estimator, method: str, X: Any) -> Any:
        if method == "predict_survival_function":
            return _curves(fitted, X)
        output = super().output(fitted, method, X)
        return output if predicts_risk(fitted_predictor(fitted)) else -output

    def feature_weights(self, fitted: Estimator) -> tuple[str, np.ndarray | None]:
        if hasattr(fitted, "alphas_"):  # it predicts with the last penalty on its path
            return "coefficient", fitted.coef_.T[-1:]
        with suppress(NotImplementedError):  # as its forests raise
            return super().feature_weights(fitted)
        return "", None


def predicts_risk(estimator: Estimator) -> bool:
    """Return whether an estimator predicts a risk, and not a time. The name for that is private."""
    return getattr(estimator, "_predict_risk_score", True)


def _curves(fitted: Estimator, X: Any) -> Iterator[Any]:
    """Yield survival curves a few at a time, since each has a step for every training row."""
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    for rows in np.array_split(np.arange(n_rows), 1 + n_rows // _CHUNK_ROWS):
        yield from fitted.predict_survival_function(take_rows(X, rows))
