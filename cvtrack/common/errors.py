"""Helpers for catching errors, and for writing their messages."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Number

USER_ERRORS = (Exception, SystemExit)
"""What the user's code can raise to fail a trial. A `sys.exit` there must not end the caller."""

_MAX_LISTED_NAMES = 20
_MAX_ERROR_LENGTH = 400


class Terminated(SystemExit):
    """SIGTERM or a closed terminal has stopped the evaluation."""


def describe_error(error: object) -> str:
    """Return the type of an error or warning, and the start of its message, on one line."""
    message = " ".join(str(error).split())
    return f"{type(error).__name__}: {message}"[:_MAX_ERROR_LENGTH]


def show_argument(given: object) -> str:
    """Describe a wrong argument. A collection is named only by its type, since it may hold rows."""
    if given is None or isinstance(given, str | Number):
        return f"{given!r:.60}"
    type_name = type(given).__name__
    article = "an" if type_name[0] in "aeiouAEIOU" else "a"
    return f"{article} {type_name}"


def did_you_mean(given: object, known: Iterable[object]) -> str:
    """Return a sentence that offers the nearest known name, or else lists the first few."""
    names = {str(name).casefold(): str(name) for name in known}
    if nearest := get_close_matches(str(given)[:200].casefold(), names, n=1):
        return f"Did you mean {names[nearest[0]]!r}?"
    shown = list(names.values())[:_MAX_LISTED_NAMES]
    if len(names) > len(shown):
        shown.append("...")
    return f"Choose from: {', '.join(shown)}."
