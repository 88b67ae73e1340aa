"""A team's evaluations, ranked only against those that were scored on the same rows, splits and metric."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from cvtrack.common.messages import printable
from cvtrack.common.text import number, table


@dataclass(frozen=True)
class Group:
    comparable: str
    """Stands for the targets, groups, times, weights and outer splits. The features may differ."""
    metric: str
    direction: str
    """`maximize` or `minimize`."""


@dataclass(frozen=True)
class Entry:
    run_id: str
    name: str
    data: str
    experiment: str
    user: str
    started: str
    """ISO 8601, in UTC."""
    status: str
    finished: bool
    score: float | None
    interval: tuple[float | None, float | None]
    findings: tuple[str, ...]
    looks: int | None
    """How often its sealed rows have been looked at. None if it has sealed none."""


@dataclass(frozen=True)
class Leaderboard:
    groups: dict[Group, list[Entry]]
    """The group with the newest evaluation first. In each, the best first and the unfinished last."""

    @classmethod
    def of(cls, entries: Iterable[tuple[Group, Entry]]) -> "Leaderboard":
        groups = defaultdict(list)
        for group, entry in sorted(entries, key=lambda pair: pair[1].started, reverse=True):
            groups[group].append(entry)
        return cls({group: _ranked(members, group.direction) for group, members in groups.items()})

    def to_dict(self) -> dict[str, Any]:
        return {
            "groups": [
                asdict(it) | {"evaluations": list(map(asdict, self.groups[it]))}
                for it in self.groups
            ]
        }

    def __str__(self) -> str:
        if not self.groups:
            return (
                "There are no evaluations here. Start one with `cvtrack run`, or try --experiment "
                "or --tracking-uri."
            )
        several = (
            len({entry.experiment for entries in self.groups.values() for entry in entries}) > 1
        )
        parts = [_section(group, entries, several) for group, entries in self.groups.items()]
        if any(len(entries) > 1 and entries[1].finished for entries in self.groups.values()):
            parts.append(
                "The best of many is partly the luckiest. Test a lead with: cvtrack compare RUN_ID "
                "RUN_ID"
            )
        return "\n\n".join(parts)


def _ranked(entries: list[Entry], direction: str) -> list[Entry]:
    sign = 1 if direction == "minimize" else -1
    return sorted(
        entries, key=lambda it: (not it.finished, it.score is None, sign * (it.score or 0))
    )


def _section(group: Group, entries: list[Entry], with_experiment: bool) -> str:
    better = "lower" if group.direction == "minimize" else "higher"
    title = (
        f"{group.metric or 'No metric yet'} ({better} is better), on rows and splits "
        f"{group.comparable}"
    )
    looks = ["" if it.looks is None else str(it.looks) for it in entries]
    columns = {
        "run id": [it.run_id for it in entries],
        "score": [_number(it.score) if it.finished else "unfinished" for it in entries],
        "interval": [
            " to ".join(map(_number, it.interval)) if it.finished else it.status for it in entries
        ],
        **({"looks": looks} if any(looks) else {}),
        "started (UTC)": [it.started[:16].replace("T", " ") for it in entries],
        "user": [it.user for it in entries],
        **({"experiment": [it.experiment for it in entries]} if with_experiment else {}),
        "data": [it.data for it in entries],
        "name": [it.name for it in entries],
        "findings": [", ".join(it.findings) for it in entries],
    }
    rows = [[_cut(text) for text in row] for row in zip(*columns.values(), strict=True)]
    return "\n".join([printable(" ".join(title.split())), table(list(columns), rows)])


def _number(value: float | None) -> str:
    return "-" if value is None else number(value)


def _cut(text: str) -> str:
    return text if len(text) <= 48 else f"{text[:45]}..."
