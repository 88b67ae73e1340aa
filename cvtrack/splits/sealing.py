"""Choosing the rows that `holdout` seals away."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit, StratifiedShuffleSplit

from cvtrack.data.dataset import Dataset
from cvtrack.errors import KeyedError
from cvtrack.splits.schemes import gap_start


def seal(data: Dataset, fraction: Any, gap: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """The sealed rows, and the rows that would leak them if they were trained on.

    The evaluation's seed plays no part, so that trying other seeds never opens sealed rows.
    """
    nothing = np.array([], dtype=int)
    if fraction is None:
        return nothing, nothing
    if not isinstance(fraction, Real) or not 0 < float(fraction) < 1:
        raise KeyedError(("holdout",), f"is {fraction!r}. Give a fraction between 0 and 1, such as 0.2.")
    if data.time is not None:
        return _latest(data.time, data.groups, float(fraction), gap)
    by_row = StratifiedShuffleSplit if data.target.classes else ShuffleSplit
    splitter = (by_row if data.groups is None else GroupShuffleSplit)(1, test_size=fraction, random_state=0)
    try:
        return np.sort(next(splitter.split(data.codes, data.codes, data.groups))[1]), nothing
    except ValueError as error:
        raise KeyedError(("holdout",), f"cannot be drawn: {error} Change the fraction, or remove it.") from error


def _latest(time: np.ndarray, groups: np.ndarray | None, fraction: float, gap: Any) -> tuple[np.ndarray, np.ndarray]:
    ordered = np.sort(time)
    first = ordered[min(round(len(time) * (1 - fraction)), len(time) - 1)]
    sealed = time >= first
    near = time >= gap_start(ordered, int(np.searchsorted(ordered, first)), gap or 0)
    if groups is not None:
        near |= np.isin(groups, groups[sealed])
    if near.all():
        raise KeyedError(("holdout",), "leaves no earlier rows of other groups to train on. Seal less, or remove it.")
    return np.flatnonzero(sealed), np.flatnonzero(near & ~sealed)
