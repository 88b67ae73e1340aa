"""Refusing names that MLflow would reject or cut short, before the first fit."""

import posixpath
import re
from collections.abc import Iterable

from cvtrack.config.options import Options
from cvtrack.exceptions import InputError, OptionError
from cvtrack.tracking.tags import REPRODUCES

MAX_TAG_LENGTH = 8_000
_MAX_KEY_LENGTH = 250
_MAX_METRIC_LENGTH = 200


def check_names(options: Options, metric_names: Iterable[str] = ()) -> None:
    """Raise `InputError` for any tag, metric or registration that MLflow would not take."""
    for key, value in options.tags.items():
        check_tag(key, value)
    for name in metric_names:
        _check_metric_name(name)
    if options.register_as is not None:
        check_registered_name(options.register_as)
        if options.log_model is False:
            raise InputError(
                "`register_as` needs a logged model, and `log_model` is false. Leave one of them "
                "out."
            )


def check_tag(key: str, value: str) -> None:
    path = ("tags", key)
    if not re.fullmatch(r"[\w\-. :/]+", key) or not _is_storable(key, _MAX_KEY_LENGTH):
        raise OptionError(
            path,
            f"is not a key that MLflow takes. Use up to {_MAX_KEY_LENGTH} letters, digits, spaces "
            "and _ - . : /, as in a plain path.",
        )
    if key.startswith("cvtrack.") and key != REPRODUCES:
        raise OptionError(
            path, "starts with `cvtrack.`, like the tags that cvtrack sets. Use another key."
        )
    if len(value) > MAX_TAG_LENGTH:
        raise OptionError(
            path, f"has {len(value):,} characters, and MLflow keeps {MAX_TAG_LENGTH:,}. Shorten it."
        )


def check_registered_name(name: str) -> None:
    if not name.strip() or re.search("[/:]", name) or not _is_storable(name, _MAX_KEY_LENGTH):
        raise OptionError(
            ("register_as",),
            f"is {name!r:.60}, but MLflow takes up to {_MAX_KEY_LENGTH} characters, without / or "
            ":.",
        )


def _check_metric_name(name: str) -> None:
    if not _is_storable(name, _MAX_METRIC_LENGTH):
        raise OptionError(
            ("scoring",),
            f"has the name {name!r:.60}. Give a scorer a name of up to {_MAX_METRIC_LENGTH} "
            "letters.",
        )


def _is_storable(name: str, max_length: int) -> bool:
    # MLflow's file store keeps each name as a path, so every store refuses odd paths.
    is_plain_path = (
        posixpath.normpath(name) == name and name != "." and not name.startswith(("..", "/"))
    )
    return is_plain_path and len(name) <= max_length
