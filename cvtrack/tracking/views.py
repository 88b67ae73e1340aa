"""Saved views and links for the MLflow UI. Their format is the UI's own."""

import json
import time
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from cvtrack.common.text import shorten
from cvtrack.evaluation.record import Record
from cvtrack.report.terminal import REPORT_FILE
from cvtrack.tracking.errors import is_refusal
from cvtrack.tracking.node import Level, tuned_key
from cvtrack.tracking.tags import DATA, EVALUATION, FINDINGS, KEY, LEVEL, RUN_NAME, SCORE

if TYPE_CHECKING:
    from mlflow import MlflowClient

VIEW_PREFIX = "mlflow.sharedViewState."
EVALUATIONS_VIEW = "cvtrack"
FOLDS_VIEW = "cvtrack-folds"
TRIALS_VIEW = "cvtrack-trials"

_BY_NAME = f"tags.`{RUN_NAME}`"
"""An order for runs. Sorted by time, the UI would fold them away under their parents."""
_MAX_PARAMS = 10
_MAX_VIEW_LENGTH = 5_000
_FIRST_COLUMNS = {
    f"tags.`{SCORE}`": 290,
    f"tags.`{FINDINGS}`": 150,
    f"tags.`{DATA}`": 150,
    "params.`models`": 150,
}


def save_views(
    client: "MlflowClient", experiment_id: str, run_id: str, record: Record, has_trial_runs: bool
) -> Iterator[str]:
    """Save an evaluation's views, and yield the key of each view that the experiment now has."""
    stored = client.get_experiment(experiment_id).tags
    yield from (key.removeprefix(VIEW_PREFIX) for key in stored)
    views = {
        EVALUATIONS_VIEW: _evaluations_view(record, stored.get(VIEW_PREFIX + EVALUATIONS_VIEW)),
        FOLDS_VIEW: _folds_view(record, run_id),
        _trials_key(run_id): _trials_view(record, run_id) if has_trial_runs else None,
    }
    for key, view in views.items():
        if view and len(view) <= _MAX_VIEW_LENGTH:
            client.set_experiment_tag(experiment_id, VIEW_PREFIX + key, view)
            yield key


def delete_trials_view(client: "MlflowClient", experiment_id: str, run_id: str) -> None:
    try:
        client.delete_experiment_tag(experiment_id, VIEW_PREFIX + _trials_key(run_id))
    except Exception as error:
        if not is_refusal(error):  # most evaluations have none
            raise


def view_link(experiment_id: str, key: str) -> str:
    return _link(experiment_id, viewStateShareKey=key)


def evaluation_links(experiment_id: str, run_id: str, saved_views: set[str]) -> dict[str, str]:
    """Return the links for an evaluation's description, by their titles."""
    links = {
        "Report": _link(experiment_id, f"/{run_id}/artifacts/{REPORT_FILE}"),
        "Charts of the folds": _link(
            experiment_id,
            compareRunsMode="CHART",
            searchFilter=_children_filter(run_id, "fold"),
            orderByKey=_BY_NAME,
            orderByAsc="true",
        ),
    }
    if (key := _trials_key(run_id)) in saved_views:
        links["Parallel coordinates"] = _link(
            experiment_id, compareRunsMode="CHART", viewStateShareKey=key
        )
    if EVALUATIONS_VIEW in saved_views:
        links["All evaluations"] = view_link(experiment_id, EVALUATIONS_VIEW)
    return links


def _link(experiment_id: str, page: str = "", **query: str) -> str:
    """Return a link from the root of the UI, whose address depends on who is looking."""
    query = {"workflowType": "machine_learning"} | query
    return f"#/experiments/{experiment_id}/runs{page}?{urlencode(query, quote_via=quote)}"


def _trials_key(run_id: str) -> str:
    return f"{TRIALS_VIEW}-{run_id}"


