"""Showing any value, such as a parameter's, as text or JSON."""

from math import isfinite
from typing import Any

HIDDEN = "<hidden>"
"""What stands for a secret or a cell value in all that is uploaded."""


def is_plain(value: Any) -> bool:
    return value is None or isinstance(value, bool | int | float | str)


def label(value: Any) -> str:
    """One line that is the same in every process."""
    if is_plain(value):
        return str(value)
    text = getattr(value, "__qualname__", None) or " ".join(repr(value).split())
    return type(value).__name__ if " at 0x" in text else text


def jsonable(value: Any) -> Any:
    """Strict JSON has no NaN, and no objects."""
    if isinstance(value, dict):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float) and not isfinite(value):
        return None
    return value if is_plain(value) else label(value)


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
