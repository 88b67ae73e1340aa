"""Refusing an analysis that cannot work, before the first fit of the evaluation."""

import numpy as np
import pandas as pd

from cvtrack.config.analyses import Analyses
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.plan import Plan
from cvtrack.exceptions import KeyedError

MAX_COLUMNS = 5_000


def check_analyses(analyses: Analyses, data: Dataset, plan: Plan) -> None:
    if not analyses.importance:
        return
    at = ("analyses", "importance")
    if not isinstance(data.X, pd.DataFrame | np.ndarray) or data.X.ndim != 2:
        raise KeyedError(
            at,
            "shuffles columns, so `X` must be a DataFrame or a dense table. Give one, or leave it "
            "out.",
        )
    if data.X.shape[1] > MAX_COLUMNS:
        raise KeyedError(
            at,
            f"takes up to {MAX_COLUMNS:,} columns, and there are {data.X.shape[1]:,}. Leave it "
            "out.",
        )
    for fold in plan.folds:
        if fold.test.size == 1 or (
            data.groups is not None and np.ptp(data.groups[fold.test.positions()]) == 0
        ):
            unit = "row" if data.groups is None else "group"
            raise KeyedError(
                at,
                f"shuffles values between test {unit}s, and outer {fold.name} has only one. Use "
                "fewer outer folds.",
            )
