"""What the options `outer` and `inner` mean, and the splitter that each becomes."""

import re
from collections.abc import Iterable, Mapping
from copy import deepcopy
from datetime import timedelta
from math import inf
from numbers import Integral, Real
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator
from sklearn import model_selection

from cvtrack.common.errors import show_argument
from cvtrack.common.types import Splitter
from cvtrack.common.validation import StrictModel, validate
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.forward import ForwardSplit
from cvtrack.data.splits.leave_one_out import BalancedLeaveOneOut
from cvtrack.data.splits.shuffled import BalancedKFold, SingleSplit
from cvtrack.data.timeline import Span
from cvtrack.exceptions import OptionError

_UNITS = {"s": "seconds", "min": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_SPANS = ("gap", "window", "horizon", "step")
DEFAULT_FOLDS = {"outer": 5, "inner": 4}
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


def _parse_count(given: Any) -> int | float | Literal["loo"]:
    if given == "loo":
        return "loo"
    if str(given).isdigit() and int(given) >= 1:
        return int(given)
    if re.fullmatch(r"0?\.\d*[1-9]\d*", str(given)):
        return float(given)
    raise ValueError("it should be a count of at least 2, a fraction between 0 and 1, or 'loo'")


_SpanOption = Annotated[Span, PlainValidator(_parse_span, json_schema_input_type=int | str)]
_CountOption = Annotated[
    int | float | Literal["loo"],
    PlainValidator(_parse_count, json_schema_input_type=float | Literal["loo"]),
]


class Folds(StrictModel):
    """Folds that cvtrack draws to suit the task, the groups and the times."""

    folds: _CountOption = 5
    """A count, a fraction to test in one split, or `loo` to leave out each row (or group)."""
    repeats: int = Field(1, ge=1)
    """How often the rows are shuffled and split again."""
    gap: _SpanOption | None = None
    """With `time`: what is skipped between training and testing, such as `30` rows or `14 days`."""
    window: _SpanOption | None = None
    """With `time`: the most that a fit trains on, as rows or a duration. By default, all."""
    horizon: _SpanOption | None = None
    """With `time`: the length of each test fold. The last one ends at the latest time."""
    step: _SpanOption | None = None
    """With `horizon`: how far apart the test folds begin. By default, the horizon."""

    @property
    def spans(self) -> dict[str, Span | None]:
        return {name: getattr(self, name) for name in _SPANS}


SplitRule = Folds | Splitter | list[Any]
"""A checked value of `outer` or `inner`: fold options, the user's splitter, or explicit splits."""


def gap_of(rule: SplitRule | None) -> Any:
    """Return what a rule leaves out between training and testing, or None."""
    return getattr(rule, "gap", None)


def make_split_rule(
    loop: str, given: Any, data: Dataset, outer: Any = None, n_groups: float = inf
) -> SplitRule:
    """Check the value of `outer` or `inner`. Inner folds inherit the outer ones' spans.

    Where no count is given, and `n_groups` is too few for the usual one, each group is a fold.
    """
    if given is None:
        given = {}
    if isinstance(given, Real | str):
        given = {"folds": given}
    if isinstance(given, Mapping):
        defaults: dict[str, Any] = {"folds": DEFAULT_FOLDS[loop]}
        if n_groups < DEFAULT_FOLDS[loop]:
            defaults["folds"] = "loo"
        if data.time is not None:
            inherited = _SPANS if _takes_horizon(given, outer) else ("gap", "window")
            defaults |= {name: getattr(outer, name, None) for name in inherited}
            if "horizon" in given:
                defaults["step"] = None
        given = validate(Folds, defaults | dict(given), loop)

    if isinstance(given, Folds):
        _check_folds(loop, given, data)
        # The rows are then in time order, and shuffling them would tune on the future.
        by_position = isinstance(outer, model_selection.TimeSeriesSplit) and data.time is None
        if by_position and isinstance(given.folds, float):
            raise OptionError(
                (loop,), "is a fraction, which needs `time` to keep the rows' order. Declare it."
            )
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
        (loop,),
        f"is {show_argument(given)}. Give a fold count, a fraction, 'loo' or a scikit-learn "
        "splitter.",
    )


def _takes_horizon(given: Mapping[str, Any], outer: Any) -> bool:
    """Return whether inner folds inherit a horizon. A fraction says for itself what is tested."""
    return isinstance(outer, Folds) and "." not in str(given.get("folds"))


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
    if isinstance(rule.folds, float):
        if data.time is None:
            return SingleSplit(rule.folds, seed), seed
        return ForwardSplit(1, rule.gap or 0, rule.window, test_size=rule.folds), seed
    if data.time is not None:
        return ForwardSplit(rule.folds, rule.gap or 0, rule.window, rule.horizon, rule.step), seed
    if data.stratify is not None and not grouped:
        return BalancedKFold(rule.folds, seed), seed
    k_fold = _K_FOLDS[data.task.stratified or data.stratify is not None, grouped]
    return k_fold(rule.folds, shuffle=True, random_state=seed), seed


def _check_folds(loop: str, folds: Folds, data: Dataset) -> None:
    for name, span in folds.spans.items():
        if span is None:
            continue
        if data.time is None:
            raise OptionError((loop, name), "needs `time`. Name the column that orders the rows.")
        if isinstance(span, timedelta) and data.time.dtype.kind != "M":
            raise OptionError(
                (loop, name),
                "is a duration, but `time` holds plain numbers. Give a number of rows.",
            )
    _check_horizon(loop, folds)
    if folds.folds == "loo" and data.time is not None:
        raise OptionError(
            (loop,),
            "leaves one out, which would train on the future. With `time`, give a fold count.",
        )
    if folds.repeats > 1 and (folds.folds == "loo" or data.time is not None):
        raise OptionError(
            (loop, "repeats"), "would repeat the same splits, as nothing is shuffled. Remove it."
        )


def _check_horizon(loop: str, folds: Folds) -> None:
    if folds.horizon is None:
        if folds.step is not None:
            raise OptionError((loop, "step"), "needs `horizon`. Give the length of a test fold.")
        if folds.folds == 1:
            raise OptionError(
                (loop,), "should be a count of at least 2. For one split, give a fraction."
            )
        return
    if isinstance(folds.folds, float):
        raise OptionError((loop, "horizon"), "cannot stand beside a fraction. Give a fold count.")
    for name in ("horizon", "step"):
        if (span := folds.spans[name]) is not None and not span:
            raise OptionError((loop, name), "is zero. Give a length, such as 14 days.")
    if folds.step and isinstance(folds.step, int) != isinstance(folds.horizon, int):
        raise OptionError((loop, "step"), "and `horizon` must both be durations, or both be rows.")


def check_can_stratify(loop: str, rule: SplitRule, data: Dataset) -> None:
    """Raise `OptionError` if there is a `stratify` that this loop's splits would ignore."""
    if data.stratify is None:
        return
    if data.time is not None:
        raise OptionError(("stratify",), "cannot balance folds that follow `time`. Leave it out.")
    if not isinstance(rule, Folds) or rule.folds == "loo":
        raise OptionError(
            ("stratify",),
            f"cannot change the `{loop}` splits, which are your own or leave one out. Give "
            f"`{loop}` a fold count, or leave `stratify` out.",
        )
