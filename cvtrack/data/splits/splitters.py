"""What the options `outer` and `inner` mean, and the splitter that each becomes."""

import re
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from datetime import timedelta
from math import inf
from numbers import Integral
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PlainValidator
from sklearn import model_selection

from cvtrack.common.errors import show_argument
from cvtrack.common.types import Splitter
from cvtrack.common.validation import StrictModel, validate
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.leave_one_out import BalancedLeaveOneOut
from cvtrack.data.splits.plan import TrainTest
from cvtrack.data.timeline import Span, Timeline
from cvtrack.exceptions import OptionError

_UNITS = {"s": "seconds", "min": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DEFAULT_FOLDS = {"outer": 5, "inner": 4}
_K_FOLDS = {  # by whether folds are stratified, and whether rows have groups
    (False, False): model_selection.KFold,
    (False, True): model_selection.GroupKFold,
    (True, False): model_selection.StratifiedKFold,
    (True, True): model_selection.StratifiedGroupKFold,
}


def _parse_span(given: object) -> Span:
    if isinstance(given, timedelta) and given >= timedelta(0):
        return given
    if match := re.fullmatch(r"(\d{1,8}(?:\.\d+)?) *([a-z]*)", str(given).strip().lower()):
        amount, unit = match.groups()
        unit = _UNITS.get(unit) or f"{unit.removesuffix('s') or 'row'}s"
        if unit == "rows" and amount.isdigit():
            return int(amount)
        if unit in _UNITS.values():
            return timedelta(**{unit: float(amount)})
    raise ValueError(
        "it should be a number of rows, or a duration in seconds, minutes, hours, days or weeks"
    )


def _parse_count(given: Any) -> int | Literal["loo"]:
    if given == "loo":
        return "loo"
    if str(given).isdigit() and int(given) >= 2:
        return int(given)
    raise ValueError("it should be a count of at least 2, or 'loo'")


_SpanOption = Annotated[Span, PlainValidator(_parse_span, json_schema_input_type=int | str)]
_CountOption = Annotated[
    int | Literal["loo"], PlainValidator(_parse_count, json_schema_input_type=int | Literal["loo"])
]


class Folds(StrictModel):
    """Folds that cvtrack draws to suit the task, the groups and the times."""

    folds: _CountOption = 5
    """A count, or `loo` to leave out one row (or one group) at a time."""
    repeats: int = Field(1, ge=1)
    """How often the rows are shuffled and split again."""
    gap: _SpanOption | None = None
    """With `time`: what is skipped between training and testing, such as `30` rows or `14 days`."""
    window: _SpanOption | None = None
    """With `time`: the most that a fit trains on, as rows or a duration. By default, all."""


SplitRule = Folds | Splitter | list[Any]
"""A checked value of `outer` or `inner`: fold options, the user's splitter, or explicit splits."""


@dataclass(frozen=True)
class ForwardSplit:
    """Trains on the past and tests on what follows, without ever parting rows of one time.

    A group that is tested is left out of that fold's training rows.
    """

    n_splits: int
    gap: Span = 0
    window: Span | None = None

    def split(self, timeline: Timeline, groups: np.ndarray | None) -> Iterator[TrainTest]:
        order, n_moments = timeline.order, len(timeline.starts)
        if n_moments <= self.n_splits:
            raise ValueError(f"{self.n_splits} folds need more than {n_moments} different times.")
        starts = np.append(timeline.starts, len(order))

        for _, tested in model_selection.TimeSeriesSplit(self.n_splits).split(timeline.starts):
            test_start, test_end = starts[tested[0]], starts[tested[-1] + 1]
            train_start, train_end = 0, timeline.gap_start(test_start, self.gap)
            if self.window is not None:
                train_start = timeline.window_start(test_start, self.gap, self.window)

            train, test = order[train_start:train_end], order[test_start:test_end]
            if groups is not None:
                train = train[~np.isin(groups[train], groups[test])]
            yield train, test

    def __repr__(self) -> str:
        spans = {"gap": self.gap, "window": self.window}
        arguments = [f"{name}={format_span(span)}" for name, span in spans.items() if span]
        return f"ForwardSplit({', '.join([f'n_splits={self.n_splits}', *arguments])})"


def gap_of(rule: SplitRule | None) -> Any:
    """Return what a rule leaves out between training and testing, or None."""
    return getattr(rule, "gap", None)


def format_span(span: Span) -> str:
    """Return a gap or window as the experiment file spells it."""
    if isinstance(span, int):
        return f"{span} rows"
    if span == timedelta(span.days):
        return f"{span.days} days"
    return f"{span.total_seconds():.15g} seconds"


def make_split_rule(
    loop: str, given: Any, data: Dataset, outer: Any = None, n_groups: float = inf
) -> SplitRule:
    """Check the value of `outer` or `inner`. Inner folds inherit the outer gap and window.

    Where no count is given, and `n_groups` is too few for the usual one, each group is a fold.
    """
    if given is None:
        given = {}
    if isinstance(given, Integral | str):
        given = {"folds": given}
    if isinstance(given, Mapping):
        defaults: dict[str, Any] = {"folds": _DEFAULT_FOLDS[loop]}
        if n_groups < _DEFAULT_FOLDS[loop]:
            defaults["folds"] = "loo"
        if data.time is not None:
            defaults |= {"gap": gap_of(outer), "window": getattr(outer, "window", None)}
        given = validate(Folds, defaults | dict(given), loop)

    if isinstance(given, Folds):
        _check_folds(loop, given, data)
        # The rows are then in time order, and shuffling them would tune on the future.
        by_position = isinstance(outer, model_selection.TimeSeriesSplit) and data.time is None
        if by_position and given.folds != "loo":
            return model_selection.TimeSeriesSplit(
                given.folds, gap=outer.gap, max_train_size=outer.max_train_size
            )
        return given
    if hasattr(given, "split") and not isinstance(given, type):
        return given
    if loop == "outer" and isinstance(given, Iterable):
        return list(given)
    raise OptionError(
        (loop,), f"is {show_argument(given)}. Give a fold count, 'loo' or a scikit-learn splitter."
    )


def seeded_splitter(rule: SplitRule, data: Dataset, seed: int) -> tuple[Any, int]:
    """Return the splitter for one repeat of a rule, and the seed that it really uses."""
    if not isinstance(rule, Folds):
        splitter: Any = deepcopy(rule)
        if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
            splitter.random_state = seed
        used_seed = getattr(splitter, "random_state", None)
        return splitter, int(used_seed) if isinstance(used_seed, Integral) else seed

    grouped = data.groups is not None
    if rule.folds == "loo":
        if data.task.classes and data.has_one_label_per_unit:
            return BalancedLeaveOneOut(seed), seed
        plain = model_selection.LeaveOneGroupOut if grouped else model_selection.LeaveOneOut
        return plain(), seed
    if data.time is not None:
        return ForwardSplit(rule.folds, rule.gap or 0, rule.window), seed
    k_fold = _K_FOLDS[data.task.stratified, grouped]
    return k_fold(rule.folds, shuffle=True, random_state=seed), seed


def _check_folds(loop: str, folds: Folds, data: Dataset) -> None:
    for name, span in {"gap": folds.gap, "window": folds.window}.items():
        if span is None:
            continue
        if data.time is None:
            raise OptionError((loop, name), "needs `time`. Name the column that orders the rows.")
        if isinstance(span, timedelta) and data.time.dtype.kind != "M":
            raise OptionError(
                (loop, name),
                "is a duration, but `time` holds plain numbers. Give a number of rows.",
            )
    if folds.folds == "loo" and data.time is not None:
        raise OptionError(
            (loop,),
            "leaves one out, which would train on the future. With `time`, give a fold count.",
        )
    if folds.repeats > 1 and (folds.folds == "loo" or data.time is not None):
        raise OptionError(
            (loop, "repeats"), "would repeat the same splits, as nothing is shuffled. Remove it."
        )
