"""A second table as the holdout. It is read like the training table, and must not overlap it."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.stats import binom

from cvtrack.common.messages import logger
from cvtrack.data.columns import Column, describe_column
from cvtrack.data.dataset import Dataset, make_dataset
from cvtrack.data.splits.leaks import find_leaks
from cvtrack.data.tables.load import Table
from cvtrack.data.tables.options import ColumnType
from cvtrack.data.tasks.task import Task
from cvtrack.exceptions import InputError

_MIN_CHANCE = 0.001
"""Rows that both tables have count as an overlap, if luck is less likely than this to give them."""


def holdout_data(
    training: Table, read: Callable[[dict[str, ColumnType]], Table], task: Task
) -> Dataset:
    """Return the second table's rows, with the training table's columns and classes.

    `read` reads the second table, given a type for some of its columns.
    """
    try:
        second = read(_column_types(training))
    except InputError as error:
        raise InputError(
            f"The second table cannot be read with the training table's columns: {error}"
        ) from error
    for note in second.notes:
        logger.info(note)

    X = pd.DataFrame(
        {column.name: _matching(column, training, second) for column in training.columns}
    )
    if (unknown := task.unknown_targets(second.y)).any():
        raise InputError(
            f"The second table has the label {second.y[unknown].to_numpy().tolist()[0]!r}, which "
            "the training table has not. Spell it as it is there, or remove those rows."
        )
    data = make_dataset(X, second.y, task, columns=training.columns, **second.roles)
    _check_no_overlap(training, second, data)
    return data


def _column_types(training: Table) -> dict[str, ColumnType]:
    """Return the types to read with. In a few rows, a column of codes could pass for numbers."""
    types: dict[str, ColumnType] = {}
    for column in training.columns:
        if column.kind == "number" or column.kind == "date":
            types[str(column.name)] = column.kind
        elif column.value_type in ("boolean", "string"):
            types[str(column.name)] = "category"
    for name, values in pd.DataFrame(training.y).items():
        if describe_column(values).value_type == "string":
            types[str(name)] = "category"
    return types


def _matching(column: Column, training: Table, second: Table) -> pd.Series:
    """Return a column of the second table, in the type that it has in the training table."""
    known, values = training.X[column.name], second.X.get(str(column.name))
    if values is None:  # it is empty, so it was not taken for a feature
        return known.iloc[:0].reindex(range(len(second.y)))
    if column.kind != "boolean":
        return values
    booleans = (
        values.astype("str").str.lower().map({"true": True, "false": False}).astype("boolean")
    )
    if booleans.count() < values.count():
        raise InputError(
            f"Column {column.name!r} of the second table is not all true or false. Correct it."
        )
    return booleans if booleans.hasnans else booleans.astype(known.dtype)


def _check_no_overlap(training: Table, second: Table, data: Dataset) -> None:
    if not data.has_dependent_rows:
        _check_no_shared_rows(training, data)
        return

    groups = times = None
    if training.groups is not None and second.groups is not None:
        groups = pd.factorize(
            pd.concat([training.groups.astype("str"), second.groups.astype("str")])
        )[0]
    if data.time is not None:
        trained = make_dataset(
            training.X, training.y, data.task, columns=training.columns, time=training.time
        ).time
        if trained is None or (trained.dtype.kind == "M") != (data.time.dtype.kind == "M"):
            raise InputError(
                "`time` holds dates in one table and numbers in the other. Write it alike in both."
            )
        times = np.concatenate([trained, data.time])

    n_training = len(training.y)
    leaks = find_leaks((np.arange(n_training), n_training + np.arange(len(data))), groups, times)
    if leaks.shared_groups:
        raise InputError(
            f"{leaks.shared_groups:,} groups of the second table are in the training table too, "
            "so the score would be too good. Keep each group in one of them."
        )
    if leaks.early_test_rows:
        raise InputError(
            f"{leaks.early_test_rows:,} rows of the second table are not later than the training "
            "table's last, so the model has seen their future. Cut the two tables at one time."
        )


def _check_no_shared_rows(training: Table, data: Dataset) -> None:
    """Refuse more rows in common than luck explains.

    With few possible rows, some are alike by chance. The training table shows how often.
    """
    features = pd.util.hash_pandas_object(pd.concat([training.X, data.X]), index=False)
    targets = np.concatenate([data.task.encode(training.y), data.codes])
    labels = np.unique(targets, axis=0, return_inverse=True)[1].astype(np.uint64)
    rows = pd.Series(features.to_numpy() + labels)
    trained, held_out = rows[: len(training.y)], rows[len(training.y) :]
    n_shared = int(held_out.isin(trained).sum())
    if binom.sf(n_shared - 1, len(held_out), trained.duplicated(keep=False).mean()) < _MIN_CHANCE:
        raise InputError(
            f"{n_shared:,} of the second table's {len(held_out):,} rows are in the training table "
            "too, so the score would be too good. Remove them from one of the two."
        )
