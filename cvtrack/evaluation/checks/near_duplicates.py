"""Rows that are near copies of each other, as repeated measurements of one entity are."""

import numpy as np

from cvtrack.evaluation.checks.evidence import Evidence
from cvtrack.evaluation.checks.matrix import MISSING

_QUERIES = 200
_NEIGHBOURS = 60
_MOST_COLUMNS = 200


def share_with_twins(seen: Evidence) -> float:
    """The share of rows that have twins in another fold, or 0 unless those are many and tell the target.

    A row has twins if the distances to its neighbours, in rising order, make one jump that is far
    beyond their others.
    """
    measured = (
        (seen.columns.kinds == "number") & (seen.scan.distinct >= 20) & (seen.scan.commonest <= 0.5)
    )
    # A cluster that is a good part of a class is no entity.
    most = min(_NEIGHBOURS, len(seen.sample) // (4 * max(1, len(seen.data.target.classes))))
    if measured.sum() < 3 or most < 8:
        return 0
    nearest, distance = _neighbours(
        seen.columns.values[np.flatnonzero(measured)[:_MOST_COLUMNS]], most
    )
    jumps = np.diff(np.log(distance), axis=1)
    # Among points that are scattered smoothly, in any dimension, the j-th jump is about 1/j of the
    # first.
    scaled = jumps * np.arange(1, jumps.shape[1] + 1)
    query, last = np.arange(len(jumps)), np.where(jumps >= np.log(1.5), scaled, 0).argmax(axis=1)
    sudden = (jumps[query, last] >= np.log(1.5)) & (
        scaled[query, last] >= 12 * np.median(scaled, axis=1)
    )

    fold, y = seen.fold[seen.sample], seen.y[seen.sample]
    across = (fold[nearest] != fold[query, None]) & (np.arange(nearest.shape[1]) <= last[:, None])
    twin = across.argmax(axis=1)
    # Exact copies are left to the check for duplicates.
    copy = (seen.columns.values[:, query] == seen.columns.values[:, nearest[query, twin]]).all(
        axis=0
    )
    found = sudden & across.any(axis=1) & ~copy
    inside, outside = (
        seen.gap(y[query], y[nearest[query, at]])[found].sum() for at in (twin, last + 1)
    )
    many = found.sum() >= 10 and found.mean() >= 0.2 * len(seen.sample) / len(seen.rows)
    telling = inside <= 0.5 * outside and outside / seen.chance * seen.information >= 2
    return float(found.mean()) if many and telling else 0


def _neighbours(values: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """For the first rows, which are a random few: their nearest other rows in order, and the distances."""
    known = np.abs(values) != MISSING
    count = known.sum(axis=1, keepdims=True)
    centred = np.where(
        known, values - np.where(known, values, 0).sum(axis=1, keepdims=True) / count, 0
    )
    points = (centred / np.sqrt((centred**2).sum(axis=1, keepdims=True) / count)).T
    lengths = (points**2).sum(axis=1)
    squared = points[:_QUERIES] @ points.T
    squared *= -2
    squared += lengths
    np.fill_diagonal(squared, np.inf)
    nearest = np.argpartition(squared, most, axis=1)[:, :most]
    close = np.take_along_axis(squared, nearest, axis=1) + lengths[:_QUERIES, None]
    order = np.argsort(close, axis=1, kind="stable")
    return np.take_along_axis(nearest, order, axis=1), np.sqrt(
        np.take_along_axis(close, order, axis=1).clip(1e-9)
    )
