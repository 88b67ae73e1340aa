"""Checking typed settings, with each mistake reported under its key."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from cvtrack.common.errors import did_you_mean, show_argument
from cvtrack.exceptions import OptionError

Settings = TypeVar("Settings", bound=BaseModel)

KeyPath = tuple[str | int, ...]
"""The keys and list positions that lead to a value in nested settings."""


class StrictModel(BaseModel):
    """Settings that cannot be changed, and that refuse unknown keys."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        defer_build=True,
    )


def validate(model: type[Settings], values: Any, *path: str | int) -> Settings:
    """Build `model` from `values`, or raise `OptionError` for its first mistake.

    `path` says where those values stand, if they are a part of larger settings.
    """
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # An unknown key comes first: it is usually the misspelling of one that is then missing.
        mistake = min(error.errors(), key=lambda mistake: mistake["type"] != "extra_forbidden")

    location = mistake["loc"]
    if len(location) > 1:
        inner = getattr(model.model_fields.get(str(location[0])), "annotation", None)
        if isinstance(inner, type) and issubclass(inner, BaseModel):
            validate(inner, values[location[0]], *path, location[0])
    raise OptionError((*path, *location[:1]), _problem(mistake, list(model.model_fields)))


def _problem(mistake: Mapping[str, Any], keys: list[str]) -> str:
    if mistake["type"] == "extra_forbidden":
        return f"is not a known key. {did_you_mean(mistake['loc'][-1], keys)}"
    if mistake["type"] == "missing":
        return "is missing. Add it."
    given = show_argument(mistake["input"])
    if mistake["type"] == "model_type":
        return f"is {given}, but should hold keys such as {', '.join(keys[:4])}."
    wanted = mistake["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"is {given}, but {wanted[0].lower()}{wanted[1:]}."
