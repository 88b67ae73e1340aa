"""Setting a share of the rows aside: those that `holdout` seals, and any other part that is drawn the same way."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.rows import NO_ROWS
from cvtrack.data.splits.splitters import gap_start
from cvtrack.data.tasks.task import MAX_CLASSES
from cvtrack.exceptions import KeyedError, show_argument


def seal(data: Dataset, fraction: Any, gap: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """The sealed rows, and the rows that would leak them if they were trained on.

    The seed, the features and the task play no part, so that trying others never opens sealed rows.
    """
    if fraction is None:
        return NO_ROWS, NO_ROWS
    if not isinstance(fraction, Real) or not 0 < float(fraction) < 1:
        raise KeyedError(
            ("holdout",),
            f"is {show_argument(fraction)}. Give a fraction between 0 and 1, such as 0.2.",
        )
    sealed, too_near = set_aside(data, float(fraction), 0, gap)
    if len(sealed) + len(too_near) == len(data):
        wanted = (
            "rows"
            if data.time is None
            else "earlier rows" + " of other groups" * (data.groups is not None)
        )
        raise KeyedError(("holdout",), f"leaves no {wanted} to train on. Seal less, or remove it.")
    if len(np.unique(data.codes[sealed])) < 2:
        raise KeyedError(
            ("holdout",),
            f"seals {len(sealed):,} of {len(data):,} rows, without two different values of the target, so they could "
            "test nothing. Seal more, or remove it.",
        )
    return sealed, too_near


def set_aside(
    data: Dataset, share: float, seed: int, gap: Any = None
) -> tuple[np.ndarray, np.ndarray]:
    """About `share` of the rows (stratified, whole groups, or the latest times), and the rows too near to them."""
    if data.time is not None:
        return _latest(data.time, data.groups, share, gap)
    unit, strata = shuffled_units(data, seed)
    sizes = np.bincount(unit)
    taken, owed = np.zeros(len(sizes), dtype=bool), 0.0
    for members in strata:
        owed += (
            share * sizes[members].sum()
        )  # what rounding leaves over passes to the next, larger stratum
        fitting = members[sizes[members] / 2 < owed]
        chosen = fitting[np.cumsum(sizes[fitting]) - sizes[fitting] / 2 < owed]
        taken[chosen] = True
        owed -= sizes[chosen].sum()
    return np.flatnonzero(taken[unit]), NO_ROWS


def shuffled_units(data: Dataset, seed: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each row's unit (its group, or itself), and the units of each stratum in random order, rarest stratum first.

    A unit's stratum is the rarest label in it. Whether the target has labels is read from its values, since the
    task can change with the models.
    """
    unit = (
        np.arange(len(data))
        if data.groups is None
        else np.unique(data.groups, return_inverse=True)[1]
    )
    codes, values = pd.factorize(data.y, sort=True)
    stratum = np.zeros(unit.max() + 1, dtype=int)
    if len(values) <= MAX_CLASSES and not (values.dtype.kind == "f" and (values % 1 != 0).any()):
        commonness = np.argsort(np.argsort(np.bincount(codes), kind="stable"))
        stratum += len(values)
        np.minimum.at(stratum, unit, commonness[codes])
    # NumPy keeps RandomState's stream the same in every version. A unit's draw does not depend on how many follow it.
    order = np.lexsort((np.random.RandomState(seed).random_sample(len(stratum)), stratum))
    return unit, np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1)


def _latest(
    time: np.ndarray, groups: np.ndarray | None, share: float, gap: Any
) -> tuple[np.ndarray, np.ndarray]:
    ordered = np.sort(time)
    starts = np.unique(ordered, return_index=True)[1]
    starts = starts[1:] if len(starts) > 1 else starts
    first = int(starts[np.abs(starts - len(time) * (1 - share)).argmin()])
    latest = time >= ordered[first]
    near = time >= gap_start(ordered, first, gap or 0)
    if groups is not None:
        near |= np.isin(groups, groups[latest])
    return np.flatnonzero(latest), np.flatnonzero(near & ~latest)
