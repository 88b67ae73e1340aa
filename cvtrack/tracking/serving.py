"""The pyfunc loader of a logged model. A copy travels with each model, so this file may not import cvtrack.

JSON and CSV lose types, and MLflow refuses such harmless changes as whole numbers in a column of floats. So the
signature checks the names of the columns, and this file gives each column the type that it had in training.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

LAYOUT_FILE = "inputs.json"
METHODS = ("predict", "predict_proba", "decision_function")
_TRUTH = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}


@dataclass(frozen=True)
class ServedModel:
    estimator: Any
    layout: dict[str, Any]

    def get_raw_model(self) -> Any:
        return self.estimator

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> Any:
        method = (params or {}).get("method", "predict")
        offered = [name for name in METHODS if hasattr(self.estimator, name)]
        if method not in offered:
            raise _bad_request(f"This model has no method {method!r}. Choose from: {', '.join(offered)}.")
        answers = getattr(self.estimator, method)(_restore(data, self.layout))
        if method == "predict_proba":
            return pd.DataFrame(answers, columns=[str(label) for label in self.estimator.classes_])
        return answers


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
    columns = [_column(data.iloc[:, place], column) for place, column in enumerate(layout["columns"])]
    if form == "series":
        return columns[0]
    if form == "list":
        return columns[0].tolist()
    table = pd.concat(columns, axis=1)
    return table.to_numpy() if form == "array" else table


def _column(values: pd.Series, column: dict[str, Any]) -> pd.Series:
    try:
        return _convert(values.reset_index(drop=True), column).rename(column["name"])
    except (TypeError, ValueError) as error:
        raise _bad_request(f"The column {column['name']!r} must hold values of {column['dtype']}: {error}") from error


def _convert(values: pd.Series, column: dict[str, Any]) -> pd.Series:
    kind, dtype = column["kind"], column["dtype"]
    if kind == "category":
        known = pd.Index(_convert(pd.Series(column["categories"], dtype=object), column["of"]))
        values = _convert(values, column["of"])
        unseen = pd.Index(values.dropna().unique()).difference(known)
        return values.astype(pd.CategoricalDtype(known.append(unseen) if len(unseen) else known, column["ordered"]))
    if kind == "string":
        if column["numeric_looking"] and values.notna().any() and pd.api.types.is_numeric_dtype(values):
            raise ValueError("numbers were given, which may have lost their zeros. Send the values as JSON strings.")
        return values.astype("str").astype(dtype)
    if kind == "date":
        zone = getattr(pd.api.types.pandas_dtype(dtype), "tz", None)
        # In ISO form only: 03/04/2025 could be either of two days.
        dates = pd.to_datetime(values.astype("str"), format="ISO8601", utc=_has_offsets(values))
        dates = dates.dt.tz_convert(zone) if dates.dt.tz else dates.dt.tz_localize(zone)
        return dates.astype(dtype)
    if kind == "boolean":
        truths = values.astype("str").str.lower().map(_TRUTH)
        if (wrong := truths.isna() & values.notna()).any():
            raise ValueError(f"{values[wrong].iloc[0]!r} is neither true nor false.")
        return truths.astype("boolean" if dtype == "bool" and truths.hasnans else dtype)
    if kind == "number":
        numbers = pd.to_numeric(values)
        if pd.api.types.is_float_dtype(dtype):
            return numbers.astype(dtype)
        # A column of whole numbers must not round a fraction, overflow or refuse a missing value.
        with np.errstate(invalid="ignore"):
            whole = numbers.astype(dtype, errors="ignore")
        return whole if whole.astype(float).equals(numbers.astype(float)) else numbers
    return values


def _has_offsets(values: pd.Series) -> bool:
    return bool(values.astype("str").str.contains(r":\d\d(?:\.\d+)? ?(?:Z|[+-]\d\d(?::?\d\d)?)$").any())


def _bad_request(message: str) -> Exception:
    from mlflow.exceptions import MlflowException

    return MlflowException.invalid_parameter_value(message)
