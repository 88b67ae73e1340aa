"""The count of looks at sealed rows.

Each look is a tag of the experiment under a key of its own. So colleagues cannot overwrite each other's, and
deleting an evaluation does not take its looks with it.
"""

import getpass
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from hashlib import sha256
from math import isfinite
from pathlib import PurePath
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment, Run

    from cvtrack.data.dataset import Dataset
    from cvtrack.evaluation import Evaluation

SEALED = "cvtrack.sealed"
"""The tag of an evaluation that has sealed rows. It holds their marks."""
_LOOK = "cvtrack.look."
_FORMAT = 1


@dataclass(frozen=True)
class Look:
    time: str
    user: str
    run_id: str
    metric: str
    score: float | None


def sealed_tags(evaluation: "Evaluation") -> dict[str, str]:
    """A second table is not read before the first look, so until then it is known by its name."""
    table = evaluation.origin and evaluation.origin.settings.get("holdout")
    if evaluation.plan.sealed.size:
        return {SEALED: " ".join(marks_of(evaluation.data))}
    if isinstance(table, str):
        return {SEALED: _mark(json.dumps([PurePath(table).name, evaluation.data.target.name]).encode())}
    return {}


def marks_of(data: "Dataset") -> list[str]:
    """What a table is known by, whichever features, task and fraction are tried on it.

    That is the ranks of its labels: in the order of the rows, and beside the groups or times, since those seal the
    same rows in any order.
    """
    labels = _ranks(data.y)
    paired = [np.sort(_ranks(role) * len(data) + labels) for role in (data.groups, data.time) if role is not None]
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
    marks.update(*(it["marks"] for it in noted if not marks.isdisjoint(it["marks"])))  # from a name to the rows
    found = [it for it in noted if not marks.isdisjoint(it["marks"])]
    looks = [Look(**{name: it[name] for name in Look.__annotations__}) for it in found]
    return sorted(looks, key=lambda look: look.time)


def record_look(
    client: "MlflowClient", run: "Run", marks: Iterable[str], metric: str, metrics: dict[str, float]
) -> list[Look]:
    """Note a look whose scores are `metrics`, and return all looks so far."""
    from mlflow.entities import Metric

    now, score, user = datetime.now(UTC), metrics[f"holdout_{metric}"], ""
    with suppress(OSError, KeyError):  # a container's user may have no name
        user = getpass.getuser()
    look = Look(
        now.isoformat(timespec="microseconds"), user, run.info.run_id, metric, score if isfinite(score) else None
    )
    noted = asdict(look) | {"marks": sorted({*marks, *run.data.tags[SEALED].split()}), "format": _FORMAT}
    # The look comes first, so that no score can be seen without it.
    client.set_experiment_tag(run.info.experiment_id, f"{_LOOK}{uuid4().hex}", json.dumps(noted))
    points = [Metric(name, it, int(now.timestamp() * 1000), 0) for name, it in metrics.items() if isfinite(it)]
    client.log_batch(run.info.run_id, metrics=points, synchronous=True)
    return looks_at(client.get_experiment(run.info.experiment_id), run) or []


def looks_sentence(looks: list[Look]) -> str:
    if not looks:
        return "The sealed rows have not been looked at."
    if len(looks) == 1:
        return "The sealed rows have been looked at once."
    models = len({look.run_id for look in looks})
    worn = " Choosing between models by these scores makes the winner's too good." * (models > 1)
    return f"The sealed rows have been looked at {len(looks):,} times, for {models:,} model{'s' * (models > 1)}.{worn}"
