"""Moving labels between rows in a way that keeps how they depend on each other, by group or time.

Shuffling single rows there would give scores that vary too little, and so p-values that are too
small. Each scheme draws evenly from a set of moves that includes moving nothing, which keeps the
test's level.
"""

import numpy as np
import pandas as pd

from cvtrack.config.options import PermutationScheme
from cvtrack.data.containers import take
from cvtrack.data.dataset import Dataset
from cvtrack.exceptions import OptionError

_TRIAL_DRAWS = 10
_MIN_MOVED = 0.25
"""The labels that a scheme must change, as a share of those that a free shuffle changes."""


def choose_scheme(data: Dataset, asked: PermutationScheme) -> PermutationScheme:
    """Return the scheme to use. Raise `OptionError` if it would leave most labels as they are."""
    where = ("analyses", "permutation_scheme")
    if data.groups is None and asked not in ("auto", "rows"):
        raise OptionError(
            where, f"is {asked}, which needs `groups`. Declare them, or leave it out."
        )
    usual: list[PermutationScheme] = (
        ["rows"] if data.groups is None else ["within_groups", "between_groups"]
    )
    usable = (scheme for scheme in usual if _moves_enough(data, scheme))
    if asked != "auto" and _moves_enough(data, asked):
        return asked
    other = next(usable, None)
    if asked == "auto" and other:
        return other
    remedy = f"Use {other}." if other else "Leave `permutation_test` out."
    problem = f"is {asked}, under which few labels would move, so the test could show nothing."
    raise OptionError(where, f"{problem} {remedy}")


def describe_scheme(data: Dataset, scheme: PermutationScheme) -> str:
    moved = "shuffled" if data.time is None else "rotated in time"
    if scheme == "rows":
        return "labels shuffled between rows" if data.time is None else f"labels {moved}"
    if scheme == "within_groups":
        return f"labels {moved} within each group"
    groups = "whole groups" if data.has_one_label_per_unit else "whole groups of equal size"
    return f"labels {'swapped' if data.time is None else moved} between {groups}"


def draw_donors(
    data: Dataset, scheme: PermutationScheme, random: np.random.RandomState
) -> np.ndarray:
    """Return, for each row, the row whose label it takes."""
    if scheme == "rows" or data.groups is None:
        return _shuffle(len(data), data.time, random)
    if scheme == "between_groups":
        return _donors_by_group(data, data.groups, random)
    donors = np.arange(len(data))
    for rows in pd.Series(donors).groupby(data.groups).indices.values():
        donors[rows] = rows[_shuffle(len(rows), take(data.time, rows), random)]
    return donors


def _shuffle(n_rows: int, time: np.ndarray | None, random: np.random.RandomState) -> np.ndarray:
    if time is None:
        return random.permutation(n_rows)
    order = np.argsort(time, kind="stable")
    _, moment_starts = np.unique(time[order], return_index=True)
    if len(moment_starts) == 1:
        return random.permutation(n_rows)
    return np.roll(order, -random.choice(moment_starts))[np.argsort(order)]


def _moves_enough(data: Dataset, scheme: PermutationScheme) -> bool:
    random, codes = np.random.RandomState(0), data.codes
    changed = freely = 0
    for _ in range(_TRIAL_DRAWS):
        changed += (codes[draw_donors(data, scheme, random)] != codes).sum()
        freely += (random.permutation(codes) != codes).sum()
    return bool(changed >= _MIN_MOVED * freely)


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
    shapes = np.zeros_like(sizes) if data.has_one_label_per_unit else sizes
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
