"""The pyfunc loader of a logged model. Each model has a copy, so this must not import cvtrack.

JSON and CSV lose types, and MLflow refuses such harmless changes as whole numbers in a column of
floats. So the signature checks only the names, and this gives each column its type from training.
"""

import json
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

LAYOUT_FILE = "inputs.json"
METHODS = ("predict", "predict_proba", "decision_function")
_SURVIVAL = "predict_survival_function"
_OFFSET = r":\d\d(?:\.\d+)? ?(?:Z|[+-]\d\d(?::?\d\d)?)$"
_TRUTH = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}


@dataclass(frozen=True)
class ServedModel:
    estimator: Any
    layout: dict[str, Any]

    def get_raw_model(self) -> Any:
        return self.estimator

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> Any:
        method = (params or {}).get("method", "predict")
        offered = [name for name in (*METHODS, _SURVIVAL) if hasattr(self.estimator, name)]
        if method not in offered:
            raise _bad_request(
                f"This model has no method {method!r}. Choose from: {', '.join(offered)}."
            )
        answers = getattr(self.estimator, method)(_restore(data, self.layout))
        if method == _SURVIVAL:
            return _at_horizons(answers, self.layout["horizons"])
        if targets := self.layout["targets"]:
            return _by_target(answers, targets)
        if method == "predict_proba":
            return pd.DataFrame(answers, columns=[str(label) for label in self.estimator.classes_])
        return answers


def _at_horizons(curves: Any, horizons: list[float]) -> pd.DataFrame:
    """Return each row's chance of no event by each of the times that it was evaluated at."""
    rows = [np.append(1, curve.y)[np.searchsorted(curve.x, horizons, "right")] for curve in curves]
    return pd.DataFrame(rows, columns=[f"{time:g}" for time in horizons])


def _by_target(answers: Any, targets: list[str]) -> pd.DataFrame:
    """Return a column for each target. Of two probabilities, it holds that of having the label."""
    if isinstance(answers, list):
        answers = np.column_stack([matrix[:, -1] for matrix in answers])
    return pd.DataFrame(
        answers.toarray() if sparse.issparse(answers) else np.asarray(answers), columns=targets
    )


def _load_pyfunc(path: str) -> ServedModel:
    """MLflow calls this by name."""
    import mlflow.sklearn

    layout = json.loads(Path(path, LAYOUT_FILE).read_text(encoding="utf-8"))
    return ServedModel(mlflow.sklearn.load_model(path), layout)


def _restore(data: Any, layout: dict[str, Any]) -> Any:
    form = layout["form"]
    if form == "unchanged":
        return data
    if form == "sparse":
        return sparse.csr_matrix(data)
    # MLflow has put the columns in the signature's order.
    columns = [
        _column(data.iloc[:, place], column) for place, column in enumerate(layout["columns"])
    ]
    if form == "series":
        return _in_library(columns[0], layout["library"])
    if form == "list":
        return columns[0].tolist()
    table = pd.concat(columns, axis=1)
    return table.to_numpy() if form == "array" else _in_library(table, layout["library"])


def _in_library(table: Any, library: str) -> Any:
    """Return a pandas object as one of the library whose tables the model was fitted on."""
    if library == "polars":
        return import_module("polars").from_pandas(table)
    if library == "pyarrow":
        return import_module("pyarrow").Table.from_pandas(table, preserve_index=False)
    return table


def _column(values: pd.Series, column: dict[str, Any]) -> pd.Series:
    try:
        return _convert(values.reset_index(drop=True), column).rename(column["name"])
    except (TypeError, ValueError) as error:
        raise _bad_request(
            f"The column {column['name']!r} must hold values of {column['dtype']}: {error}"
        ) from error


def _convert(values: pd.Series, column: dict[str, Any]) -> pd.Series:
    convert = _CONVERTERS.get(column["kind"])
    return convert(values, column) if convert else values


def _categories(values: pd.Series, column: dict[str, Any]) -> pd.Series:
    """Convert to a category in which the known levels keep their codes, and unseen ones follow."""
    levels = pd.Index(_convert(pd.Series(column["categories"], dtype=object), column["of"]))
    values = _convert(values, column["of"])
    unseen = pd.Index(values.dropna().unique()).difference(levels)
    if len(unseen):
        levels = levels.append(unseen)
    return values.astype(pd.CategoricalDtype(levels, column["ordered"]))


def _intervals(values: pd.Series, column: dict[str, Any]) -> pd.Series:
    """Convert to the bins of `pandas.cut`, which a request spells as "(0, 5]"."""
    ends = values.astype("str").str.extract(r"^[(\[](.+), (.+)[)\]]$").astype(float)
    if (wrong := ends[0].isna() & values.notna()).any():
        raise ValueError(f"{values[wrong].iloc[0]!r} is not an interval such as '(0, 5]'.")
    closed = pd.IntervalDtype(column["dtype"]).closed
    bins = pd.Series(pd.arrays.IntervalArray.from_arrays(ends[0], ends[1], closed=closed))
    return bins if bins.hasnans else bins.astype(column["dtype"])


def _strings(values: pd.Series, column: dict[str, Any]) -> pd.Series:
    if column["numeric_looking"] and not all(isinstance(value, str) for value in values.dropna()):
        raise ValueError("as a number, 007 cannot be told from 7. Send the values as JSON strings.")
    return values.astype("str").astype(column["dtype"])


def _dates(values: pd.Series, column: dict[str, Any]) -> pd.Series:
    texts, dtype = values.astype("str"), column["dtype"]
    zone = getattr(pd.api.types.pandas_dtype(dtype), "tz", None)
    has_offsets = bool(texts.dropna().str.contains(_OFFSET).all())
    dates = pd.to_datetime(texts, format="ISO8601", utc=has_offsets)  # 03/04/2025 is ambiguous
    dates = dates.dt.tz_convert(zone) if dates.dt.tz else dates.dt.tz_localize(zone)
    return dates.dt.date if dtype == "object" else dates.astype(dtype)


def _durations(values: pd.Series, column: dict[str, Any]) -> pd.Series:
    if pd.to_numeric(values.astype("str"), errors="coerce").notna().any():
        raise ValueError(
            "a bare number has no unit. Write a duration such as P1DT2H or '26 hours'."
        )
    return pd.to_timedelta(values.astype("str")).astype(column["dtype"])


def _booleans(values: pd.Series, column: dict[str, Any]) -> pd.Series:
    truths = values.astype("str").str.lower().map(_TRUTH)
    if (wrong := truths.isna() & values.notna()).any():
        raise ValueError(f"{values[wrong].iloc[0]!r} is neither true nor false.")
    return truths.astype(
        "boolean" if column["dtype"] == "bool" and truths.hasnans else column["dtype"]
    )


def _numbers(values: pd.Series, column: dict[str, Any]) -> pd.Series:
    numbers = pd.to_numeric(values)
    if pd.api.types.is_float_dtype(column["dtype"]):
        return numbers.astype(column["dtype"])
    # A column of whole numbers must not round a fraction, overflow or refuse a missing value.
    whole = numbers.astype(column["dtype"], errors="ignore")
    return whole if whole.astype(float).equals(numbers.astype(float)) else numbers


_CONVERTERS = {
    "boolean": _booleans,
    "category": _categories,
    "date": _dates,
    "duration": _durations,
    "interval": _intervals,
    "number": _numbers,
    "string": _strings,
}


def _bad_request(message: str) -> Exception:
    from mlflow.exceptions import MlflowException

    return MlflowException.invalid_parameter_value(message)
