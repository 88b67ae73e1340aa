"""Comparing every number of two records."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, isfinite
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from cvtrack.common.model_names import BASELINE
from cvtrack.common.text import HIDDEN, is_plain
from cvtrack.data.splits.plan import FINAL
from cvtrack.evaluation.record import Record
from cvtrack.metrics.predictions import Predictions

Verdict = Literal["identical", "within tolerance", "different"]

TOLERANCE = 1e-6
"""Relative, and absolute for numbers below 1. Another BLAS or processor moves sums by far less."""

_SUMMARY_COLUMNS = {
    "estimate": "the estimate",
    "low": "the interval's low end",
    "high": "the interval's high end",
}


@dataclass(frozen=True)
class RecordDiff:
    """The fields of a `Reproduction` that say how its numbers compare with the original's."""

    verdict: Verdict
    first_difference: str | None
    largest_difference: float | None


class _Mismatch(NamedTuple):
    size: float
    """Relative. It is infinite where something other than a number differs."""
    description: str


def diff_records(old: Record, new: Record, tolerance: float = TOLERANCE) -> RecordDiff:
    mismatches = list(_mismatches(old, new, tolerance))
    if not mismatches:
        return RecordDiff("identical", None, 0.0)
    size = max(mismatch.size for mismatch in mismatches)
    largest = size if isfinite(size) else None
    for mismatch in mismatches:
        if mismatch.size > tolerance:
            return RecordDiff("different", mismatch.description, largest)
    return RecordDiff("within tolerance", mismatches[0].description, largest)


def _mismatches(old: Record, new: Record, tolerance: float) -> Iterator[_Mismatch]:
    """Yield the mismatches in the order in which one leads to another."""
    if old.info.models != new.info.models or list(old.info.losses) != list(new.info.losses):
        yield _Mismatch(inf, "the runs have other models or metrics")
        return

    has_same_rules = old.info.statistics == new.info.statistics
    trial_columns = {
        column: f"the score on inner fold {column.removeprefix('inner_')}"
        for column in old.trials
        if column.startswith("inner_")
    }
    trial_columns["state"] = "the state"
    yield from _in_tables(old.trials, new.trials, ["model", "fold", "number"], trial_columns)

    search_columns = {
        f"{side}_{metric}": f"the {side} {metric}"
        for side in ("test", "train")
        for metric in old.info.losses
    }
    search_columns |= {
        "inner_score": "the inner score",
        "threshold": "the threshold",
        "chosen": "being chosen",
    }
    searches = old.searches, new.searches
    if (
        "threshold" in old.searches
        and old.searches["threshold"][old.searches["fold"] == FINAL].isna().all()
    ):
        # The final model's was not always stored.
        searches = (
            old.searches,
            new.searches.assign(
                threshold=new.searches["threshold"].mask(new.searches["fold"] == FINAL)
            ),
        )
    if not has_same_rules:
        searches = _defined_in_both(*searches)
    yield from _in_tables(*searches, ["model", "fold"], search_columns)

    for model, predictions in old.predictions.items():
        if model in new.predictions:
            yield from _in_predictions(model, predictions, new.predictions[model], tolerance)

    if not has_same_rules:
        return
    old_summary, new_summary = pd.DataFrame(old.info.summary), pd.DataFrame(new.info.summary)
    yield from _in_tables(old_summary, new_summary, ["model", "metric"], _SUMMARY_COLUMNS)

    for name, table in old.analyses.items():
        if name in new.analyses and (size := _table_distance(table, new.analyses[name])):
            yield _Mismatch(size, f"the analysis {name} has other numbers")


def _defined_in_both(old: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return two tables of searches as both rules see them.

    A score that is undefined used to be 0 or 1, and a scorer could do without a baseline.
    """
    old, new = (table[table["model"] != BASELINE] for table in (old, new))
    scores = old.filter(regex="^(test|train)_")
    is_stand_in = scores.isin([0, 1]) & new[scores.columns].isna().to_numpy()
    return old.assign(**dict(scores.mask(is_stand_in).items())), new


def _in_tables(
    old: pd.DataFrame, new: pd.DataFrame, keys: list[str], titles: dict[str, str]
) -> Iterator[_Mismatch]:
    """Compare the rows that have the same `keys`, in their params and in the titled columns."""

    def rows_by_key(table: pd.DataFrame) -> dict[tuple[Any, ...], Any]:
        return {tuple(row[key] for key in keys): row for row in table.to_dict("records")}

    old_rows, new_rows = rows_by_key(old), rows_by_key(new)
    for key in old_rows | new_rows:
        place = ", ".join(key) if "metric" in keys else _describe_fit(*key)
        if key not in old_rows or key not in new_rows:
            yield _Mismatch(inf, f"{place}: only one of the runs has it")
            continue
        for title, was, now in _paired_values(old_rows[key], new_rows[key], titles):
            if was == now:
                continue
            are_floats = isinstance(was, float) and isinstance(now, float)
            if size := float(_distances(was, now)) if are_floats else inf:
                yield _Mismatch(size, f"{place}: {title} was {was!r}, and is {now!r}")


def _paired_values(
    old: dict[str, Any], new: dict[str, Any], titles: dict[str, str]
) -> Iterator[tuple[str, Any, Any]]:
    old_params, new_params = old.get("params", {}), new.get("params", {})
    for path in old_params | new_params:
        was, now = old_params.get(path), new_params.get(path)
        # An object is stored as its description, and a secret not at all. Only their scores count.
        if is_plain(was) and is_plain(now) and HIDDEN not in str(was):
            yield f"the parameter {path}", was, now
    for column, title in titles.items():
        yield title, old.get(column), new.get(column)


def _in_predictions(
    model: str, old: Predictions, new: Predictions, tolerance: float
) -> Iterator[_Mismatch]:
    """Yield the first row that differs, the first past the tolerance, and the worst."""
    for response, was in old.responses.items():
        now = new.responses.get(response)
        if now is None or now.shape != was.shape:
            yield _Mismatch(inf, f"{model}: the {response} has another shape")
            continue
        sizes = _distances(was, now).reshape(len(was), -1).max(axis=1)
        for entry in sorted({(sizes > 0).argmax(), (sizes > tolerance).argmax(), sizes.argmax()}):
            if sizes[entry]:
                fit = _describe_fit(model, old.fold[entry])
                place = f"{fit}: the {response} of row {old.row[entry]}"
                values = f"was {was[entry].tolist()}, and is {now[entry].tolist()}"
                yield _Mismatch(float(sizes[entry]), f"{place} {values}")


def _describe_fit(model: str, fold: int, trial: int | None = None) -> str:
    search = "final search" if fold == FINAL else f"fold {fold}"
    fit = "refit" if trial is None else f"trial {trial}"
    return f"{model}, {search}, {fit}"


def _table_distance(old: pd.DataFrame, new: pd.DataFrame) -> float:
    was, now = old.select_dtypes("number"), new.select_dtypes("number")
    return float(_distances(was, now).max(initial=0)) if was.shape == now.shape else inf


def _distances(old: Any, new: Any) -> np.ndarray:
    """Return how far apart each pair of numbers is, in the terms of `TOLERANCE`."""
    old, new = np.asarray(old, dtype=float), np.asarray(new, dtype=float)
    with np.errstate(invalid="ignore"):
        sizes = np.nan_to_num(abs(old - new) / np.maximum(abs(old), 1), nan=inf, posinf=inf)
    return np.where((old == new) | (np.isnan(old) & np.isnan(new)), 0.0, sizes)
