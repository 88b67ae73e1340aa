"""Keeping the rare levels of a category out of the default preprocessing.

scikit-learn's encoders merge rare levels but store the name of each, which a logged model shows.
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from cvtrack.adapters.scikit_learn_private import take_columns
from cvtrack.common.types import Estimator

_CATEGORY_STEPS = ["objects", "array", "strings", "encode"]


def keep_common_levels(step: Estimator, X: Any) -> None:
    """Give the default preprocessing the levels that are common in `X`. Other steps get nothing."""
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


def _common_levels(column: pd.Series, encoder: Estimator) -> list[Any]:
    min_rows = encoder.min_frequency or 1
    if isinstance(min_rows, float):
        min_rows *= len(column)
    counts = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    common = counts[counts >= min_rows].index[: encoder.max_categories]
    levels = sorted(common) or [""]  # an encoder needs at least one
    return [*levels, np.nan] if column.hasnans else levels
