"""What the default preprocessing cannot do for itself, with only scikit-learn's own steps."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from cvtrack.adapters.pipelines import separate_steps
from cvtrack.adapters.scikit_learn_private import take_columns
from cvtrack.common.types import Estimator

_CATEGORY_STEPS = ["objects", "array", "strings", "encode"]
_FIRST_STEPS = (_CATEGORY_STEPS[:3], ["floats", "fill", "scale"], ["times", "seconds", "fill"])


def keep_common_levels(step: Estimator, X: Any) -> None:
    """Give the default preprocessing the levels that are common in `X`. Other steps get nothing.

    Its encoders merge rare levels but store the name of each, which a logged model would show.
    """
    if type(step).__name__ != "ColumnTransformer":  # by name, which spares the workers an import
        return
    for name, part, columns in step.transformers:
        if name != "categories" or list(getattr(part, "named_steps", ())) != _CATEGORY_STEPS:
            continue
        encoder = part["encode"]
        if getattr(encoder, "categories", None) == "auto":
            strings = clone(part[:-1]).fit_transform(take_columns(X, columns))
            levels = [_common_levels(column, encoder) for _, column in strings.items()]
            encoder.set_params(categories=levels, min_frequency=None, max_categories=None)


def name_features(fitted: Estimator) -> None:
    """Make `get_feature_names_out` work in a pipeline that starts with the default preprocessing.

    Its columns lose their names on the way through an array, so they are put back after the fit.
    """
    first = separate_steps(fitted)[0][1]
    if type(first).__name__ != "ColumnTransformer" or not hasattr(first, "feature_names_in_"):
        return
    for _, part, columns in first.transformers_:
        steps = getattr(part, "named_steps", {})
        if list(steps)[:3] not in _FIRST_STEPS or "count" in steps:
            continue
        for step in steps.values():
            if hasattr(step, "func"):
                step.feature_names_out = "one-to-one"
        if "encode" in steps:
            steps["strings"].feature_names_in_ = np.array(columns, dtype=object)
            steps["encode"].feature_names_in_ = np.array(columns, dtype=object)


def _common_levels(column: pd.Series, encoder: Estimator) -> list[Any]:
    min_rows = encoder.min_frequency or 1
    if isinstance(min_rows, float):
        min_rows *= len(column)
    counts = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    common = counts[counts >= min_rows].index[: encoder.max_categories]
    levels = sorted(common) or [""]  # an encoder needs at least one
    return [*levels, np.nan] if column.hasnans else levels
