"""What `reproduce` gives back."""

from dataclasses import dataclass
from typing import Any

from cvtrack.api.reproduce.diff import Verdict
from cvtrack.api.result import Result


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Reproduction(Result):
    """The new run, as any `Result`, and how it compares with the original."""

    original: Result
    verdict: Verdict
    first_difference: str | None
    largest_difference: float | None
    changes: list[str]
    """What is not as it was, among the things that can change a number."""

    def comparison(self) -> dict[str, Any]:
        plain = ("verdict", "first_difference", "largest_difference", "changes")
        return {name: getattr(self, name) for name in plain} | {"original": self.original.run_id}

    def to_dict(self) -> dict[str, Any]:
        return self.comparison() | super().to_dict()

    def __repr__(self) -> str:
        lines = [f"Verdict: {self.verdict}"]
        lines += [
            f"  {name:<9} {it.run_id}  {it.metric} {it.score:.6g}" for name, it in self._runs()
        ]
        if self.first_difference:
            lines.append(f"First difference: {self.first_difference}")
        if self.verdict == "within tolerance":
            lines.append(f"Largest difference: {self.largest_difference:.1e}")
        if self.changes:
            lines += ["What changed:", *(f"  - {change}" for change in self.changes)]
        elif self.verdict == "different":
            lines.append(
                "No change was found in the data, settings, code or packages. Look for randomness that `random_state` "
                "does not control, a file that the code reads, or a fit that ran into `fit_timeout`."
            )
        return "\n".join([*lines, self.url])

    def _runs(self) -> list[tuple[str, Result]]:
        return [("original", self.original), ("this run", self)]
