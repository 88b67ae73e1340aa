"""Refusing names that MLflow would reject or cut short, before the first fit."""

import posixpath
import re

from cvtrack.exceptions import KeyedError
from cvtrack.tracking.tags import REPRODUCES

MAX_TAG_LETTERS = 8_000
_MAX_KEY_LETTERS = 250
_MAX_METRIC_LETTERS = 200
_RULE = "letters, digits, spaces and _ - . : /"


def check_tag(key: str, value: str) -> None:
    if not re.fullmatch(r"[\w\-. :/]+", key) or len(key) > _MAX_KEY_LETTERS or _is_odd_path(key):
        raise KeyedError(
            ("tags", key),
            f"is not a key that MLflow takes. Use up to 250 {_RULE}, as in a plain path.",
        )
    if key.startswith("cvtrack.") and key != REPRODUCES:
        raise KeyedError(
            ("tags", key),
            "starts with `cvtrack.`, like the tags that cvtrack sets. Use another key.",
        )
    if len(value) > MAX_TAG_LETTERS:
        raise KeyedError(
            ("tags", key), f"has {len(value):,} characters, and MLflow keeps 8,000. Shorten it."
        )


def check_registered_name(name: str) -> None:
    if (
        not name.strip()
        or re.search("[/:]", name)
        or len(name) > _MAX_KEY_LETTERS
        or _is_odd_path(name)
    ):
        raise KeyedError(
            ("register_as",),
            f"is {name!r:.60}, but MLflow takes up to 250 characters, without / or :.",
        )


def check_metric_name(name: str) -> None:
    if len(name) > _MAX_METRIC_LETTERS or _is_odd_path(name):
        raise KeyedError(
            ("scoring",), f"has the name {name!r:.60}. Give a scorer a name of up to 200 letters."
        )


def _is_odd_path(name: str) -> bool:
    """MLflow's file store keeps each name as a path, so every store refuses those that do not read as one."""
    return posixpath.normpath(name) != name or name == "." or name.startswith(("..", "/"))
