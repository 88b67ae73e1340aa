"""Averaging each group's predictions, so that groups are scored in place of rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from cvtrack.data.tasks.task import Task
from cvtrack.metrics.predictions import Predictions, Responses


def by_group(task: Task, tested: Predictions) -> Predictions:
    """Return an entry for each group of each fold, which has the position of its first row.

    Rows count by their weights, and a group has the mean weight of its rows.
    """
    assert tested.group is not None
    entry = pd.factorize(tested.fold.astype(np.int64) * (tested.group.max() + 1) + tested.group)[0]
    _, first, sizes = np.unique(entry, return_index=True, return_counts=True)
    totals = np.bincount(entry, tested.weight_or_ones)
    weight = np.where(totals[entry] > 0, tested.weight_or_ones, 1)
    shares = weight / np.bincount(entry, weight)[entry]
    averaging = sparse.csr_array((shares, (entry, np.arange(len(entry)))))

    def mean(values: np.ndarray) -> np.ndarray:
        # Taken from the first row, so that equal values stay equal to the last digit.
        return values[first] + averaging @ (values - values[first][entry]).astype(float)

    responses: Responses = {
        name: mean(values) for name, values in tested.responses.items() if name != "prediction"
    }
    if "proba" in responses:
        responses["decision"] = responses["proba"]
    if "prediction" in tested.responses:
        responses["prediction"] = task.mean_prediction(mean, tested.responses)
    return replace(
        tested.take(first),
        y=tested.y[first] if task.stratified else mean(tested.y),
        responses=responses,
        weight=None if tested.weight is None else totals / sizes,
    )
