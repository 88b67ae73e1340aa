"""Checking typed settings, with mistakes reported under their keys."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from cvtrack.exceptions import KeyedError, show_argument, suggestion

Form = TypeVar("Form", bound=BaseModel)


class Strict(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, coerce_numbers_to_str=True
    )


def validated(form: type[Form], values: Any, *at: str | int) -> Form:
    """Build `form`, or raise its first mistake under the key that holds it."""
    try:
        return form.model_validate(values)
    except ValidationError as error:
        # An unknown key comes first: it is usually the misspelling of one that is then missing.
        mistake = min(error.errors(), key=lambda mistake: mistake["type"] != "extra_forbidden")
    path, given = mistake["loc"], mistake["input"]
    inside: Any = (
        getattr(form.model_fields.get(str(path[0])), "annotation", None) if len(path) > 1 else None
    )
    if isinstance(inside, type) and issubclass(inside, BaseModel):
        validated(inside, values[path[0]], *at, path[0])
    if mistake["type"] == "extra_forbidden":
        problem = f"is not a known key. {suggestion(path[-1], form.model_fields)}"
    elif mistake["type"] == "missing":
        problem = "is missing. Add it."
    elif mistake["type"] == "model_type":
        problem = f"is {show_argument(given)}, but should hold keys such as {', '.join(list(form.model_fields)[:4])}."
    else:
        wanted = mistake["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        problem = f"is {show_argument(given)}, but {wanted[0].lower()}{wanted[1:]}."
    raise KeyedError((*at, *path[:1]), problem)
