"""A stored run's data, from the user's own copy, checked against the run's fingerprint."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from cvtrack.api.reproduce.changed import ChangedDataError
from cvtrack.api.reproduce.restore_objects import restored, uploaded_roles
from cvtrack.api.reproduce.stored_run import Stored
from cvtrack.common.messages import say
from cvtrack.common.validation import validated
from cvtrack.config.file import ExperimentFile
from cvtrack.data.dataset import Dataset, make_dataset
from cvtrack.data.fingerprint import data_changes, fingerprint
from cvtrack.data.tables.load import Table
from cvtrack.evaluation.from_file import read_data
from cvtrack.exceptions import InputError


def stored_data(
    stored: Stored,
    X: Any = None,
    y: Any = None,
    *,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    data: str | PathLike[str] | None = None,
) -> Dataset:
    """From `X` and `y`, or else from the table at `data`, or else from where the run read it."""
    if (X is None) != (y is None) or (X is not None and data is not None):
        raise InputError("Give either `X` and `y`, or the path of a table as `data`.")
    if X is not None:
        roles = {"groups": groups, "time": time, "sample_weight": sample_weight}
        given = {role: values for role, values in roles.items() if values is not None}
        fits = len(y) == stored.facts["data"]["rows"] if hasattr(y, "__len__") else False
        columns = (uploaded_roles(stored) if fits else {}) | given | {"X": X, "y": y}
    elif stored.from_python:
        columns = restored(stored, Path(find_data(stored, data)))
    else:
        table = stored_table(stored, find_data(stored, data))
        columns = {
            role: getattr(table, role) for role in ("X", "y", "groups", "time", "sample_weight")
        }

    target = stored.result.record.about.target
    found = make_dataset(**columns, task=target.task)
    if changed := data_changes(stored.facts["data"], fingerprint(found)):
        raise ChangedDataError(stored.result.run_id, changed)
    return replace(found, target=target)


def stored_table(stored: Stored, data: Any) -> Table:
    """Any table, read with the roles and options of a run that came from a file."""
    source = stored.source
    file = validated(ExperimentFile, source.settings)
    return read_data(
        source, file, data if isinstance(data, dict) else str(Path(data).expanduser().absolute())
    )


def find_data(stored: Stored, data: str | PathLike[str] | None) -> Any:
    """A path, or the run's own loader."""
    source = stored.facts["source"]
    if data is not None:
        return str(Path(data).expanduser().absolute())
    if source["kind"] == "function":
        return stored.settings.get("data")
    if stored.from_python:
        raise InputError(
            f"The run {stored.result.run_id} was given its data in Python. Pass the same `X` and `y`, or a table that "
            "holds them with --data."
        )
    places = [
        stored.folder / source["typed"],
        stored.folder / source["name"],
        Path(source["location"]),
    ]
    if found := next((place for place in places if place.is_file()), None):
        say(f"Reading {found}")
        return str(found)
    raise InputError(
        f"The run's data, {source['location']}, is not here. Give the path of your copy with --data."
    )
