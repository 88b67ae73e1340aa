"""The default preprocessing, which turns a raw table into numbers inside each training fold.

Only the kind of each column is read from the whole table. Every step comes from scikit-learn,
NumPy or pandas, so that a fitted pipeline loads where cvtrack is not installed.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    OrdinalEncoder,
    SplineTransformer,
    StandardScaler,
)

from cvtrack.common.types import Estimator
from cvtrack.data.columns import Column
from cvtrack.exceptions import InputError

Style = Literal["sparse", "dense", "trees"]
"""What the model takes: many scaled columns, few scaled columns, or a code for each category."""

MIN_LEVEL_ROWS = 5
"""The rows that a level needs to be kept in a model. A rarer one could identify someone."""

_DAY = 86_400
_MISSING_TIME = float(np.iinfo(np.int64).min)
_CYCLES = {  # the length in seconds, and the number of columns that it becomes
    "year": (365.2425 * _DAY, 12),
    "week": (7 * _DAY, 7),
    "day": (_DAY, 8),
}

_Steps = list[tuple[str, Estimator]]


def preprocessing(X: pd.DataFrame, columns: Sequence[Column], style: Style) -> ColumnTransformer:
    """Return the transformer for a table. Its output starts with the categories, in order."""
    if not columns:
        raise InputError(
            "The default preprocessing needs a table with at least one feature column. Give a "
            "DataFrame."
        )
    by_kind: dict[str, list[Any]] = defaultdict(list)
    for position, column in enumerate(columns):
        kind = "number" if column.kind == "boolean" else column.kind
        # ColumnTransformer takes any label but a string for a position.
        by_kind[kind].append(column.name if isinstance(column.name, str) else position)

    durations = Pipeline([*_to_seconds("timedelta64[s]"), ("scale", StandardScaler())])
    parts = [
        ("categories", _categories(style), by_kind["category"]),
        ("numbers", _numbers(), by_kind["number"]),
        ("durations", durations, by_kind["duration"]),
    ]
    for number, label in enumerate(by_kind["date"]):
        values = X[label] if isinstance(label, str) else X.iloc[:, label]
        parts.append(
            (f"date_{number}", _date(isinstance(values.dtype, pd.DatetimeTZDtype)), [label])
        )
    for number, label in enumerate(by_kind["text"]):
        parts.append((f"text_{number}", _text(style), [label]))
    return ColumnTransformer(
        [(name, steps, labels) for name, steps, labels in parts if labels],
        sparse_threshold=0.2 if style == "sparse" else 0,
    )


def _cast(dtype: str) -> FunctionTransformer:
    """Return a step that converts columns. Under "str" and "float64", all missing is NaN."""
    return FunctionTransformer(pd.DataFrame, kw_args={"dtype": dtype})


def _to_strings() -> _Steps:
    # Objects first, or a missing value would turn the category 1 into 1.0. Then an array, because
    # pandas' constructor cannot make strings of a DataFrame with several object columns.
    return [
        ("objects", _cast("object")),
        ("array", FunctionTransformer(np.asarray)),
        ("strings", _cast("str")),
    ]


def _to_seconds(dtype: str) -> _Steps:
    fill = SimpleImputer(missing_values=_MISSING_TIME, strategy="median", keep_empty_features=True)
    return [("times", _cast(dtype)), ("seconds", _cast("int64")), ("fill", fill)]


def _categories(style: Style) -> Pipeline:
    """Return the steps for categories. `engine.fit.default_preprocessing` knows their names."""
    if style == "trees":
        encoder = OrdinalEncoder(
            handle_unknown="use_encoded_value",
            unknown_value=-1,
            min_frequency=MIN_LEVEL_ROWS,
            max_categories=250,
        )
    else:
        encoder = OneHotEncoder(
            handle_unknown="infrequent_if_exist",
            min_frequency=MIN_LEVEL_ROWS,
            max_categories=2_000 if style == "sparse" else 40,
            sparse_output=style == "sparse",
        )
    return Pipeline([*_to_strings(), ("encode", encoder)])


def _numbers() -> Pipeline:
    # Trees get no NaN either: HistGradientBoosting fails on a column that is empty in one fold.
    fill = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    return Pipeline([("floats", _cast("float64")), ("fill", fill), ("scale", StandardScaler())])


def _date(has_zone: bool) -> Pipeline:
    """Return the steps that give a trend, and the place in the year, the week and the day (UTC)."""
    parts = [("trend", StandardScaler())]
    for name, (seconds, n_columns) in _CYCLES.items():
        knots = np.linspace([0], [seconds], n_columns + 1).tolist()
        parts.append((name, SplineTransformer(degree=1, knots=knots, extrapolation="periodic")))
    dtype = "datetime64[s, UTC]" if has_zone else "datetime64[s]"
    return Pipeline([*_to_seconds(dtype), ("expand", FeatureUnion(parts))])


def _text(style: Style) -> Pipeline:
    # Hashing keeps no vocabulary, so the rows' words stay out of the logged model.
    steps = [
        *_to_strings(),
        ("fill", SimpleImputer(strategy="constant", fill_value="", keep_empty_features=True)),
        ("flatten", FunctionTransformer(np.ravel)),
        ("count", HashingVectorizer(n_features=2**14, alternate_sign=False, norm=None)),
        ("weigh", TfidfTransformer(sublinear_tf=True)),
    ]
    if style != "sparse":
        steps.append(("reduce", TruncatedSVD(24, n_iter=2)))
    return Pipeline(steps)
