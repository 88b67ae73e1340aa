"""The count of looks at sealed rows.

Each look is a tag of the experiment under a key of its own. So colleagues cannot overwrite each other's, and
deleting an evaluation does not take its looks with it.
"""

import json
from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from hashlib import sha256
from math import isfinite
from pathlib import PurePath
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import numpy as np
import pandas as pd

from cvtrack.exceptions import InputError
from cvtrack.report.looks import Look
from cvtrack.tracking.user import user_name

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment, Run

    from cvtrack.data.dataset import Dataset
    from cvtrack.evaluation.prepare import Evaluation

SEALED = "cvtrack.sealed"
"""The tag of an evaluation that has sealed rows. It holds their marks."""
_LOOK = "cvtrack.look."
_FORMAT = 1


def sealed_tags(evaluation: "Evaluation") -> dict[str, str]:
    """A second table is not read before the first look, so until then it is known by its name."""
    table = evaluation.origin and evaluation.origin.settings.get("holdout")
    if evaluation.plan.sealed.size:
        return {SEALED: " ".join(marks_of(evaluation.data))}
    if isinstance(table, str):
        return {
            SEALED: _mark(json.dumps([PurePath(table).name, evaluation.data.target.name]).encode())
        }
    return {}


def marks_of(data: "Dataset") -> list[str]:
    """What a table is known by, whichever features, task and fraction are tried on it.

    That is the ranks of its labels: in the order of the rows, and beside the groups or times, since those seal the
    same rows in any order.
    """
    labels = _ranks(data.y)
    paired = [
        np.sort(_ranks(role) * len(data) + labels)
        for role in (data.groups, data.time)
        if role is not None
    ]
    return [_mark(ranks.astype("<i8").tobytes()) for ranks in (labels, *paired)]


def _ranks(values: Any) -> np.ndarray:
    return pd.factorize(values, sort=True)[0].astype(np.int64)


def _mark(content: bytes) -> str:
    return sha256(content).hexdigest()[:16]


def looks_at(experiment: "Experiment", run: "Run") -> list[Look] | None:
    """Every look in the experiment at that evaluation's sealed rows, oldest first. None if it has sealed none."""
    if SEALED not in run.data.tags:
        return None
    noted = [json.loads(text) for key, text in experiment.tags.items() if key.startswith(_LOOK)]
    marks = set(run.data.tags[SEALED].split())
    marks.update(
        *(it["marks"] for it in noted if not marks.isdisjoint(it["marks"]))
    )  # from a name to the rows
    found = [it for it in noted if not marks.isdisjoint(it["marks"])]
    looks = [Look(**{name: it[name] for name in Look.__annotations__}) for it in found]
    return sorted(looks, key=lambda look: look.time)


def sealing_run(client: "MlflowClient", run_id: str) -> "Run":
    """The evaluation's run, if a look at its sealed rows can be recorded."""
    run = client.get_run(run_id)
    if SEALED not in run.data.tags:
        raise InputError(
            f"The evaluation {run_id} sealed no rows. Run it again with `holdout`, such as --holdout 0.2."
        )
    if run.info.lifecycle_stage != "active":
        raise InputError(f"The evaluation {run_id} is deleted. Run it again.")
    return run


def record_look(
    client: "MlflowClient",
    run: "Run",
    marks: Iterable[str],
    scores: dict[str, tuple[float, float, float]],
) -> list[Look]:
    """Note a look, given each metric's score and the ends of its interval. Return all looks so far."""
    from mlflow.entities import Metric

    now, (metric, (score, _, _)) = datetime.now(UTC), next(iter(scores.items()))
    time = now.isoformat(timespec="microseconds")
    look = Look(time, user_name(), run.info.run_id, metric, score if isfinite(score) else None)
    noted = asdict(look) | {
        "marks": sorted({*marks, *run.data.tags[SEALED].split()}),
        "format": _FORMAT,
    }
    # The look comes first, so that no score can be seen without it.
    client.set_experiment_tag(run.info.experiment_id, f"{_LOOK}{uuid4().hex}", json.dumps(noted))
    points = [
        Metric(f"holdout_{name}{end}", value, int(now.timestamp() * 1000), 0)
        for name, values in scores.items()
        for end, value in zip(("", "_low", "_high"), values, strict=True)
        if isfinite(value)
    ]
    client.log_batch(run.info.run_id, metrics=points, synchronous=True)
    return looks_at(client.get_experiment(run.info.experiment_id), run) or []
