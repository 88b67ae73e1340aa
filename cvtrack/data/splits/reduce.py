"""A smaller training set for each outer fold, which shows how much its model owes to its rows."""

import numpy as np

from cvtrack.common.seeds import derive_seed
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.plan import Fold, SplitPlan

KEPT_SHARE = 0.75


class Reducer:
    """Drops a quarter of a fold's training rows: the earliest, or else rows or groups at random."""

    def __init__(self, data: Dataset, plan: SplitPlan, seed: int) -> None:
        self._time = data.time
        self._is_forward = plan.is_forward
        self._seed = seed
        self._unit = np.arange(len(data)) if data.groups is None else data.groups
        self._stratum = np.zeros(self._unit.max() + 1, dtype=int)
        if data.task.stratified and data.has_one_label_per_unit:
            self._stratum[self._unit] = np.unique(data.strata, return_inverse=True)[1]
        units = np.unique(self._unit[plan.rows.positions()])
        self._stratum_shares = np.bincount(self._stratum[units]) / len(units)

    def rows(self, fold: Fold) -> np.ndarray:
        """Return the training rows that are kept, in their order."""
        train = fold.train.positions()
        if self._time is not None or self._is_forward:
            time = train if self._time is None else self._time[train]
            return train[time >= np.sort(time)[int((1 - KEPT_SHARE) * len(train))]]

        random = np.random.RandomState(derive_seed(self._seed, "reduced", fold.number))
        units = random.permutation(np.unique(self._unit[train]))
        # The class shares are those of all rows, so they say nothing about the fold's test rows.
        counts = np.maximum((KEPT_SHARE * len(units) * self._stratum_shares).astype(int), 1)
        strata = self._stratum[units]
        kept = [units[strata == stratum][:count] for stratum, count in enumerate(counts)]
        return train[np.isin(self._unit[train], np.concatenate(kept))]
