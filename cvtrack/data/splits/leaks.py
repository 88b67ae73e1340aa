"""How the training side of a split can know too much about its test side."""

from dataclasses import dataclass

import numpy as np

from cvtrack.data.splits.plan import TrainTest


@dataclass(frozen=True)
class Leaks:
    """Counts that are all 0 for a sound split."""

    shared_rows: int
    shared_groups: int
    late_training_rows: int
    """Training rows that are not earlier than the first test row."""
    early_test_rows: int
    """Test rows that are not later than the last training row."""


def find_leaks(split: TrainTest, groups: np.ndarray | None, time: np.ndarray | None) -> Leaks:
    """Count the leaks of a split whose two sides both have rows."""
    train, test = split
    shared_groups = late_training_rows = early_test_rows = 0
    if groups is not None:
        shared_groups = _count_shared(groups[train], groups[test])
    if time is not None:
        late_training_rows = int((time[train] >= time[test].min()).sum())
        early_test_rows = int((time[test] <= time[train].max()).sum())
    return Leaks(_count_shared(train, test), shared_groups, late_training_rows, early_test_rows)


def _count_shared(first: np.ndarray, second: np.ndarray) -> int:
    return len(np.unique(second[np.isin(second, first)]))
