"""Moving labels between rows in a way that keeps how they depend on each other, by group or time.

Shuffling single rows there would give scores that vary too little, and so p-values that are too
small. Each method draws evenly from a set of moves that includes moving nothing, which keeps the
test's level.
"""

import numpy as np
import pandas as pd

from cvtrack.data.dataset import Dataset


def describe_relabelling(data: Dataset) -> str:
    if data.groups is None:
        return "labels shuffled between rows" if data.time is None else "labels rotated in time"
    moved = "swapped" if data.time is None else "rotated in time"
    groups = "whole groups" if _has_one_label_per_group(data) else "whole groups of equal size"
    return f"labels {moved} between {groups}"


def draw_donors(data: Dataset, random: np.random.RandomState) -> np.ndarray:
    """Return, for each row, the row whose label it takes."""
    if data.groups is not None:
        return _donors_by_group(data, data.groups, random)
    if data.time is None:
        return random.permutation(len(data))
    order = np.argsort(data.time, kind="stable")
    _, moment_starts = np.unique(data.time[order], return_index=True)
    return np.roll(order, -random.choice(moment_starts))[np.argsort(order)]


def _donors_by_group(
    data: Dataset, groups: np.ndarray, random: np.random.RandomState
) -> np.ndarray:
    # Groups are numbered by their first row. `order` lists the rows group by group.
    time_order = np.arange(len(data)) if data.time is None else np.argsort(data.time, kind="stable")
    numbers = pd.factorize(groups[time_order])[0]
    order = time_order[np.argsort(numbers, kind="stable")]
    group_at = np.sort(numbers)
    sizes = np.bincount(numbers)
    starts = np.cumsum(sizes) - sizes

    # Groups can swap labels if they have equally many rows, or if each has just one label.
    shapes = np.zeros_like(sizes) if _has_one_label_per_group(data) else sizes
    donor_group, shift = np.arange(len(sizes)), np.zeros(len(sizes), dtype=int)
    for shape in np.unique(shapes):
        alike = np.flatnonzero(shapes == shape)
        if len(alike) == 1:  # with no partner, its labels can only rotate within it
            shift[alike] = random.randint(sizes[alike[0]])
        if data.time is None:
            donor_group[alike] = random.permutation(alike)
        else:
            donor_group[alike] = np.roll(alike, random.randint(len(alike)))

    donor_at = donor_group[group_at]
    offset = np.arange(len(data)) - starts[group_at] + shift[group_at]
    return order[starts[donor_at] + offset % sizes[donor_at]][np.argsort(order)]


def _has_one_label_per_group(data: Dataset) -> bool:
    return bool(pd.DataFrame(data.codes).groupby(data.groups).nunique().max(axis=None) == 1)
