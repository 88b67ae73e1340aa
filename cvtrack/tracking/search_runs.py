"""Finding a store's evaluations, from what a search returns. No artifact is fetched."""

import os
from datetime import UTC, datetime
from math import isfinite
from typing import TYPE_CHECKING

from cvtrack.common.messages import redact
from cvtrack.exceptions import InputError, suggestion
from cvtrack.report.leaderboard import Entry, Group, Leaderboard
from cvtrack.tracking.client import connected, every_page
from cvtrack.tracking.holdout_log import looks_at
from cvtrack.tracking.tags import COMPARABLE, DATA, DIRECTION, FINDINGS, FORMAT, LEVEL, METRIC

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment, Run


def find_leaderboard(tracking_uri: str | None, experiment: str | None) -> Leaderboard:
    """Of the experiment that is named, here or in MLflow's environment variables, and else of the whole store."""
    with connected(tracking_uri) as client:
        found = _experiments(client, experiment)
        condition = f"tags.`{LEVEL}` = 'evaluation'"
        searched = every_page(client.search_runs, list(found), condition) if found else ()
        # Some servers ignore the filter.
        runs = {
            run.info.run_id: run for run in searched if run.data.tags.get(LEVEL) == "evaluation"
        }
    return Leaderboard.of(
        [(_group(run), _entry(run, found[run.info.experiment_id])) for run in runs.values()]
    )


def _experiments(client: "MlflowClient", name: str | None) -> dict[str, "Experiment"]:
    known = {it.experiment_id: it for it in every_page(client.search_experiments)}
    if not name and (by_id := os.environ.get("MLFLOW_EXPERIMENT_ID", "")) in known:
        return {by_id: known[by_id]}
    if not (name := name or os.environ.get("MLFLOW_EXPERIMENT_NAME")):
        return known
    named = {it.name: it for it in known.values()}
    if name not in named:
        raise InputError(
            f"There is no experiment {name!r} in {redact(client.tracking_uri)}. {suggestion(name, named)}"
        )
    return {named[name].experiment_id: named[name]}


def _group(run: "Run") -> Group:
    tags = run.data.tags
    return Group(
        comparable=tags.get(COMPARABLE, run.info.run_id),  # in doubt, it is ranked against nothing
        metric=tags.get(METRIC, ""),
        direction=tags.get(DIRECTION, ""),
    )


def _entry(run: "Run", experiment: "Experiment") -> Entry:
    tags = run.data.tags
    finished, looks = FORMAT in tags, looks_at(experiment, run)

    def value(end: str) -> float | None:
        found = run.data.metrics.get(f"nested_{tags.get(METRIC)}{end}")
        return found if finished and found is not None and isfinite(found) else None

    return Entry(
        run_id=run.info.run_id,
        name=run.info.run_name or "",
        data=tags.get(DATA, ""),
        experiment=experiment.name,
        user=tags.get("mlflow.user", ""),
        started=datetime.fromtimestamp((run.info.start_time or 0) // 1000, UTC).isoformat(),
        status=run.info.status,
        finished=finished,
        score=value(""),
        interval=(value("_low"), value("_high")),
        findings=tuple(code for code in tags.get(FINDINGS, "none").split(", ") if code != "none"),
        looks=None if looks is None else len(looks),
    )
