"""The log of who has scored which model on a holdout.

Each access is a tag of the experiment, under a key of its own. So colleagues cannot overwrite each
other's, and deleting an evaluation does not delete its accesses. A holdout is known by "marks":
hashes that stay the same whichever features, task and fraction are tried on its table.
"""

import json
from collections.abc import Iterable
from dataclasses import asdict, fields
from datetime import UTC, datetime
from math import isfinite
from pathlib import PurePath
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import numpy as np
import pandas as pd

from cvtrack.common.hashing import short_hash
from cvtrack.data.dataset import Dataset
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.exceptions import InputError
from cvtrack.metrics.intervals import Estimate
from cvtrack.report.holdout import HoldoutAccess
from cvtrack.tracking.context import user_name
from cvtrack.tracking.ownership import is_active
from cvtrack.tracking.tags import HOLDOUT

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment, Run

_ACCESS_PREFIX = "cvtrack.look."
_ACCESS_FORMAT = 1


def holdout_tags(evaluation: Evaluation) -> dict[str, str]:
    """Return the tag for an evaluation's holdout, if it has one."""
    if evaluation.plan.holdout.size:
        return {HOLDOUT: " ".join(marks_of(evaluation.data))}
    table = evaluation.source and evaluation.source.settings.get("holdout")
    if isinstance(table, str):  # a second table is not read yet, so it is known only by its name
        return {
            HOLDOUT: short_hash(
                json.dumps([PurePath(table).name, evaluation.data.task.target_name])
            )
        }
    return {}


def marks_of(data: Dataset) -> list[str]:
    """Return the marks of a table, from the ranks of its labels.

    One is for the order of the rows. Others pair the labels with the groups or times, since those
    set the same rows aside in any order.
    """
    labels = _ranks(data.one_target)
    roles = [role for role in (data.groups, data.time) if role is not None]
    paired = [np.sort(_ranks(role) * len(data) + labels) for role in roles]
    return [short_hash(ranks.astype("<i8").tobytes()) for ranks in (labels, *paired)]


def holdout_accesses(experiment: "Experiment", run: "Run") -> list[HoldoutAccess] | None:
    """Return every access to an evaluation's holdout, oldest first, or None if it has none."""
    if HOLDOUT not in run.data.tags:
        return None
    entries = [
        json.loads(text) for key, text in experiment.tags.items() if key.startswith(_ACCESS_PREFIX)
    ]

    def having(marks: set[str]) -> list[dict[str, Any]]:
        return [entry for entry in entries if not marks.isdisjoint(entry["marks"])]

    marks = set(run.data.tags[HOLDOUT].split())
    marks.update(*(entry["marks"] for entry in having(marks)))  # from a table's name to its rows
    names = [field.name for field in fields(HoldoutAccess)]
    accesses = [HoldoutAccess(**{name: entry[name] for name in names}) for entry in having(marks)]
    return sorted(accesses, key=lambda access: access.time)


def check_has_holdout(run: "Run") -> None:
    """Raise `InputError` unless an access to this evaluation's holdout can be logged."""
    if HOLDOUT not in run.data.tags:
        raise InputError(
            f"The evaluation {run.info.run_id} sealed no rows. Run it again with `holdout`, such "
            "as --holdout 0.2."
        )
    if not is_active(run):
        raise InputError(f"The evaluation {run.info.run_id} is deleted. Run it again.")


def log_access(
    client: "MlflowClient", run: "Run", marks: Iterable[str], estimates: dict[str, Estimate]
) -> list[HoldoutAccess]:
    """Log an access with each metric's estimate, and return all accesses so far."""
    from mlflow.entities import Metric

    now = datetime.now(UTC)
    metric, first = next(iter(estimates.items()))
    score = first.value if isfinite(first.value) else None
    access = HoldoutAccess(
        now.isoformat(timespec="microseconds"), user_name(), run.info.run_id, metric, score
    )
    all_marks = sorted({*marks, *run.data.tags[HOLDOUT].split()})
    entry = asdict(access) | {"marks": all_marks, "format": _ACCESS_FORMAT}
    # The access comes first, so that no score can be seen without it.
    client.set_experiment_tag(
        run.info.experiment_id, _ACCESS_PREFIX + uuid4().hex, json.dumps(entry)
    )
    points = [
        Metric(f"holdout_{name}{suffix}", value, int(now.timestamp() * 1000), 0)
        for name, estimate in estimates.items()
        for suffix, value in {
            "": estimate.value,
            "_low": estimate.low,
            "_high": estimate.high,
        }.items()
        if isfinite(value)
    ]
    client.log_batch(run.info.run_id, metrics=points, synchronous=True)
    return holdout_accesses(client.get_experiment(run.info.experiment_id), run) or []


def _ranks(values: Any) -> np.ndarray:
    return pd.factorize(values, sort=True)[0].astype(np.int64)
