"""What `holdout` returns."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from math import nan
from typing import Any

import pandas as pd

from cvtrack.common.text import (
    format_interval,
    format_number,
    format_table,
    percent,
    printable,
    to_json_value,
)
from cvtrack.report.holdout import HoldoutAccess, describe_accesses

_MAX_LISTED_ACCESSES = 20


@dataclass(frozen=True, eq=False, repr=False)
class Holdout:
    """The final model's scores on the holdout."""

    run_id: str
    n_rows: int
    summary: pd.DataFrame
    """A row for each metric: `metric`, `estimate`, `low`, `high`, `method` and `nested`."""
    looks: list[HoldoutAccess]
    """Every use of this holdout in the experiment, this one included, oldest first."""
    level: float = 0.95
    """The confidence level of the intervals, which is the evaluation's."""

    @property
    def metric(self) -> str:
        """The first metric."""
        return self.summary["metric"].iloc[0]

    @property
    def score(self) -> float:
        """The value of the first metric on the holdout."""
        return float(self.summary["estimate"].iloc[0])

    @property
    def interval(self) -> tuple[float, float]:
        """An approximate confidence interval around `score`."""
        return float(self.summary["low"].iloc[0]), float(self.summary["high"].iloc[0])

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints. A number that does not exist is None."""
        return to_json_value(
            {
                "run_id": self.run_id,
                "metric": self.metric,
                "score": self.score,
                "interval": self.interval,
                "n_rows": self.n_rows,
                "summary": self.summary.to_dict("records"),
                "looks": len(self.looks),
                "history": [asdict(access) for access in self.looks],
            }
        )

    def __repr__(self) -> str:
        scores = [_score_cells(row) for row in self.summary.to_dict("records")]
        accesses = [_access_cells(access) for access in self.looks[-_MAX_LISTED_ACCESSES:]]
        paragraphs = [
            f"The final model of {self.run_id} on {self.n_rows:,} sealed rows:",
            format_table(
                ["metric", "sealed", f"{percent(self.level)} interval", "nested", "method"], scores
            ),
            describe_accesses(self.looks),
            format_table(["when (UTC)", "who", "run", "score"], accesses),
        ]
        return printable("\n\n".join(paragraphs))


def _score_cells(row: Mapping[Any, Any]) -> list[str]:
    value = row["estimate"]
    interval = format_interval(row["low"], row["high"], value)
    return [
        row["metric"],
        format_number(value),
        interval,
        format_number(row["nested"], value),
        row["method"],
    ]


def _access_cells(access: HoldoutAccess) -> list[str]:
    when = access.time[:19].replace("T", " ")
    score = format_number(nan if access.score is None else access.score)
    return [when, access.user, access.run_id, f"{access.metric} {score}"]
