"""The errors that cvtrack raises on purpose. Each message names the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Number
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cvtrack.api.result import Result

USER_ERRORS = (Exception, SystemExit)
"""What the user's code can raise to fail a trial. A call to `sys.exit` there must not end the caller."""


class CvtrackError(Exception):
    """The base of every error that cvtrack raises on purpose."""

    exit_code = 1
    run_id: str | None = None
    """The evaluation that it ended, if that can be resumed."""
    result: "Result | None" = None
    """The result, if the estimate had been computed by then."""


class InputError(CvtrackError, ValueError):
    """The arguments, the experiment file or the data cannot be used as they are."""

    exit_code = 2


class KeyedError(InputError):
    """A mistake in one option. An experiment file uses `path` to add the line."""

    def __init__(self, path: tuple[str | int, ...], problem: str) -> None:
        super().__init__(path, problem)
        self.path, self.problem = path, problem

    def __str__(self) -> str:
        return f"`{'.'.join(map(str, self.path))}` {self.problem}"


class FitError(CvtrackError):
    """Fits failed, so that there is no estimate."""


class TrackingError(CvtrackError):
    """MLflow could not be read or written."""


class PausedError(CvtrackError):
    """The time budget ran out. The evaluation can be resumed."""

    exit_code = 130


class Terminated(SystemExit):
    """SIGTERM or a closed terminal has stopped the evaluation."""


def show_argument(given: object) -> str:
    """Describe a wrong argument for a message. Anything but a single value is named by its type: it may hold rows."""
    if given is None or isinstance(given, str | Number):
        return f"{given!r:.60}"
    kind = type(given).__name__
    return f"{'an' if kind[0] in 'aeiouAEIOU' else 'a'} {kind}"


def suggestion(given: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, or else lists the first few."""
    names = {str(name).casefold(): str(name) for name in known}
    if near := get_close_matches(str(given)[:200].casefold(), names, n=1):
        return f"Did you mean {names[near[0]]!r}?"
    return (
        f"Choose from: {', '.join(list(names.values())[:20])}{', ...' if len(names) > 20 else ''}."
    )


def describe(error: object) -> str:
    """The kind of an error or warning, and the start of its message, on one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())}"[:400]
