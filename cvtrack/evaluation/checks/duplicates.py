"""Copies of a row on both sides of a split."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pandas.util import hash_array
from scipy import sparse

from cvtrack.evaluation.checks.evidence import BLOCK_CELLS, Evidence
from cvtrack.evaluation.checks.matrix import encode
from cvtrack.evaluation.record import Finding


def duplicate_rows(seen: Evidence) -> Iterator[Finding]:
    rows, keys = _repeated(seen)
    if not len(rows):
        return
    folds = pd.Series(seen.fold[rows]).groupby(keys)
    split = (folds.transform("min") != folds.transform("max")).to_numpy()
    count = int(split.sum())
    # Counting distinct rows keeps out the one pattern, such as all zeros, that many rows have in
    # common.
    if (
        count >= 0.02 * len(seen.rows)
        and len(set(keys[split].tolist())) >= 5
        and not _by_coincidence(seen, rows, keys)
    ):
        yield Finding(
            "duplicate_rows",
            f"{count:,} of {len(seen.rows):,} rows have an exact copy, target included, on the "
            "other side of a split, so a model is tested on rows that it was trained on. Remove "
            "the copies, or pass `groups` that keeps them together. Oversample only inside the "
            "pipeline.",
        )


def _repeated(seen: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have a copy, and a hash of each. A row drops out once some columns tell it from the rest."""
    table, rows = seen.table, seen.rows
    keys = hash_array(seen.data.codes[rows])
    if sparse.issparse(table):
        keys += hash_array((table @ np.random.default_rng(0).random(table.shape[1]))[rows])
        repeated = pd.Index(keys).duplicated(keep=False)
        return rows[repeated], keys[repeated]
    done = 0
    while done < table.shape[1] and len(rows):
        width = max(1, min(4 + 4 * done, BLOCK_CELLS // len(rows)))
        # Adding 0 turns -0.0 into 0.0.
        for hashes in hash_array(
            encode(table.iloc[:, done : done + width], rows).values.ravel() + 0.0
        ).reshape(-1, len(rows)):
            keys = keys * np.uint64(1_000_003) + hashes
        repeated = pd.Index(keys).duplicated(keep=False)
        rows, keys, done = rows[repeated], keys[repeated], done + width
    return rows, keys


def _by_coincidence(seen: Evidence, rows: np.ndarray, keys: np.ndarray) -> bool:
    """Whether the columns have so few values that unrelated rows would match."""
    copies = rows[pd.Index(keys).duplicated()]
    values = np.sort(
        np.vstack([seen.columns.values, seen.y[seen.sample]])[:, ~np.isin(seen.sample, copies)],
        axis=1,
    )
    n_rows = values.shape[1]
    if n_rows < 20:
        return True
    position = np.arange(1, n_rows)
    equal_before = position - np.maximum.accumulate(
        position * (values[:, 1:] != values[:, :-1]), axis=1
    )
    matching = equal_before.sum(axis=1) / position.sum()
    # Related columns match together, far more often than the product says. The square root allows
    # for that.
    return bool(np.sqrt(matching.prod()) * len(seen.rows) > 0.5)
