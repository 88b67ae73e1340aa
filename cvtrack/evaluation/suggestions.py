"""What Optuna suggested in each trial, as the column `optuna` of a record's trials holds it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from math import log, nan
from typing import Any, NamedTuple

import pandas as pd
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
    distribution_to_json,
    json_to_distribution,
)

from cvtrack.common.text import is_plain
from cvtrack.config.space import Choices


class Suggestion(NamedTuple):
    value: Any
    distribution: BaseDistribution


@dataclass(frozen=True)
class ParamRange:
    """The searched range of a numeric parameter."""

    low: float
    high: float
    is_log: bool = False
    is_whole: bool = False
    levels: tuple[float, ...] = ()
    """The values in order, where they were listed as choices."""

    def position(self, value: float) -> float:
        """Return 0 at the low end and 1 at the high end, on the scale that was searched."""
        if self.levels:
            return (
                self.levels.index(value) / (len(self.levels) - 1) if value in self.levels else nan
            )
        scale: Any = log if self.is_log else float
        return (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))


class SearchedParam(NamedTuple):
    range: ParamRange | None
    """None unless it is numeric, and had the same range in every trial."""
    values: list[Any]
    """Its value in each trial, or None where a trial did not have it."""


def suggestions_to_json(suggestions: Mapping[str, Suggestion]) -> str:
    storable = {name: _storable(suggestion) for name, suggestion in suggestions.items()}
    stored = {
        name: [value, distribution_to_json(distribution)]
        for name, (value, distribution) in storable.items()
    }
    return json.dumps(stored, default=float)


def suggestions_from_json(text: str) -> dict[str, Suggestion]:
    return {
        name: Suggestion(value, _distribution(stored))
        for name, (value, stored) in json.loads(text).items()
    }


def searched_params(trials: pd.DataFrame) -> dict[str, SearchedParam]:
    """Return each parameter of some trials of one model, by Optuna's name for it."""
    by_trial = [suggestions_from_json(text) for text in trials["optuna"]]
    params = {}
    for name in dict.fromkeys(name for trial in by_trial for name in trial):
        distributions = {trial[name].distribution for trial in by_trial if name in trial}
        ranges = {_range_of(distribution) for distribution in distributions}
        values = [trial[name].value if name in trial else None for trial in by_trial]
        params[name] = SearchedParam(ranges.pop() if len(ranges) == 1 else None, values)
    return params


def path_of(name: str) -> str:
    """Return the path for one of Optuna's names. Under a choice, it starts with the choice."""
    return name.rpartition("/")[2]


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _storable(suggestion: Suggestion) -> Suggestion:
    """Replace objects by their labels. Optuna only warns of choices that it could not store."""
    value, distribution = suggestion
    if not isinstance(distribution, CategoricalDistribution) or all(
        map(is_plain, distribution.choices)
    ):
        return suggestion
    labels = Choices(tuple(distribution.choices)).labels
    return Suggestion(
        labels[int(distribution.to_internal_repr(value))], CategoricalDistribution(labels)
    )


@lru_cache(4096)
def _distribution(text: str) -> BaseDistribution:
    return json_to_distribution(text)


def _range_of(distribution: BaseDistribution) -> ParamRange | None:
    if isinstance(distribution, IntDistribution | FloatDistribution):
        low, high, is_whole = (
            distribution.low,
            distribution.high,
            isinstance(distribution, IntDistribution),
        )
        return ParamRange(low, high, distribution.log, is_whole) if low < high else None
    choices: Any = getattr(distribution, "choices", ())
    if len(choices) < 3 or not all(map(is_number, choices)):
        return None
    levels = tuple(sorted(choices))
    is_whole = all(isinstance(level, int) for level in levels)
    return ParamRange(levels[0], levels[-1], is_whole=is_whole, levels=levels)
