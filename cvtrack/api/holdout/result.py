"""What a look at the sealed rows gives."""

from dataclasses import asdict, dataclass
from math import nan
from typing import Any

import pandas as pd

from cvtrack.common.labels import jsonable
from cvtrack.common.messages import printable
from cvtrack.common.text import number, span, table
from cvtrack.report.looks import Look, looks_sentence

_MOST_LOOKS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Holdout:
    """The final model's scores on the sealed rows."""

    run_id: str
    n_rows: int
    summary: pd.DataFrame
    """A row for each metric: `metric`, `estimate`, `low`, `high`, `method`, and the `nested` estimate."""
    looks: list[Look]
    """Every look at these rows in the experiment, this one included, oldest first."""

    @property
    def metric(self) -> str:
        return self.summary["metric"].iloc[0]

    @property
    def score(self) -> float:
        return float(self.summary["estimate"].iloc[0])

    @property
    def interval(self) -> tuple[float, float]:
        return float(self.summary["low"].iloc[0]), float(self.summary["high"].iloc[0])

    def to_dict(self) -> dict[str, Any]:
        return jsonable(
            {
                name: getattr(self, name)
                for name in ("run_id", "metric", "score", "interval", "n_rows")
            }
            | {"summary": self.summary.to_dict("records"), "looks": len(self.looks)}
            | {"history": [asdict(look) for look in self.looks]}
        )

    def __repr__(self) -> str:
        scores = []
        for it in self.summary.to_dict("records"):
            value, nested = (number(it[key], it["estimate"]) for key in ("estimate", "nested"))
            scores.append(
                [
                    it["metric"],
                    value,
                    span(it["low"], it["high"], it["estimate"]),
                    nested,
                    it["method"],
                ]
            )
        looks = [
            [
                it.time[:19].replace("T", " "),
                it.user,
                it.run_id,
                f"{it.metric} {number(nan if it.score is None else it.score)}",
            ]
            for it in self.looks[-_MOST_LOOKS:]
        ]
        blocks = [
            f"The final model of {self.run_id} on {self.n_rows:,} sealed rows:",
            table(["metric", "sealed", "95% interval", "nested", "method"], scores),
            looks_sentence(self.looks),
            table(["when (UTC)", "who", "run", "score"], looks),
        ]
        return printable("\n\n".join(blocks))
