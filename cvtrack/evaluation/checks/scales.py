"""How the checks measure the difference between two rows' targets."""

import numpy as np
import pandas as pd


class LabelScale:
    """Two targets are equal, or they are not."""

    is_ordered = False
    pair_worth = 1
    """What a pair of rows is worth as evidence, for each unit of the chance gap."""
    max_unexplained_by_leak = 0.07
    """The share of variation that a leak may leave. One wrong label in 100 leaves 0.04."""

    def values(self, codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return each row's target on this scale. Only `rows` may have any influence."""
        return codes.astype(np.int16)

    def gap(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return first != second

    def chance_gap(self, values: np.ndarray) -> float:
        """Return the mean gap between two values drawn at random."""
        return float(1 - ((np.bincount(values) / len(values)) ** 2).sum())


class RankScale:
    """Targets are compared by rank, from 0 to 1, so that a few extreme ones do not decide."""

    is_ordered = True
    pair_worth = 3
    max_unexplained_by_leak = 0.02

    def values(self, codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        ranks = np.zeros(len(codes), dtype=np.float32)
        ranks[rows] = pd.Series(codes[rows]).rank(pct=True)
        return ranks

    def gap(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return (first - second) ** 2

    def chance_gap(self, values: np.ndarray) -> float:
        return float(2 * values.var())


TargetScale = LabelScale | RankScale

TARGET_SCALES: dict[str, TargetScale] = {"classification": LabelScale(), "regression": RankScale()}
"""By family of tasks. The checks that need a scale are skipped for any other family."""
