"""A second table as the sealed rows: given the training table's types, and refused if the two overlap."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import binom

from cvtrack.common.messages import say
from cvtrack.data.dataset import Dataset, make_dataset
from cvtrack.data.tables.column_types import kind_of
from cvtrack.data.tables.load import Table
from cvtrack.data.tables.options import ColumnType
from cvtrack.data.tasks.task import Target
from cvtrack.exceptions import InputError

_CHANCE = 0.001


def sealed_data(
    training: Table, read: Callable[[dict[str, ColumnType]], Table], target: Target
) -> Dataset:
    """The second table's rows, with the training table's columns and classes. `read` reads it with given types."""
    try:
        second = read(_types_of(training))
    except InputError as error:
        raise InputError(
            f"The second table cannot be read with the training table's columns: {error}"
        ) from error
    for note in second.notes:
        say(note)
    X = pd.DataFrame(
        {
            name: _like(column, second.X.get(str(name)), len(second.y))
            for name, column in training.X.items()
        }
    )
    if target.classes and (unknown := target.encode(second.y) < 0).any():
        raise InputError(
            f"The second table has the label {second.y[unknown].tolist()[0]!r}, which the training table has not. "
            "Spell it as it is there, or remove those rows."
        )
    data = _dataset(second, X)
    _check_apart(training, second, data)
    return replace(data, target=target)


def _types_of(training: Table) -> dict[str, ColumnType]:
    """How to read the second table. Left to its own few rows, a column of codes could pass for numbers."""
    types: dict[str, ColumnType] = {}
    for name, column in training.X.items():
        if (kind := kind_of(column)) == "number" or kind == "date":
            types[str(name)] = kind
        elif kind == "boolean" or isinstance(column.dtype, pd.StringDtype):
            types[str(name)] = "category"
    if isinstance(training.y.dtype, pd.StringDtype):
        types[str(training.y.name)] = "category"
    return types


def _like(known: pd.Series, column: pd.Series | None, n_rows: int) -> pd.Series:
    if column is None:  # it is empty, so it was not taken for a feature
        return known.iloc[:0].reindex(range(n_rows))
    if kind_of(known) != "boolean":
        return column
    truths = column.astype("str").str.lower().map({"true": True, "false": False}).astype("boolean")
    if truths.count() < column.count():
        raise InputError(
            f"Column {known.name!r} of the second table is not all true or false. Correct it."
        )
    return truths if truths.hasnans else truths.astype(known.dtype)


def _dataset(table: Table, X: pd.DataFrame) -> Dataset:
    return make_dataset(
        X,
        table.y,
        table.task,
        groups=table.groups,
        time=table.time,
        sample_weight=table.sample_weight,
    )


def _check_apart(training: Table, second: Table, data: Dataset) -> None:
    if training.groups is not None and second.groups is not None:
        ours, theirs = training.groups.astype("str"), second.groups.astype("str")
        if shared := theirs[theirs.isin(ours)].nunique():
            raise InputError(
                f"{shared:,} groups of the second table are in the training table too, so the score would be too "
                "good. Keep each group in one of them."
            )
    if data.time is not None:
        trained = _dataset(training, training.X).time
        if trained is None or (trained.dtype.kind == "M") != (data.time.dtype.kind == "M"):
            raise InputError(
                "`time` holds dates in one table and numbers in the other. Write it alike in both."
            )
        if early := (data.time <= trained.max()).sum():
            raise InputError(
                f"{early:,} rows of the second table are not later than the training table's last, so the model has "
                "seen their future. Cut the two tables at one time."
            )
    if training.groups is None and data.time is None:  # otherwise a shared row has shown by now
        _check_rows(
            pd.concat([training.X, data.X]), pd.concat([training.y, data.y]), len(training.y)
        )


def _check_rows(X: pd.DataFrame, y: pd.Series, n_training: int) -> None:
    """With few possible rows, some are alike by chance. How often shows in the training table itself."""
    rows = pd.Series(
        pd.util.hash_pandas_object(X, index=False).to_numpy() + pd.factorize(y)[0].astype(np.uint64)
    )
    trained, sealed = rows[:n_training], rows[n_training:]
    shared = int(sealed.isin(trained).sum())
    if binom.sf(shared - 1, len(sealed), trained.duplicated(keep=False).mean()) < _CHANCE:
        raise InputError(
            f"{shared:,} of the second table's {len(sealed):,} rows are in the training table too, so the score "
            "would be too good. Remove them from one of the two."
        )
