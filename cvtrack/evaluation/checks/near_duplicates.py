"""Rows that are near copies of each other, as repeated measurements of one entity are."""

import numpy as np

from cvtrack.evaluation.checks.evidence import Evidence
from cvtrack.evaluation.checks.matrix import MISSING

_N_QUERIES = 200
_MAX_NEIGHBOURS = 60
_MAX_COLUMNS = 200
_MIN_JUMP = np.log(1.5)


def share_with_near_duplicates(evidence: Evidence) -> float:
    """Return the share of rows with a near copy in another fold.

    It is 0 unless such rows are many, and their copies have much the same target.
    """
    scan, values, sample = evidence.scan, evidence.columns.values, evidence.sample
    is_measured = (
        (evidence.columns.kinds == "number")
        & (scan.n_distinct >= 20)
        & (scan.commonest_share <= 0.5)
    )
    # A cluster that is a good part of a class is no entity.
    n_neighbours = min(
        _MAX_NEIGHBOURS, len(sample) // (4 * max(1, len(evidence.data.task.classes)))
    )
    if is_measured.sum() < 3 or n_neighbours < 8:
        return 0
    neighbours, distances = _nearest(
        values[np.flatnonzero(is_measured)[:_MAX_COLUMNS]], n_neighbours
    )
    queries = np.arange(len(neighbours))
    has_cluster, last_in_cluster = _clusters(distances)

    fold, y = evidence.fold[sample], evidence.y[sample]
    is_in_cluster = np.arange(n_neighbours) <= last_in_cluster[:, None]
    is_across = is_in_cluster & (fold[neighbours] != fold[queries, None])
    partner = neighbours[queries, is_across.argmax(axis=1)]
    outsider = neighbours[queries, last_in_cluster + 1]
    is_exact_copy = (values[:, queries] == values[:, partner]).all(axis=0)  # another check's matter
    found = has_cluster & is_across.any(axis=1) & ~is_exact_copy

    gap_inside = evidence.scale.gap(y[queries], y[partner])[found].sum()
    gap_outside = evidence.scale.gap(y[queries], y[outsider])[found].sum()
    are_many = found.sum() >= 10 and found.mean() >= 0.2 * len(sample) / len(evidence.rows)
    is_enough = gap_outside / evidence.chance_gap * evidence.pair_worth >= 2
    return float(found.mean()) if are_many and is_enough and gap_inside <= 0.5 * gap_outside else 0


def _clusters(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each row's rising distances make one sudden jump, and where."""
    jumps = np.diff(np.log(distances), axis=1)
    # Among smoothly scattered points, in any dimension, the j-th jump is about 1/j of the first.
    scaled = jumps * np.arange(1, jumps.shape[1] + 1)
    rows = np.arange(len(jumps))
    largest = np.where(jumps >= _MIN_JUMP, scaled, 0).argmax(axis=1)
    stands_out = scaled[rows, largest] >= 12 * np.median(scaled, axis=1)
    return stands_out & (jumps[rows, largest] >= _MIN_JUMP), largest


def _nearest(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the nearest other rows in order, and their distances, for the sample's first rows."""
    points = _standardized(values).T
    norms = (points**2).sum(axis=1)
    # These are squared distances, less the query's own norm. They are computed in place.
    closeness = points[:_N_QUERIES] @ points.T
    closeness *= -2
    closeness += norms
    np.fill_diagonal(closeness, np.inf)
    nearest = np.argpartition(closeness, count, axis=1)[:, :count]
    squared = np.take_along_axis(closeness, nearest, axis=1) + norms[:_N_QUERIES, None]
    order = np.argsort(squared, axis=1, kind="stable")
    distances = np.sqrt(np.take_along_axis(squared, order, axis=1).clip(1e-9))
    return np.take_along_axis(nearest, order, axis=1), distances


def _standardized(values: np.ndarray) -> np.ndarray:
    """Give each column a mean of 0 and a variance of 1. A missing value becomes 0."""
    is_known = np.abs(values) != MISSING
    n_known = is_known.sum(axis=1, keepdims=True)
    means = np.where(is_known, values, 0).sum(axis=1, keepdims=True) / n_known
    centred = np.where(is_known, values - means, 0)
    return centred / np.sqrt((centred**2).sum(axis=1, keepdims=True) / n_known)
