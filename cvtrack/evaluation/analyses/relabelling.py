"""Moving labels between rows in a way that keeps how they hang together, by group or in time.

Shuffling single rows there would give scores that vary too little, and so p-values that are too
small. Each scheme draws evenly from a set of moves that includes moving nothing, which is what
keeps the test's level.
"""

import numpy as np
import pandas as pd

from cvtrack.data.dataset import Dataset


def scheme_of(data: Dataset) -> str:
    if data.groups is None:
        return "labels shuffled between rows" if data.time is None else "labels rotated in time"
    moved = "swapped" if data.time is None else "rotated in time"
    return f"labels {moved} between whole groups{'' if _one_label_each(data) else ' of equal size'}"


def donors(data: Dataset, random: np.random.RandomState) -> np.ndarray:
    """For each row, the row whose label it takes."""
    if data.groups is not None:
        return _by_group(data, data.groups, random)
    if data.time is None:
        return random.permutation(len(data))
    order = np.argsort(data.time, kind="stable")
    starts = np.unique(data.time[order], return_index=True)[1]
    return np.roll(order, -random.choice(starts))[np.argsort(order)]


def _by_group(data: Dataset, groups: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    in_time = np.arange(len(data)) if data.time is None else np.argsort(data.time, kind="stable")
    group = pd.factorize(groups[in_time])[0]  # numbered by their first row
    order, sizes = in_time[np.argsort(group, kind="stable")], np.bincount(group)
    starts, group = np.cumsum(sizes) - sizes, np.sort(group)

    donor, shift = np.arange(len(sizes)), np.zeros(len(sizes), dtype=int)
    kinds = np.zeros_like(sizes) if _one_label_each(data) else sizes
    for kind in np.unique(kinds):
        alike = np.flatnonzero(kinds == kind)
        if len(alike) == 1:  # with no partner, its labels can only turn within it
            shift[alike] = random.randint(sizes[alike[0]])
        donor[alike] = (
            random.permutation(alike)
            if data.time is None
            else np.roll(alike, random.randint(len(alike)))
        )
    place = np.arange(len(data)) - starts[group] + shift[group]
    return order[starts[donor[group]] + place % sizes[donor[group]]][np.argsort(order)]


def _one_label_each(data: Dataset) -> bool:
    return bool(pd.Series(data.codes).groupby(data.groups).nunique().max() == 1)
