"""Describe what a model takes and gives: a signature for MLflow, and a layout for the serving module."""

import json
import warnings
from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema, TensorSpec
from mlflow.types.schema import AnyType
from pandas.api.types import infer_dtype
from scipy import sparse

from cvtrack.common.randomness import global_generators_borrowed
from cvtrack.config.preprocessing import MIN_ROWS
from cvtrack.data.tasks.task import Target
from cvtrack.tracking.model.pyfunc_loader import METHODS

LAYOUT_VERSION = 1
_KINDS = {"b": "boolean", "i": "number", "u": "number", "f": "number", "M": "date", "m": "duration"}
_OBJECT_KINDS = {"string": "string", "boolean": "boolean", "date": "date", "interval": "interval"}
_LABEL_TYPES = {"string": "string", "boolean": "boolean", "integer": "long"}
_NUMERIC_LOOKING = r"(?i)\s*(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|true|false)\s*"


def describe_model(X: Any, target: Target) -> tuple[ModelSignature, dict[str, Any]]:
    """The signature and the layout. Of the rows, they keep only the declared levels of categorical columns."""
    inputs, layout = _inputs(X)
    signature = ModelSignature(
        inputs=inputs,
        outputs=Schema(
            [ColSpec(_LABEL_TYPES.get(infer_dtype(target.classes), "double"), target.name)]
        ),
        params=ParamSchema([ParamSpec("method", "string", "predict")]),
    )
    return signature, {"version": LAYOUT_VERSION, **layout}


def drop_rare_levels(layout: dict[str, Any], X: Any, estimator: Any) -> None:
    """Take out of a layout the rare levels of categorical columns, which could be people's names or ids.

    They stay only where the model reads a column's codes, since each code depends on all the levels.
    """
    if not isinstance(X, pd.DataFrame):
        return
    categorical = [
        position
        for position, column in enumerate(layout["columns"])
        if column["kind"] == "category"
    ]
    common = {
        position: X.iloc[:, position].value_counts(sort=False) >= MIN_ROWS
        for position in categorical
    }
    positions = [position for position in categorical if not common[position].all()]
    if positions and _reads_codes(estimator, X, positions):
        positions = [
            position for position in positions if not _reads_codes(estimator, X, [position])
        ]
    for position in positions:
        column = layout["columns"][position]
        column["categories"] = list(compress(column["categories"], common[position]))


def _reads_codes(estimator: Any, X: pd.DataFrame, positions: list[int]) -> bool:
    """Return whether the model answers differently when the levels of these columns are put in reverse order."""
    respond = next(filter(None, (getattr(estimator, method, None) for method in reversed(METHODS))))
    reordered = X.copy()
    for position in positions:
        column = X.iloc[:, position]
        reordered.isetitem(position, column.cat.reorder_categories(column.cat.categories[::-1]))
    with (
        suppress(Exception),
        global_generators_borrowed(),
        warnings.catch_warnings(action="ignore"),
    ):
        return not np.array_equal(respond(X.copy()), respond(reordered))
    return True


def _inputs(X: Any) -> tuple[Schema | None, dict[str, Any]]:
    if isinstance(X, pd.DataFrame):
        return _columns(X, "frame")
    if isinstance(X, list | pd.Series) and infer_dtype(X) == "string":
        texts = pd.Series(X).to_frame(getattr(X, "name", None))
        return _columns(texts, "list" if isinstance(X, list) else "series")
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind != "f":
        # As a tensor of whole numbers, a request's 3.5 would be cut to 3.
        return _columns(pd.DataFrame(X).infer_objects(), "array")
    if sparse.issparse(X) or isinstance(X, np.ndarray):
        tensor = TensorSpec(
            np.dtype(object) if X.dtype.kind in "SU" else X.dtype, (-1, *X.shape[1:])
        )
        return Schema([tensor]), {"form": "sparse" if sparse.issparse(X) else "unchanged"}
    return None, {"form": "unchanged"}


def _columns(table: pd.DataFrame, form: str) -> tuple[Schema, dict[str, Any]]:
    named = form == "frame" and all(isinstance(name, str) and name for name in table.columns)
    columns = [{"name": name, **_column(values)} for name, values in table.items()]
    # MLflow reads a CSV request by the signature, and would take the code 007 for 7 unless it is declared a string.
    specs: list[ColSpec | TensorSpec] = [
        ColSpec(
            "string" if column.get("numeric_looking") else AnyType(),
            column["name"] if named else None,
        )
        for column in columns
    ]
    return Schema(specs), {"form": form, "columns": columns}


def _column(values: pd.Series) -> dict[str, Any]:
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = values.cat.categories.to_series()
        return {
            "kind": "category",
            "dtype": "category",
            "ordered": bool(values.cat.ordered),
            "categories": json.loads(json.dumps(levels.tolist(), default=str)),
            "of": _column(levels),
        }
    kind = _KINDS.get(values.dtype.kind) or _OBJECT_KINDS.get(infer_dtype(values), "other")
    column: dict[str, Any] = {"kind": kind, "dtype": str(values.dtype)}
    if kind == "string":
        column["numeric_looking"] = bool(values.astype("str").str.fullmatch(_NUMERIC_LOOKING).any())
    return column
