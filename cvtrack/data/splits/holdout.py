"""Setting a share of the rows aside, as the holdout or as any other part that is drawn like it."""

from dataclasses import replace
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvtrack.common.errors import show_argument
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.plan import NO_ROWS
from cvtrack.data.tasks.multiclass import MAX_CLASSES
from cvtrack.data.timeline import Span, Timeline
from cvtrack.exceptions import OptionError


class SetAside(NamedTuple):
    rows: np.ndarray
    too_near: np.ndarray
    """The other rows that go unused: those in the gap, of the same groups, or unlabelled."""


def draw_holdout(data: Dataset, fraction: object, gap: Span | None = None) -> SetAside:
    """Return the holdout.

    The seed, features, task and `stratify` play no part, so trying others never trains on its rows.
    """
    if fraction is None:
        return SetAside(NO_ROWS, NO_ROWS)
    if not isinstance(fraction, Real) or not 0 < float(fraction) < 1:
        raise OptionError(
            ("holdout",),
            f"is {show_argument(fraction)}. Give a fraction between 0 and 1, such as 0.2.",
        )
    holdout = set_aside(replace(data, stratify=None), float(fraction), 0, gap)
    if len(holdout.rows) + len(holdout.too_near) == len(data):
        wanted = "rows"
        if data.time is not None:
            wanted = "earlier rows" if data.groups is None else "earlier rows of other groups"
        raise OptionError(("holdout",), f"leaves no {wanted} to train on. Seal less, or remove it.")
    scored = data.labelled(holdout.rows)
    holdout = SetAside(scored, np.union1d(holdout.too_near, np.setdiff1d(holdout.rows, scored)))
    if not data.task.has_variety(data.codes[scored], "two values"):
        raise OptionError(
            ("holdout",),
            f"seals {len(holdout.rows):,} of {len(data):,} rows, without two different values of "
            "the target, so they could test nothing. Seal more, or remove it.",
        )
    return holdout


def set_aside(data: Dataset, share: float, seed: int, gap: Span | None = None) -> SetAside:
    """Return about `share` of the rows: the latest ones, or else whole groups, stratified."""
    if data.time is not None:
        return _latest_rows(data.timeline(), data.groups, share, gap or 0)
    unit_of_row, strata = shuffled_strata(data, seed)
    sizes = np.bincount(unit_of_row)
    is_taken = np.zeros(len(sizes), dtype=bool)
    rows_owed = 0.0
    for units in strata:
        # What rounding leaves over passes on to the next, larger stratum.
        rows_owed += share * sizes[units].sum()
        small_enough = units[sizes[units] / 2 < rows_owed]
        taken = small_enough[np.cumsum(sizes[small_enough]) - sizes[small_enough] / 2 < rows_owed]
        is_taken[taken] = True
        rows_owed -= sizes[taken].sum()
    return SetAside(np.flatnonzero(is_taken[unit_of_row]), NO_ROWS)


def shuffled_strata(data: Dataset, seed: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return each row's unit, and the units of each stratum in random order, rarest stratum first.

    A unit is a group, or a single row. Its stratum is the rarest label in it. Whether the target
    has labels is read from its values and not from the task, which can change with the models.
    """
    if data.groups is None:
        unit_of_row = np.arange(len(data))
    else:
        unit_of_row = np.unique(data.groups, return_inverse=True)[1]
    stratum_of_unit = np.zeros(unit_of_row.max() + 1, dtype=int)

    codes, values = pd.factorize(
        data.one_target if data.stratify is None else data.fold_strata, sort=True
    )
    has_fractions = values.dtype.kind == "f" and (values % 1 != 0).any()
    if len(values) <= MAX_CLASSES and not has_fractions:
        rank_by_size = np.argsort(np.argsort(np.bincount(codes), kind="stable"))
        stratum_of_unit += len(values)
        np.minimum.at(stratum_of_unit, unit_of_row, rank_by_size[codes])

    # RandomState gives the same numbers in every NumPy version, and a unit's number does not
    # depend on how many units follow it.
    draws = np.random.RandomState(seed).random_sample(len(stratum_of_unit))
    order = np.lexsort((draws, stratum_of_unit))
    return unit_of_row, np.split(order, np.flatnonzero(np.diff(stratum_of_unit[order])) + 1)


def _latest_rows(
    timeline: Timeline, groups: np.ndarray | None, share: float, gap: Span
) -> SetAside:
    position, first = np.argsort(timeline.order), timeline.start_of_share(share)
    is_latest, is_near = position >= first, position >= timeline.gap_start(first, gap)
    if groups is not None:
        is_near |= np.isin(groups, groups[is_latest])
    return SetAside(np.flatnonzero(is_latest), np.flatnonzero(is_near & ~is_latest))
