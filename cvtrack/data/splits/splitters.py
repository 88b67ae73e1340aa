"""What `outer` and `inner` mean: each becomes a scikit-learn splitter."""

import re
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from datetime import timedelta
from numbers import Integral
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PlainValidator
from sklearn import model_selection as sk

from cvtrack.common.validation import Strict, validated
from cvtrack.data.dataset import Dataset
from cvtrack.exceptions import KeyedError, show_argument

_UNITS = {"s": "seconds", "min": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _span(given: Any) -> int | timedelta:
    if isinstance(given, timedelta) and given >= timedelta(0):
        return given
    if match := re.fullmatch(r"(\d{1,8}(?:\.\d+)?) *([a-z]*)", str(given).strip().lower()):
        amount, unit = match.groups()
        unit = _UNITS.get(unit, unit.removesuffix("s") + "s" if unit else "rows")
        if unit == "rows" and amount.isdigit():
            return int(amount)
        if unit in _UNITS.values():
            return timedelta(**{unit: float(amount)})
    raise ValueError(
        "it should be a number of rows, or a duration in seconds, minutes, hours, days or weeks"
    )


def _count(given: Any) -> int | Literal["loo"]:
    if given == "loo":
        return "loo"
    if str(given).isdigit() and int(given) >= 2:
        return int(given)
    raise ValueError("it should be a count of at least 2, or 'loo'")


Span = Annotated[int | timedelta, PlainValidator(_span, json_schema_input_type=int | str)]


class Folds(Strict):
    folds: Annotated[
        int | Literal["loo"], PlainValidator(_count, json_schema_input_type=int | Literal["loo"])
    ] = 5
    """A count, or `loo` to leave out one row (or one group) at a time."""
    repeats: int = Field(1, ge=1)
    """How often the rows are shuffled and split again."""
    gap: Span | None = None
    """With `time`: what is left out between training and testing, in rows or as a duration such as `14 days`."""
    window: Span | None = None
    """With `time`: the most that a fit trains on, in rows or as a duration. By default, all earlier rows."""


@dataclass(frozen=True)
class ForwardSplit:
    """Forward chaining over whole timestamps. A group that is tested is left out of that fold's training rows."""

    n_splits: int
    gap: int | timedelta = 0
    window: int | timedelta | None = None

    def split(
        self, time: np.ndarray, groups: np.ndarray | None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        order = np.argsort(time, kind="stable")
        time = time[order]
        stamps, starts = np.unique(time, return_index=True)
        if len(stamps) <= self.n_splits:
            raise ValueError(f"{self.n_splits} folds need more than {len(stamps)} different times.")
        starts = np.append(starts, len(time))
        for _, block in sk.TimeSeriesSplit(self.n_splits).split(stamps):
            first = starts[block[0]]
            cut = gap_start(time, first, self.gap)
            end = np.searchsorted(time, cut)
            if isinstance(self.window, timedelta):
                begin = np.searchsorted(time, cut - np.timedelta64(self.window))
            else:
                begin = (
                    0 if self.window is None else starts[np.searchsorted(starts, end - self.window)]
                )
            train, test = order[begin:end], order[first : starts[block[-1] + 1]]
            yield train if groups is None else train[~np.isin(groups[train], groups[test])], test

    def __repr__(self) -> str:
        limits = [
            f", {name}={show_span(span)}"
            for name in ("gap", "window")
            if (span := getattr(self, name))
        ]
        return f"ForwardSplit(n_splits={self.n_splits}{''.join(limits)})"


def gap_start(ordered: np.ndarray, first_tested: int, gap: int | timedelta) -> Any:
    """The earliest time that is too late to train on."""
    if isinstance(gap, timedelta):
        return ordered[first_tested] - np.timedelta64(gap)
    return ordered[max(first_tested - gap, 0)]


def show_span(span: int | timedelta) -> str:
    """A gap or window as the experiment file spells it."""
    if isinstance(span, int):
        return f"{span} rows"
    return (
        f"{span.days} days"
        if span == timedelta(span.days)
        else f"{span.total_seconds():.15g} seconds"
    )


def make_scheme(loop: str, given: Any, data: Dataset, outer: Any = None) -> Any:
    """`Folds`, a splitter, or a list of explicit splits. Inner folds inherit the outer gap and window."""
    if isinstance(given, Integral | str):
        given = {"folds": given}
    if isinstance(given, Mapping):
        inherited = {"gap": getattr(outer, "gap", None), "window": getattr(outer, "window", None)}
        inherited = {} if data.time is None else inherited
        given = validated(
            Folds, {"folds": 5 if loop == "outer" else 4} | inherited | dict(given), loop
        )
    if isinstance(given, Folds):
        _check_folds(loop, given, data)
        if isinstance(outer, sk.TimeSeriesSplit) and data.time is None and given.folds != "loo":
            # The rows are in time order, though nobody said so, and shuffling them would tune on the future.
            return sk.TimeSeriesSplit(
                given.folds, gap=outer.gap, max_train_size=outer.max_train_size
            )
        return given
    if hasattr(given, "split") and not isinstance(given, type):
        return given
    if loop == "outer" and isinstance(given, Iterable):
        return list(given)
    raise KeyedError(
        (loop,), f"is {show_argument(given)}. Give a fold count, 'loo' or a scikit-learn splitter."
    )


def _check_folds(loop: str, folds: Folds, data: Dataset) -> None:
    for name in ("gap", "window"):
        span = getattr(folds, name)
        if span is not None and data.time is None:
            raise KeyedError((loop, name), "needs `time`. Name the column that orders the rows.")
        if isinstance(span, timedelta) and data.time is not None and data.time.dtype.kind != "M":
            raise KeyedError(
                (loop, name),
                "is a duration, but `time` holds plain numbers. Give a number of rows.",
            )
    if folds.folds == "loo" and data.time is not None:
        raise KeyedError(
            (loop,),
            "leaves one out, which would train on the future. With `time`, give a fold count.",
        )
    if folds.repeats > 1 and (folds.folds == "loo" or data.time is not None):
        raise KeyedError(
            (loop, "repeats"), "would repeat the same splits, as nothing is shuffled. Remove it."
        )


def splitter_for(scheme: Any, data: Dataset, seed: int) -> tuple[Any, int]:
    """The splitter for one repeat of a scheme, and the seed that it really uses."""
    if not isinstance(scheme, Folds):
        splitter = deepcopy(scheme)
        if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
            splitter.random_state = seed
        own = getattr(splitter, "random_state", None)
        return splitter, int(own) if isinstance(own, Integral) else seed
    if scheme.folds == "loo":
        return sk.LeaveOneOut() if data.groups is None else sk.LeaveOneGroupOut(), seed
    if data.time is not None:
        return ForwardSplit(scheme.folds, scheme.gap or 0, scheme.window), seed
    name = "Stratified" * bool(data.target.classes) + "Group" * (data.groups is not None) + "KFold"
    return getattr(sk, name)(scheme.folds, shuffle=True, random_state=seed), seed
