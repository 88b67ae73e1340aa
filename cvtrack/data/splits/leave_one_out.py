"""Leave-one-out for classes, in which the training rows say nothing about the row left out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cvtrack.data.splits.plan import TrainTest


@dataclass(frozen=True)
class BalancedLeaveOneOut:
    """Tests on one unit, and trains without it and without one random unit of each other class.

    A unit is a row, or a group that has one label. Plain leave-one-out makes the tested class
    rarer in training, so that a model which follows the class shares is wrong every time.
    """

    seed: int

    def get_n_splits(self, units: np.ndarray, codes: np.ndarray) -> int:
        return len(np.unique(units))

    def split(self, units: np.ndarray, codes: np.ndarray) -> Iterator[TrainTest]:
        distinct, first_rows = np.unique(units, return_index=True)
        classes = codes[first_rows]
        members = {code: distinct[classes == code] for code in np.unique(classes) if code >= 0}
        random = np.random.RandomState(self.seed)
        for unit, own_class in zip(distinct, classes, strict=True):
            others = [
                random.choice(alike)
                for code, alike in members.items()
                if code != own_class and len(alike) > 1
            ]
            yield np.flatnonzero(~np.isin(units, [unit, *others])), np.flatnonzero(units == unit)

    def __repr__(self) -> str:
        return "BalancedLeaveOneOut()"
