"""Setting every number of two records side by side."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from cvtrack.common.labels import HIDDEN, is_plain
from cvtrack.data.splits.plan import FINAL
from cvtrack.evaluation.record import Record

Verdict = Literal["identical", "within tolerance", "different"]
TOLERANCE = 1e-6
"""Relative, and absolute for numbers below 1. Another BLAS or processor moves sums by far less."""


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    first_difference: str | None
    """The first fit that is past the tolerance or, if none is, that differs at all."""
    largest_difference: float | None
    """None if something other than a number differs."""


def judge(old: Record, new: Record, tolerance: float = TOLERANCE) -> Judgement:
    gaps = list(_gaps(old, new, tolerance))
    if not gaps:
        return Judgement("identical", None, 0.0)
    largest, past = max(size for size, _ in gaps), [text for size, text in gaps if size > tolerance]
    verdict: Verdict = "different" if past else "within tolerance"
    return Judgement(
        verdict, past[0] if past else gaps[0][1], largest if np.isfinite(largest) else None
    )


def _gaps(old: Record, new: Record, tolerance: float) -> Iterator[tuple[float, str]]:
    """The size of each difference and its description, in the order in which one leads to another."""
    if (old.scored_models, [*old.about.losses]) != (new.scored_models, [*new.about.losses]):
        yield np.inf, "the runs have other models or metrics"
        return
    inner = {
        column: f"the score on inner fold {column[6:]}"
        for column in old.trials
        if column.startswith("inner_")
    }
    scores = {
        f"{side}_{name}": f"the {side} {name}"
        for side in ("test", "train")
        for name in old.about.losses
    }
    scores |= {
        "inner_score": "the inner score",
        "threshold": "the threshold",
        "chosen": "being chosen",
    }
    yield from _table_gaps(
        old.trials, new.trials, ["model", "fold", "number"], inner | {"state": "the state"}
    )
    yield from _table_gaps(old.searches, new.searches, ["model", "fold"], scores)
    for model, was in old.predictions.items():
        for response, values in was.responses.items():
            now = new.predictions[model].responses.get(response)
            if now is None or now.shape != values.shape:
                yield np.inf, f"{model}: the {response} has another shape"
                continue
            sizes = _sizes(values, now).reshape(len(values), -1).max(axis=1)
            for at in sorted({(sizes > 0).argmax(), (sizes > tolerance).argmax(), sizes.argmax()}):
                if sizes[at]:
                    where = f"{_fit(model, was.fold[at])}: the {response} of row {was.row[at]}"
                    yield (
                        float(sizes[at]),
                        f"{where} was {values[at].tolist()}, and is {now[at].tolist()}",
                    )
    ends = {
        "estimate": "the estimate",
        "low": "the interval's low end",
        "high": "the interval's high end",
    }
    summaries = (pd.DataFrame(record.about.summary) for record in (old, new))
    yield from _table_gaps(next(summaries), next(summaries), ["model", "metric"], ends)
    for name in [name for name in old.analyses if name in new.analyses]:
        tables = [record.analyses[name].select_dtypes("number") for record in (old, new)]
        if size := _sizes(*tables).max(initial=0) if tables[0].shape == tables[1].shape else np.inf:
            yield float(size), f"the analysis {name} has other numbers"


def _table_gaps(
    old: pd.DataFrame, new: pd.DataFrame, keys: list[str], columns: dict[str, str]
) -> Iterator[tuple[float, str]]:
    was, now = (
        {tuple(row[key] for key in keys): row for row in table.to_dict("records")}
        for table in (old, new)
    )
    for key in was | now:
        place = ", ".join(key) if "metric" in keys else _fit(*key)
        if key not in was or key not in now:
            yield np.inf, f"{place}: only one of the runs has it"
            continue
        params = [row.get("params", {}) for row in (was[key], now[key])]
        pairs = [
            (f"the parameter {path}", params[0].get(path), params[1].get(path))
            for path in params[0] | params[1]
        ]
        # An object is stored as its label, and a secret not at all, so each is judged by its scores alone.
        pairs = [
            (words, a, b)
            for words, a, b in pairs
            if is_plain(a) and is_plain(b) and HIDDEN not in str(a)
        ]
        pairs += [
            (words, was[key].get(column), now[key].get(column)) for column, words in columns.items()
        ]
        for words, a, b in pairs:
            if a != b and (size := _size(a, b)):
                yield size, f"{place}: {words} was {a!r}, and is {b!r}"


def _fit(model: str, fold: int, trial: int | None = None) -> str:
    search = "final search" if fold == FINAL else f"fold {fold}"
    return f"{model}, {search}, {'refit' if trial is None else f'trial {trial}'}"


def _size(old: Any, new: Any) -> float:
    return float(_sizes(old, new)) if isinstance(old, float) and isinstance(new, float) else np.inf


def _sizes(old: Any, new: Any) -> np.ndarray:
    old, new = np.asarray(old, dtype=float), np.asarray(new, dtype=float)
    with np.errstate(invalid="ignore"):
        sizes = np.nan_to_num(abs(old - new) / np.maximum(abs(old), 1), nan=np.inf, posinf=np.inf)
    return np.where((old == new) | (np.isnan(old) & np.isnan(new)), 0.0, sizes)
