"""What each column holds. The reader, preprocessing, checks and served model ask here."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, cast

import pandas as pd
from pandas.api.types import infer_dtype

Role = Literal[
    "feature", "target", "groups", "time", "sample_weight", "metadata", "dropped", "ignored"
]

Kind = Literal["number", "boolean", "date", "duration", "category", "text"]
"""How a model should treat a column."""

ValueType = Literal[
    "number", "boolean", "date", "duration", "string", "interval", "category", "other"
]
"""What a column's cells are in Python. A served model converts each request to this."""

_BY_DTYPE: dict[str, ValueType] = {
    "b": "boolean",
    "i": "number",
    "u": "number",
    "f": "number",
    "M": "date",
    "m": "duration",
}
_BY_CONTENT: dict[str, tuple[Kind, ValueType]] = {
    "boolean": ("boolean", "boolean"),
    "categorical": ("category", "category"),
    "date": ("date", "date"),
    "interval": ("category", "interval"),
    "string": ("category", "string"),
    **dict.fromkeys(("datetime", "datetime64"), ("date", "other")),
    **dict.fromkeys(("timedelta", "timedelta64"), ("duration", "other")),
    **dict.fromkeys(
        ("decimal", "floating", "integer", "integer-na", "mixed-integer-float"), ("number", "other")
    ),
}

_ID = r"(?i:(.*[ ._-])?id|nr)|.*[a-z]I[dD]"
_ENTITIES = (
    "patient|subject|subj|participant|person|individual|customer|client|user|account|household"
    "|speaker|device"
)
_ROW_NUMBER_NAME = re.compile(rf"{_ID}|(?i:(.*[ ._-])?(idx|no\.?|nr\.?|#))")
_ENTITY_NAME = re.compile(
    rf"{_ID}|(?i:(.*[ ._-])?(uuid|guid)|({_ENTITIES})"
    r"[ ._-]?(id|no|nr|nbr|num|number|code|key|name)?)"
)


@dataclass(frozen=True)
class Column:
    name: Hashable
    kind: Kind
    value_type: ValueType
    role: Role = "feature"


def describe_column(
    values: pd.Series, declared: str | None = None, role: Role = "feature"
) -> Column:
    """Decide what a column holds. The user may have `declared` its strings a category or text."""
    if value_type := _BY_DTYPE.get(values.dtype.kind):
        return Column(values.name, cast(Kind, value_type), value_type, role)
    kind, value_type = _BY_CONTENT.get(infer_dtype(values), ("category", "other"))
    if value_type == "string" and declared != "category":
        kind = "text" if declared == "text" or _is_free_text(values) else "category"
    return Column(values.name, kind, value_type, role)


def describe_features(
    X: pd.DataFrame, declared: Mapping[Any, str] | None = None
) -> tuple[Column, ...]:
    """Return `describe_column` for each column of a table, in order."""
    return tuple(describe_column(values, (declared or {}).get(name)) for name, values in X.items())


def is_named_like_row_number(name: str) -> bool:
    return bool(_ROW_NUMBER_NAME.fullmatch(name[-100:]))


def is_named_like_entity(name: str) -> bool:
    """Return whether a name suggests the identifier of a patient, a customer or the like."""
    return bool(_ENTITY_NAME.fullmatch(name[-100:]))


def _is_free_text(values: pd.Series) -> bool:
    """Return whether strings seldom repeat and have several words. "New York" is a category."""
    present = values.dropna()
    distinct = pd.Series(present.unique())
    is_varied = len(distinct) > min(100, len(present) / 2)
    return is_varied and distinct.str.count(r"\S+").mean() >= 2.5
