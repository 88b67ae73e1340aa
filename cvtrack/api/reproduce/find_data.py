"""A stored run's data, from the user's own copy, checked against the run's fingerprint."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from cvtrack.api.reproduce.restore_objects import restore_objects, uploaded_roles
from cvtrack.api.reproduce.stored_run import StoredRun
from cvtrack.common.messages import logger
from cvtrack.common.types import Features, FilePath, RowValues
from cvtrack.common.validation import validate
from cvtrack.config.options import ExperimentFile
from cvtrack.data.columns import describe_features
from cvtrack.data.containers import length_of, own_form
from cvtrack.data.dataset import Dataset, make_dataset
from cvtrack.data.fingerprint import data_changes, fingerprint
from cvtrack.data.tables.load import Table
from cvtrack.data.tables.options import ReadOptions
from cvtrack.evaluation.from_file import read_data
from cvtrack.exceptions import ChangedDataError, InputError


def stored_data(
    stored: StoredRun,
    X: Features | None = None,
    y: RowValues | None = None,
    *,
    groups: RowValues | None = None,
    time: RowValues | None = None,
    sample_weight: RowValues | None = None,
    metadata: Mapping[str, Any] | None = None,
    data: FilePath | None = None,
) -> Dataset:
    """Return a run's data: from `X` and `y`, or the table at `data`, or where the run read it."""
    if (X is None) != (y is None) or (X is not None and data is not None):
        raise InputError("Give either `X` and `y`, or the path of a table as `data`.")

    arguments: dict[str, Any]
    named_columns: Mapping[str, pd.Series] = {}
    if X is not None:
        roles = {
            "groups": groups,
            "time": time,
            "sample_weight": sample_weight,
            "metadata": metadata,
        }
        has_all_rows = length_of(own_form(y)) == stored.facts["data"]["rows"]
        arguments = {"X": X, "y": y, **(uploaded_roles(stored) if has_all_rows else {})}
        arguments |= {role: values for role, values in roles.items() if values is not None}
        if isinstance(X, pd.DataFrame):
            read = validate(ReadOptions, stored.settings.get("read", {}), "read")
            arguments["columns"] = describe_features(X, read.types)
    elif stored.is_from_python:
        arguments = restore_objects(stored, Path(find_data(stored, data)))
    else:
        table = stored_table(stored, find_data(stored, data))
        arguments = {"X": table.X, "y": table.y, "columns": table.columns, **table.roles}
        named_columns = table.named_columns

    task = stored.result.record.info.task
    dataset = make_dataset(**arguments, task=task)
    if changes := data_changes(stored.facts["data"], fingerprint(dataset)):
        raise ChangedDataError(stored.run_id, changes)
    return replace(dataset, named_columns=named_columns)


def stored_table(stored: StoredRun, data: Any) -> Table:
    """Read a path or a loader, with the roles and options of a run that came from a file."""
    source = stored.source
    file = validate(ExperimentFile, source.settings)
    return read_data(source, file, data if isinstance(data, dict) else _absolute(data))


def find_data(stored: StoredRun, data: FilePath | None) -> Any:
    """Return the path of a run's table, or else the settings of its loader."""
    source = stored.facts["source"]
    if data is not None:
        return _absolute(data)
    if source["kind"] == "function":
        return stored.settings.get("data")
    if stored.is_from_python:
        raise InputError(
            f"The run {stored.run_id} was given its data in Python. Pass the same `X` and `y`, or "
            "a table that holds them with --data."
        )
    for place in (
        stored.folder / source["typed"],
        stored.folder / source["name"],
        Path(source["location"]),
    ):
        if place.is_file():
            logger.info(f"Reading {place}")
            return str(place)
    raise InputError(
        f"The run's data, {source['location']}, is not here. Give the path of your copy with "
        "--data."
    )


def _absolute(path: FilePath) -> str:
    return str(Path(path).expanduser().absolute())
