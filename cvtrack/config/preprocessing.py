"""Turn a raw table into numbers, inside each training fold.

Only the kind of each column is read from the whole table. Every step comes from scikit-learn, NumPy
or pandas, so that a fitted pipeline loads where cvtrack is not installed.
"""

from collections import defaultdict
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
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

from cvtrack.exceptions import InputError

Kind = Literal["category", "number", "date", "duration", "text"]
Style = Literal["sparse", "dense", "trees"]
"""What the model takes: many scaled columns, few scaled columns, or a code for each category."""

MIN_ROWS = 5
"""A level of a category is kept only if this many training rows have it. A rarer one could identify someone."""
_NUMBERS = {"boolean", "decimal", "floating", "integer", "integer-na", "mixed-integer-float"}
_DATES = {"date", "datetime", "datetime64"}
_DAY = 86_400
_NOT_A_TIME = float(np.iinfo(np.int64).min)
# Each cycle's length in seconds, and the number of columns that it becomes.
_CYCLES = {"year": (365.2425 * _DAY, 12), "week": (7 * _DAY, 7), "day": (_DAY, 8)}


def column_kind(column: pd.Series) -> Kind:
    """How the default preprocessing treats a column. Booleans count as numbers."""
    inferred = infer_dtype(column)
    if inferred in _NUMBERS:
        return "number"
    if inferred in _DATES:
        return "date"
    if inferred in ("timedelta", "timedelta64"):
        return "duration"
    if inferred != "string":
        return "category"
    # Free text seldom repeats and has several words. "New York" and the answers of a questionnaire
    # are categories.
    present = column.dropna()
    distinct = pd.Series(present.unique())
    varied = len(distinct) > min(100, len(present) / 2)
    return "text" if varied and distinct.str.count(r"\S+").mean() >= 2.5 else "category"


def preprocessing(X: pd.DataFrame, style: Style) -> ColumnTransformer:
    """The transformer for this table. Categories come first in its output, in the table's order."""
    if not isinstance(X, pd.DataFrame) or not X.shape[1]:
        raise InputError(
            "The default preprocessing needs a table with at least one feature column. Give a "
            "DataFrame."
        )
    columns: dict[Kind, list[Any]] = defaultdict(list)
    for position, (name, column) in enumerate(X.items()):
        # ColumnTransformer takes any label but a string for a position.
        columns[column_kind(column)].append(name if isinstance(name, str) else position)
    parts = [
        ("categories", _categories(style), columns["category"]),
        ("numbers", _numbers(), columns["number"]),
        (
            "durations",
            Pipeline([*_seconds("timedelta64[s]"), ("scale", StandardScaler())]),
            columns["duration"],
        ),
        *(
            (f"date_{number}", _date(X, label), [label])
            for number, label in enumerate(columns["date"])
        ),
        *(
            (f"text_{number}", _text(style), [label])
            for number, label in enumerate(columns["text"])
        ),
    ]
    return ColumnTransformer(
        [part for part in parts if part[2]], sparse_threshold=0.2 if style == "sparse" else 0
    )


def _as(dtype: str) -> FunctionTransformer:
    """Change the columns' type. Under "str" and "float64", None, NaN and NA all become NaN."""
    return FunctionTransformer(pd.DataFrame, kw_args={"dtype": dtype})


def _strings() -> list[tuple[str, Any]]:
    # Objects first, or a missing value would turn the category 1 into 1.0. Then an array, because
    # pandas' constructor cannot make strings of a DataFrame with several object columns.
    return [
        ("objects", _as("object")),
        ("array", FunctionTransformer(np.asarray)),
        ("strings", _as("str")),
    ]


def _categories(style: Style) -> Pipeline:
    if style == "trees":
        encoder = OrdinalEncoder(
            handle_unknown="use_encoded_value",
            unknown_value=-1,
            min_frequency=MIN_ROWS,
            max_categories=250,
        )
    else:
        encoder = OneHotEncoder(
            handle_unknown="infrequent_if_exist",
            min_frequency=MIN_ROWS,
            max_categories=2_000 if style == "sparse" else 40,
            sparse_output=style == "sparse",
        )
    return Pipeline([*_strings(), ("encode", encoder)])


def _numbers() -> Pipeline:
    # Trees get no NaN either: HistGradientBoosting fails on a column that is empty in one training
    # fold.
    fill = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    return Pipeline([("floats", _as("float64")), ("fill", fill), ("scale", StandardScaler())])


def _date(X: pd.DataFrame, label: str | int) -> Pipeline:
    """A trend, and the place in the year, the week and the day, all from seconds since 1970 (UTC)."""
    column = X[label] if isinstance(label, str) else X.iloc[:, label]
    dtype = (
        "datetime64[s, UTC]" if isinstance(column.dtype, pd.DatetimeTZDtype) else "datetime64[s]"
    )
    cycles = [
        (
            name,
            SplineTransformer(
                degree=1, knots=np.linspace([0], [length], n + 1).tolist(), extrapolation="periodic"
            ),
        )
        for name, (length, n) in _CYCLES.items()
    ]
    return Pipeline(
        [*_seconds(dtype), ("expand", FeatureUnion([("trend", StandardScaler()), *cycles]))]
    )


def _seconds(dtype: str) -> list[tuple[str, Any]]:
    fill = SimpleImputer(missing_values=_NOT_A_TIME, strategy="median", keep_empty_features=True)
    return [("times", _as(dtype)), ("seconds", _as("int64")), ("fill", fill)]


def _text(style: Style) -> Pipeline:
    # Hashing keeps no vocabulary: the training rows' words stay out of the logged model, and no
    # fold is left wordless.
    steps = [
        *_strings(),
        ("fill", SimpleImputer(strategy="constant", fill_value="", keep_empty_features=True)),
        ("flatten", FunctionTransformer(np.ravel)),
        ("count", HashingVectorizer(n_features=2**14, alternate_sign=False, norm=None)),
        ("weigh", TfidfTransformer(sublinear_tf=True)),
    ]
    return Pipeline(
        steps if style == "sparse" else [*steps, ("reduce", TruncatedSVD(24, n_iter=2))]
    )
