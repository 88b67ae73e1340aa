"""What `reproduce` returns."""

from dataclasses import dataclass
from typing import Any

from cvtrack.api.reproduce.diff import Verdict
from cvtrack.api.result import Result

_NO_CHANGE_FOUND = (
    "No change was found in the data, settings, code or packages. Look for randomness that "
    "`random_state` does not control, a file that the code reads, or a fit that ran into "
    "`fit_timeout`."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Reproduction(Result):
    """The new run, which is a `Result` like any other, and how it compares with the original."""

    original: Result
    verdict: Verdict
    """`"identical"`, `"within tolerance"` or `"different"`."""
    first_difference: str | None
    """The first number that is past the tolerance or, if none is, that differs at all."""
    largest_difference: float | None
    """Relative. None if something other than a number differs."""
    changes: list[str]
    """What is not as it was, among the things that can change a number."""

    def comparison(self) -> dict[str, Any]:
        """Return the verdict and its evidence, as they are logged."""
        return {
            "verdict": self.verdict,
            "first_difference": self.first_difference,
            "largest_difference": self.largest_difference,
            "changes": self.changes,
            "original": self.original.run_id,
        }

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints. A number that does not exist is None."""
        return self.comparison() | super().to_dict()

    def __repr__(self) -> str:
        lines = [f"Verdict: {self.verdict}"]
        for title, run in {"original": self.original, "this run": self}.items():
            lines.append(f"  {title:<9} {run.run_id}  {run.metric} {run.score:.6g}")
        if self.first_difference:
            lines.append(f"First difference: {self.first_difference}")
        if self.verdict == "within tolerance":
            lines.append(f"Largest difference: {self.largest_difference:.1e}")
        if self.changes:
            lines += ["What changed:", *(f"  - {change}" for change in self.changes)]
        elif self.verdict == "different":
            lines.append(_NO_CHANGE_FOUND)
        return "\n".join([*lines, self.url])
