"""Copies of a row on both sides of a split."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pandas.util import hash_array
from scipy import sparse

from cvtrack.evaluation.checks.evidence import (
    BLOCK_CELLS,
    Evidence,
    equal_predecessors,
    is_in_several_folds,
)
from cvtrack.evaluation.checks.matrix import to_numeric_columns
from cvtrack.evaluation.record import Finding


def duplicate_rows(evidence: Evidence) -> Iterator[Finding]:
    rows, hashes = _repeated_rows(evidence)
    if not len(rows):
        return
    is_split = is_in_several_folds(evidence.fold[rows], hashes)
    count = int(is_split.sum())
    # Counting distinct rows keeps out one pattern, such as all zeros, that many rows share.
    is_widespread = count >= 0.02 * len(evidence.rows) and len(np.unique(hashes[is_split])) >= 5
    if is_widespread and not _could_be_chance(evidence, rows, hashes):
        yield Finding(
            "duplicate_rows",
            f"{count:,} of {len(evidence.rows):,} rows have an exact copy, target included, on the "
            "other side of a split, so a model is tested on rows that it was trained on. Remove "
            "the copies, or pass `groups` that keeps them together. Oversample only inside the "
            "pipeline.",
        )


def _repeated_rows(evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that have a copy, and a hash of each."""
    table, rows = evidence.table, evidence.rows
    hashes = hash_array(evidence.data.codes[rows])
    if sparse.issparse(table):
        projection = table @ np.random.default_rng(0).random(table.shape[1])
        return _only_repeated(rows, hashes + hash_array(projection[rows]))
    # Columns are added a few at a time, and a row drops out once they tell it from all others.
    n_done = 0
    while n_done < table.shape[1] and len(rows):
        width = max(1, min(4 + 4 * n_done, BLOCK_CELLS // len(rows)))
        cells = to_numeric_columns(table.iloc[:, n_done : n_done + width], rows).values
        cells += 0.0  # which turns -0.0 into 0.0
        for column_hashes in hash_array(cells.ravel()).reshape(-1, len(rows)):
            hashes = hashes * np.uint64(1_000_003) + column_hashes
        rows, hashes = _only_repeated(rows, hashes)
        n_done += width
    return rows, hashes


def _only_repeated(rows: np.ndarray, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_repeated = pd.Index(hashes).duplicated(keep=False)
    return rows[is_repeated], hashes[is_repeated]


def _could_be_chance(evidence: Evidence, rows: np.ndarray, hashes: np.ndarray) -> bool:
    """Return whether the columns have so few values that unrelated rows would match."""
    copies = rows[pd.Index(hashes).duplicated()]
    values = np.vstack([evidence.columns.values, evidence.y[evidence.sample]])
    values = np.sort(values[:, ~np.isin(evidence.sample, copies)], axis=1)
    n_rows = values.shape[1]
    if n_rows < 20:
        return True
    equal_pairs = equal_predecessors(values[:, 1:] != values[:, :-1]).sum(axis=1)
    chance_by_column = equal_pairs / (n_rows * (n_rows - 1) / 2)
    # Related columns match together far more often than the product says. The root allows for that.
    return bool(np.sqrt(chance_by_column.prod()) * len(evidence.rows) > 0.5)
