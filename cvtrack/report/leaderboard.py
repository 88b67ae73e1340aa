"""A team's evaluations. Each is ranked only against those with the same rows, splits and metric."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from cvtrack.common.text import format_number, format_table, printable

_MAX_CELL_LENGTH = 48


@dataclass(frozen=True)
class Ranking:
    """What evaluations must share to be ranked against each other."""

    comparable: str
    """Stands for the targets, groups, times, weights and outer splits. The features may differ."""
    metric: str
    direction: str
    """`maximize` or `minimize`."""


@dataclass(frozen=True)
class ListedRun:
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
    """How often its holdout has been scored. None if it has no holdout."""


@dataclass(frozen=True)
class Leaderboard:
    rankings: dict[Ranking, list[ListedRun]]
    """The ranking with the newest run comes first. In each, the best is first."""

    @classmethod
    def of(cls, runs: Iterable[tuple[Ranking, ListedRun]]) -> "Leaderboard":
        rankings = defaultdict(list)
        for ranking, run in sorted(runs, key=lambda pair: pair[1].started, reverse=True):
            rankings[ranking].append(run)
        return cls(
            {ranking: _best_first(members, ranking) for ranking, members in rankings.items()}
        )

    def to_dict(self) -> dict[str, Any]:
        groups = [
            asdict(ranking) | {"evaluations": list(map(asdict, runs))}
            for ranking, runs in self.rankings.items()
        ]
        return {"groups": groups}

    def __str__(self) -> str:
        if not self.rankings:
            return (
                "There are no evaluations here. Start one with `cvtrack run`, or try --experiment "
                "or --tracking-uri."
            )
        experiments = {run.experiment for runs in self.rankings.values() for run in runs}
        parts = [
            _table(ranking, runs, len(experiments) > 1) for ranking, runs in self.rankings.items()
        ]
        if any(len(runs) > 1 and runs[1].finished for runs in self.rankings.values()):
            parts.append(
                "The best of many is partly the luckiest. Test a lead with: cvtrack compare "
                "RUN_ID RUN_ID"
            )
        return "\n\n".join(parts)


def _best_first(runs: list[ListedRun], ranking: Ranking) -> list[ListedRun]:
    sign = 1 if ranking.direction == "minimize" else -1
    return sorted(
        runs, key=lambda run: (not run.finished, run.score is None, sign * (run.score or 0))
    )


def _table(ranking: Ranking, runs: list[ListedRun], with_experiment: bool) -> str:
    better = "lower" if ranking.direction == "minimize" else "higher"
    title = (
        f"{ranking.metric or 'No metric yet'} ({better} is better), on rows and splits "
        f"{ranking.comparable}"
    )
    rows = [_cells(run) for run in runs]
    header = list(rows[0])
    if not any(row["looks"] for row in rows):
        header.remove("looks")
    if not with_experiment:
        header.remove("experiment")
    table = format_table(header, [[_cut(row[name]) for name in header] for row in rows])
    return f"{printable(' '.join(title.split()))}\n{table}"


def _cells(run: ListedRun) -> dict[str, str]:
    return {
        "run id": run.run_id,
        "score": _number(run.score) if run.finished else "unfinished",
        "interval": " to ".join(map(_number, run.interval)) if run.finished else run.status,
        "looks": "" if run.looks is None else str(run.looks),
        "started (UTC)": run.started[:16].replace("T", " "),
        "user": run.user,
        "experiment": run.experiment,
        "data": run.data,
        "name": run.name,
        "findings": ", ".join(run.findings),
    }


def _number(value: float | None) -> str:
    return "-" if value is None else format_number(value)


def _cut(text: str) -> str:
    return text if len(text) <= _MAX_CELL_LENGTH else f"{text[: _MAX_CELL_LENGTH - 3]}..."
