"""The error for data that is not a run's own."""

from typing import Any

from cvtrack.exceptions import CvtrackError
from cvtrack.tracking.provenance.changes import at_most


class ChangedDataError(CvtrackError):
    verdict = "different"

    def __init__(self, original: str, changes: list[str], remedy: str = "") -> None:
        super().__init__(original, changes, remedy)
        self.original, self.changes, self._remedy = original, at_most(changes), remedy

    def __str__(self) -> str:
        lines = [f"This is not the data of the run {self.original}, so nothing was fitted."]
        lines += [f"  - {change}" for change in self.changes]
        return "\n".join(
            [*lines, self._remedy or "Give the data that it was run on, or start a new evaluation."]
        )

    def to_dict(self) -> dict[str, Any]:
        found = {"verdict": self.verdict, "original": self.original, "changes": self.changes}
        return found | {"first_difference": None, "largest_difference": None, "run_id": None}
