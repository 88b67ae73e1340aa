"""The errors that cvtrack raises on purpose. Each message names the cause and the remedy."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cvtrack.api.result import Result

__all__ = [
    "ChangedDataError",
    "CvtrackError",
    "FitError",
    "InputError",
    "OptionError",
    "PausedError",
    "TrackingError",
]


class CvtrackError(Exception):
    """The base class of every error that cvtrack raises on purpose."""

    exit_code = 1
    """What the command line exits with."""
    run_id: str | None = None
    """The evaluation that this error ended, if it can be resumed."""
    result: "Result | None" = None
    """The result, if the estimate had been computed by then."""


class InputError(CvtrackError, ValueError):
    """The arguments, the experiment file or the data cannot be used as they are."""

    exit_code = 2


class OptionError(InputError):
    """One option has a wrong value.

    Attributes:
        path: The keys that lead to the option, such as `("outer", "gap")`.
        problem: What is wrong, as the rest of a sentence that starts with the option's name.
    """

    def __init__(self, path: tuple[str | int, ...], problem: str) -> None:
        super().__init__(path, problem)
        self.path = path
        self.problem = problem

    def __str__(self) -> str:
        return f"`{'.'.join(map(str, self.path))}` {self.problem}"


class FitError(CvtrackError):
    """Fits failed, so that there is no estimate or no final model."""


class TrackingError(CvtrackError):
    """MLflow could not be read or written."""


class PausedError(CvtrackError):
    """The time budget ran out. The evaluation can be resumed."""

    exit_code = 130


class ChangedDataError(CvtrackError):
    """The data that was given to `reproduce` or `holdout` is not the run's own.

    Attributes:
        original: The id of that run.
        changes: A sentence for each difference.
    """

    verdict = "different"

    def __init__(self, original: str, changes: list[str], remedy: str = "") -> None:
        super().__init__(original, changes, remedy)
        self.original = original
        self.changes = changes
        self._remedy = remedy or "Give the data that it was run on, or start a new evaluation."

    def __str__(self) -> str:
        heading = f"This is not the data of the run {self.original}, so nothing was fitted."
        return "\n".join([heading, *(f"  - {change}" for change in self.changes), self._remedy])

    def to_dict(self) -> dict[str, Any]:
        """Return what `cvtrack reproduce --json` prints for this error."""
        return {
            "verdict": self.verdict,
            "original": self.original,
            "changes": self.changes,
            "first_difference": None,
            "largest_difference": None,
            "run_id": None,
        }
