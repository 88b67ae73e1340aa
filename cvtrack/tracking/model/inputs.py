"""What a model takes and gives: a signature for MLflow, and a layout for its pyfunc loader."""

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

from cvtrack.adapters.generators import global_generators_borrowed
from cvtrack.common.types import Estimator
from cvtrack.config.preprocessing import MIN_LEVEL_ROWS
from cvtrack.data.columns import describe_column
from cvtrack.data.containers import describe_container, own_form, to_container
from cvtrack.data.tasks.task import Task
from cvtrack.tracking.model.pyfunc_loader import METHODS

LAYOUT_VERSION = 2

Layout = dict[str, Any]

_NUMERIC_LOOKING = r"(?i)\s*(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|true|false)\s*"


def describe_model(X: Any, task: Task) -> tuple[ModelSignature, Layout]:
    """Return the signature and the layout. Of the rows, they keep only the categories' levels."""
    inputs, layout = _describe_inputs(own_form(X))
    layout |= {
        "library": describe_container(X).split()[0],
        "targets": [part.target_name for part in task.parts],
        "horizons": task.horizons,
    }
    outputs: list[Any] = [
        ColSpec(part.prediction_type, part.target_name) for part in task.parts or [task]
    ]
    model_signature = ModelSignature(
        inputs=inputs,
        outputs=Schema(outputs),
        params=ParamSchema([ParamSpec("method", "string", "predict")]),
    )
    return model_signature, {"version": LAYOUT_VERSION, **layout}


def drop_rare_levels(layout: Layout, X: Any, estimator: Estimator) -> None:
    """Take the rare levels of categories out of a layout, since they could be names or ids.

    They stay only where the model reads a column's codes, as each code depends on all the levels.
    """
    container, X = describe_container(X), own_form(X)
    if not isinstance(X, pd.DataFrame):
        return
    is_common = {
        position: X.iloc[:, position].value_counts(sort=False) >= MIN_LEVEL_ROWS
        for position, column in enumerate(layout["columns"])
        if column["kind"] == "category"
    }
    positions = [position for position in is_common if not is_common[position].all()]
    if positions and _reads_codes(estimator, X, container, positions):
        positions = [
            position
            for position in positions
            if not _reads_codes(estimator, X, container, [position])
        ]
    for position in positions:
        column = layout["columns"][position]
        column["categories"] = list(compress(column["categories"], is_common[position]))


def _reads_codes(
    estimator: Estimator, X: pd.DataFrame, container: str, positions: list[int]
) -> bool:
    """Return whether the model's output changes when these columns' levels are reversed."""
    method = next(
        getattr(estimator, name) for name in reversed(METHODS) if hasattr(estimator, name)
    )
    reordered = X.copy()
    for position in positions:
        column = X.iloc[:, position]
        reordered.isetitem(position, column.cat.reorder_categories(column.cat.categories[::-1]))
    with (
        suppress(Exception),
        global_generators_borrowed(),
        warnings.catch_warnings(action="ignore"),
    ):
        outputs = [method(to_container(table, container)) for table in (X.copy(), reordered)]
        return not np.array_equal(*outputs)
    return True


def _describe_inputs(X: Any) -> tuple[Schema | None, Layout]:
    if isinstance(X, pd.DataFrame):
        return _describe_table(X, "frame")
    if isinstance(X, list | pd.Series) and infer_dtype(X) == "string":
        texts = pd.Series(X).to_frame(getattr(X, "name", None))
        return _describe_table(texts, "list" if isinstance(X, list) else "series")
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind != "f":
        # As a tensor of whole numbers, a request's 3.5 would be cut to 3.
        return _describe_table(pd.DataFrame(X).infer_objects(), "array")
    if sparse.issparse(X) or isinstance(X, np.ndarray):
        dtype = np.dtype(object) if X.dtype.kind in "SU" else X.dtype
        form = "sparse" if sparse.issparse(X) else "unchanged"
        return Schema([TensorSpec(dtype, (-1, *X.shape[1:]))]), {"form": form}
    return None, {"form": "unchanged"}


def _describe_table(table: pd.DataFrame, form: str) -> tuple[Schema, Layout]:
    is_named = form == "frame" and all(isinstance(name, str) and name for name in table.columns)
    columns = [{"name": name, **_column_layout(values)} for name, values in table.items()]
    # MLflow reads a CSV request by the signature, and takes the code 007 for 7 unless it is a
    # string.
    specs: list[ColSpec | TensorSpec] = [
        ColSpec(
            "string" if column.get("numeric_looking") else AnyType(),
            column["name"] if is_named else None,
        )
        for column in columns
    ]
    return Schema(specs), {"form": form, "columns": columns}


def _column_layout(values: pd.Series) -> Layout:
    value_type = describe_column(values, declared="category").value_type
    layout: Layout = {"kind": value_type, "dtype": str(values.dtype)}
    if value_type == "category":
        levels = values.cat.categories.to_series()
        layout["ordered"] = bool(values.cat.ordered)
        layout["categories"] = json.loads(json.dumps(levels.tolist(), default=str))
        layout["of"] = _column_layout(levels)
    elif value_type == "string":
        layout["numeric_looking"] = bool(values.astype("str").str.fullmatch(_NUMERIC_LOOKING).any())
    return layout
