"""Listing a store's evaluations, from what a search returns. No artifact is fetched."""

import os
from datetime import UTC, datetime
from math import isfinite, nan
from typing import TYPE_CHECKING

from cvtrack.common.errors import did_you_mean
from cvtrack.common.text import redact
from cvtrack.exceptions import InputError
from cvtrack.report.leaderboard import Leaderboard, ListedRun, Ranking
from cvtrack.tracking.client import connected, every_page
from cvtrack.tracking.holdout_log import holdout_accesses
from cvtrack.tracking.tags import COMPARABLE, DATA, DIRECTION, FINDINGS, FORMAT, LEVEL, METRIC, USER

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment, Run


def find_leaderboard(tracking_uri: str | None, experiment: str | None) -> Leaderboard:
    """List the experiment that is named, here or in MLflow's variables, or else the whole store."""
    with connected(tracking_uri) as client:
        experiments = _experiments(client, experiment)
        condition = f"tags.`{LEVEL}` = 'evaluation'"
        found = every_page(client.search_runs, list(experiments), condition) if experiments else ()
        # Some servers ignore the filter.
        runs = {run.info.run_id: run for run in found if run.data.tags.get(LEVEL) == "evaluation"}
    return Leaderboard.of(
        (_ranking(run), _listed(run, experiments[run.info.experiment_id])) for run in runs.values()
    )


def _experiments(client: "MlflowClient", name: str | None) -> dict[str, "Experiment"]:
    by_id = {
        experiment.experiment_id: experiment for experiment in every_page(client.search_experiments)
    }
    if not name and (experiment_id := os.environ.get("MLFLOW_EXPERIMENT_ID", "")) in by_id:
        return {experiment_id: by_id[experiment_id]}
    name = name or os.environ.get("MLFLOW_EXPERIMENT_NAME")
    if not name:
        return by_id
    by_name = {experiment.name: experiment for experiment in by_id.values()}
    if name not in by_name:
        raise InputError(
            f"There is no experiment {name!r} in {redact(client.tracking_uri)}. "
            f"{did_you_mean(name, by_name)}"
        )
    return {by_name[name].experiment_id: by_name[name]}


def _ranking(run: "Run") -> Ranking:
    tags = run.data.tags
    return Ranking(
        comparable=tags.get(COMPARABLE, run.info.run_id),  # in doubt, it is ranked against nothing
        metric=tags.get(METRIC, ""),
        direction=tags.get(DIRECTION, ""),
    )


def _listed(run: "Run", experiment: "Experiment") -> ListedRun:
    tags = run.data.tags
    is_finished = FORMAT in tags
    accesses = holdout_accesses(experiment, run)

    def figure(suffix: str) -> float | None:
        value = run.data.metrics.get(f"nested_{tags.get(METRIC)}{suffix}", nan)
        return value if is_finished and isfinite(value) else None

    return ListedRun(
        run_id=run.info.run_id,
        name=run.info.run_name or "",
        data=tags.get(DATA, ""),
        experiment=experiment.name,
        user=tags.get(USER, ""),
        started=datetime.fromtimestamp((run.info.start_time or 0) // 1000, UTC).isoformat(),
        status=run.info.status,
        finished=is_finished,
        score=figure(""),
        interval=(figure("_low"), figure("_high")),
        findings=tuple(code for code in tags.get(FINDINGS, "none").split(", ") if code != "none"),
        looks=None if accesses is None else len(accesses),
    )
