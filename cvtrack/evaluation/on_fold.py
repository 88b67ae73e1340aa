"""Calling the user's `on_fold` with each outer fold's fitted model."""

import pickle
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from inspect import signature
from io import BytesIO
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.adapters.generators import global_generators_borrowed, reseed
from cvtrack.common.errors import show_argument
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.plan import Fold
from cvtrack.exceptions import OptionError

OnFold = Callable[..., Mapping[str, Any] | None]

_ARGUMENTS = "(model, X_train, y_train, X_test, y_test)"


@dataclass(frozen=True)
class FoldOutput:
    """What one call returned."""

    numbers: dict[str, float] = field(default_factory=dict)
    tables: dict[str, str] = field(default_factory=dict)
    """As JSON, in the form that MLflow shows as a table."""
    figures: dict[str, bytes] = field(default_factory=dict)
    """As PNG."""


def check_on_fold(function: Any) -> None:
    try:
        signature(function).bind(*range(5))
    except (TypeError, ValueError):
        name = show_argument(getattr(function, "__name__", function))
        raise OptionError(("on_fold",), f"is {name}. Give a function of {_ARGUMENTS}.") from None


def call_on_fold(
    function: OnFold, pickled_model: bytes, fold: Fold, data: Dataset, seed: int
) -> FoldOutput:
    """Call it in this process, with a copy of the model that one of our own workers has pickled."""
    train, test = fold.train.positions(), fold.test.positions()
    arguments = (
        data.features(train),
        data.labels(train),
        data.features(test, train),
        data.labels(test),
    )
    with global_generators_borrowed():
        reseed(seed)
        returned = function(pickle.loads(pickled_model), *arguments)
    if not isinstance(returned, Mapping | None):
        raise TypeError(f"It returned a {type(returned).__name__}. Make it return a dict.")

    output = FoldOutput()
    for key, value in (returned or {}).items():
        name, figure = str(key), getattr(value, "figure", None)  # both axes and figures have it
        if isinstance(value, Real | np.bool_) or (isinstance(value, np.ndarray) and not value.ndim):
            output.numbers[name] = float(value)
        elif isinstance(value, pd.DataFrame | pd.Series):
            output.tables[name] = _as_json(pd.DataFrame(value))
        elif hasattr(figure, "savefig"):
            output.figures[name] = _as_png(figure)
        else:
            raise TypeError(
                f"It returned a {type(value).__name__} as {name!r}. Give numbers, DataFrames and "
                "matplotlib figures."
            )
    return output


def _as_json(table: pd.DataFrame) -> str:
    if not table.index.equals(pd.RangeIndex(len(table))):
        table = table.reset_index(allow_duplicates=True)
    table = table.set_axis(list(map(str, table.columns)), axis=1)
    return table.to_json(
        orient="split", index=False, date_format="iso", double_precision=15, default_handler=str
    )


def _as_png(figure: Any) -> bytes:
    image = BytesIO()
    figure.savefig(image, format="png", dpi=150, bbox_inches="tight")
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close(figure)  # or it would hold on to one for every fold
    return image.getvalue()
