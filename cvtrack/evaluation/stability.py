"""How far the outer folds agree on each tuned parameter."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from math import isnan, nan
from typing import Any

import pandas as pd

from cvtrack.common.text import describe_value, is_plain
from cvtrack.evaluation.record import Record
from cvtrack.evaluation.suggestions import ParamRange, is_number, path_of, searched_params

_COLUMNS = ["model", "parameter", "folds", "typical", "low", "high", "agreement", "final"]
_NEAR = 0.1


def stability(record: Record) -> pd.DataFrame:
    """Return a row for each model and tuned parameter.

    `folds` counts the outer folds whose choice has the parameter. `typical` is their median, or
    their commonest choice. `low` and `high` are their extremes, for numbers. `agreement` is the
    share of them that made the typical choice or, in a range, came within a tenth of that range of
    it. `final` is the final search's choice.
    """
    rows = [row for model in record.info.models for row in _rows(record, model)]
    types = {"folds": int, "low": float, "high": float, "agreement": float}
    return pd.DataFrame(rows, columns=_COLUMNS, dtype=object).astype(types)


def _rows(record: Record, model: str) -> Iterator[list[Any]]:
    chosen = record.folds(model)["params"].tolist()
    paths = dict.fromkeys(path for params in chosen for path in params)
    final = record.final_params(model)
    ranges = defaultdict(set)
    for name, searched in searched_params(record.trials_of(model)).items():
        ranges[name if name in paths else path_of(name)].add(searched.range)
    for path in paths:
        values = [params[path] for params in chosen if path in params]
        only_range = ranges[path].pop() if len(ranges[path]) == 1 else None
        yield [model, path, len(values), *_agreement(values, only_range), _plain(final.get(path))]
    yield from _threshold_row(record, model)


def _threshold_row(record: Record, model: str) -> Iterator[list[Any]]:
    """Yield the row of a decision threshold, if the model tunes one for itself."""
    values = record.folds(model).get("threshold", pd.Series()).dropna().tolist()
    if not values:
        return
    final = record.final["threshold"] if record.final["model"] == model else nan
    typical = sorted(values)[(len(values) - 1) // 2]
    agreement = sum(abs(value - typical) <= _NEAR for value in values) / len(values)
    yield [
        model,
        "threshold",
        len(values),
        typical,
        min(values),
        max(values),
        agreement,
        None if isnan(final) else final,
    ]


def _agreement(values: list[Any], searched: ParamRange | None) -> tuple[Any, float, float, float]:
    """Return the typical value, the lowest, the highest, and the share that is near the typical."""
    is_numeric = all(map(is_number, values))
    low, high = (min(values), max(values)) if is_numeric else (nan, nan)
    if is_numeric and searched and not searched.levels:
        typical = sorted(values)[(len(values) - 1) // 2]
        distances = [abs(searched.position(value) - searched.position(typical)) for value in values]
        n_near = sum(distance <= _NEAR + 1e-9 for distance in distances)
    else:
        [(typical, n_near)] = Counter(map(_plain, values)).most_common(1)
    return typical, low, high, n_near / len(values)


def _plain(value: Any) -> Any:
    return value if is_plain(value) else describe_value(value)