def _evaluations_view(record: Record, stored: str | None) -> str | None:
    """Return None if the stored view has these metrics already, or someone has edited it."""
    columns = _FIRST_COLUMNS
    if stored:
        try:
            columns = dict(json.loads(json.loads(stored)["state"])["columnWidths"])
        except (ValueError, LookupError, TypeError):  # the UI compresses what it saves
            return None
    names = [
        f"nested_{metric}{suffix}"
        for metric in record.info.losses
        for suffix in ("", "_low", "_high")
    ]
    added = _columns("metrics", names)
    if added.keys() <= columns.keys():
        return None
    condition = f"tags.`{LEVEL}` = 'evaluation'"
    return _view(
        "Evaluations", condition, columns | added, "attributes.start_time", ascending=False
    )


def _folds_view(record: Record, run_id: str) -> str:
    """Return the view of the newest evaluation. One for each would slow down the experiment."""
    first, *others = record.info.losses
    scores = [
        f"test_{first}",
        f"inner_{first}",
        f"train_{first}",
        *(f"test_{name}" for name in others),
    ]
    tuned = dict.fromkeys(
        tuned_key(path) for params in record.searches["params"] for path in params
    )
    params = [*islice(tuned, _MAX_PARAMS), "n_train", "n_test"]
    columns = _columns("metrics", scores) | _columns("params", params)
    title = f"Folds of {shorten(record.info.name, 40)}"
    return _view(title, _children_filter(run_id, "fold"), columns, _BY_NAME, ascending=True)


def _trials_view(record: Record, run_id: str) -> str | None:
    """Return parallel coordinates for the chosen model's trials or, if it is untuned, another's."""
    trials, metric = record.trials, record.metrics[0]
    tuned = trials[(trials["state"] == "COMPLETE") & trials["params"].astype(bool)]
    if tuned.empty:
        return None
    model = record.final["model"] if record.final["params"] else tuned["model"].iloc[0]
    tried = tuned["params"][tuned["model"] == model].tolist()
    # The chart leaves out a run that lacks one of its axes, so a conditional parameter gets none.
    paths = [path for path in tried[0] if all(path in params for params in tried)]
    keys = [tuned_key(path) for path in paths[:_MAX_PARAMS]]
    score = f"trial_{metric.name}"

    condition = _children_filter(run_id, "trial")
    if record.has_several_models:  # by its position, since a name is not safe in a filter
        condition += f" and tags.`{KEY}` LIKE '%/model-{record.info.models.index(model)}/%'"
    chart = {
        "uuid": "parallel",
        "type": "PARALLEL",
        "metricSectionId": TRIALS_VIEW,
        "showAllRuns": True,
        "selectedParams": keys,
        "selectedMetrics": [score],
    }
    section = {
        "uuid": TRIALS_VIEW,
        "name": "Parameters and score",
        "display": True,
        "isReordered": True,
        "columns": 1,
    }
    return _view(
        f"Trials of {shorten(record.info.name, 40)}",
        condition,
        _columns("metrics", [score]) | _columns("params", keys),
        f"metrics.`{score}`",
        ascending=metric.loss,
        compareRunCharts=[chart],
        compareRunSections=[section],
        isAccordionReordered=True,
    )


def _children_filter(run_id: str, level: Level) -> str:
    return f"tags.`{EVALUATION}` = '{run_id}' and tags.`{LEVEL}` = '{level}'"


def _columns(kind: str, keys: list[str]) -> dict[str, int]:
    """Return columns, with widths that show their headings and a whole float."""
    return {f"{kind}.`{key}`": min(max(50 + 7 * len(key), 160), 320) for key in keys}


def _view(
    title: str, condition: str, columns: dict[str, int], order: str, ascending: bool, **more: Any
) -> str:
    state = {
        "searchFilter": condition,
        "orderByKey": order,
        "orderByAsc": ascending,
        "columnWidths": columns,
        "selectedColumns": list(columns),
        "columnOrder": list(columns),
        **more,
    }
    return json.dumps(
        {"name": title, "createdAt": round(time.time() * 1000), "state": json.dumps(state)}
    )
