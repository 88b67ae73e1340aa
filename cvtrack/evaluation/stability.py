"""How far the outer folds agree on each tuned parameter."""

import json
from collections import Counter
from dataclasses import dataclass
from functools import cache
from math import log, nan
from typing import TYPE_CHECKING, Any

import pandas as pd

from cvtrack.common.labels import label

if TYPE_CHECKING:
    from cvtrack.evaluation.record import Record

COLUMNS = ["model", "parameter", "folds", "typical", "low", "high", "agreement", "final"]
_NEAR = 0.1


@dataclass(frozen=True)
class Axis:
    """The searched range of a numeric parameter."""

    low: float
    high: float
    log: bool = False
    whole: bool = False
    levels: tuple[float, ...] = ()
    """The values in order, where they were listed as choices."""

    def place(self, value: float) -> float:
        """From 0 at the low end to 1 at the high end, on the scale that was searched."""
        if self.levels:
            return (
                self.levels.index(value) / (len(self.levels) - 1) if value in self.levels else nan
            )
        scale: Any = log if self.log else float
        return (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))


def suggested(trials: pd.DataFrame) -> dict[str, tuple[Axis | None, list[Any]]]:
    """For each parameter of one model's trials: its axis if it has just one, and each trial's value or None."""
    asked = [json.loads(text) for text in trials["optuna"]]
    found = {}
    for name in dict.fromkeys(name for trial in asked for name in trial):
        axes = {_axis(trial[name][1]) for trial in asked if name in trial}
        found[name] = (
            axes.pop() if len(axes) == 1 else None,
            [trial.get(name, [None])[0] for trial in asked],
        )
    return found


@cache
def _axis(distribution: str) -> Axis | None:
    spec = json.loads(distribution)
    it = spec["attributes"]
    if "choices" not in it:
        whole = spec["name"] == "IntDistribution"
        return Axis(it["low"], it["high"], it["log"], whole) if it["low"] < it["high"] else None
    if len(it["choices"]) < 3 or not all(map(_is_number, it["choices"])):
        return None
    levels = tuple(sorted(it["choices"]))
    return Axis(
        levels[0], levels[-1], whole=all(isinstance(level, int) for level in levels), levels=levels
    )


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def stability(record: "Record") -> pd.DataFrame:
    """A row for each model and tuned parameter.

    `folds` counts the outer folds whose choice has the parameter. `typical` is their median, or
    their commonest choice, and `low` and `high` are their extremes, for numbers. `agreement` is the
    share of them that made the typical choice or, in a range, came within a tenth of that range of
    it. `final` is the final search's choice.
    """
    rows = []
    for model in record.about.models:
        searches = record.searches[record.searches["model"] == model]
        outer = record.folds(model)["params"].tolist()
        final: dict[str, Any] = next(iter(searches["params"].drop(record.folds(model).index)), {})
        axes: dict[str, set[Axis | None]] = {}
        for name, (axis, _) in suggested(record.trials[record.trials["model"] == model]).items():
            # Under a choice, Optuna's name for a path starts with that choice.
            axes.setdefault(
                name if any(name in it for it in outer) else name.rpartition("/")[2], set()
            ).add(axis)
        for name in dict.fromkeys(name for params in outer for name in params):
            values, its = (
                [params[name] for params in outer if name in params],
                axes.get(name, set()),
            )
            found = _agreement(values, its.pop() if len(its) == 1 else None)
            rows.append([model, name, len(values), *found, _shown(final.get(name))])
    kinds = {"folds": int, "low": float, "high": float, "agreement": float}
    return pd.DataFrame(rows, columns=COLUMNS, dtype=object).astype(kinds)


def _agreement(values: list[Any], axis: Axis | None) -> tuple[Any, float, float, float]:
    numeric = all(map(_is_number, values))
    low, high = (min(values), max(values)) if numeric else (nan, nan)
    if numeric and axis and not axis.levels:
        typical = sorted(values)[(len(values) - 1) // 2]
        count = sum(
            abs(axis.place(value) - axis.place(typical)) <= _NEAR + 1e-9 for value in values
        )
    else:
        typical, count = Counter(map(_shown, values)).most_common(1)[0]
    return typical, low, high, count / len(values)


def _shown(value: Any) -> Any:
    return value if value is None or isinstance(value, int | float | str) else label(value)
