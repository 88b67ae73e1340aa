"""Saved views and links for the MLflow UI. Their format is the UI's own, so nothing else depends on them."""

import json
import time
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from cvtrack.evaluation.record import Record
from cvtrack.report.plot import short
from cvtrack.tracking.node import tuned_key
from cvtrack.tracking.tags import DATA, EVALUATION, FINDINGS, KEY, LEVEL, REPORT, SCORE

if TYPE_CHECKING:
    from mlflow import MlflowClient

VIEW = "mlflow.sharedViewState."
EVALUATIONS, FOLDS, TRIALS = "cvtrack", "cvtrack-folds", "cvtrack-trials"
_BY_NAME = "tags.`mlflow.runName`"
"""Sorted by time, the UI would fold the runs away under their parents."""
_MOST_PARAMS, _MOST_LETTERS = 10, 5_000


def view_link(experiment_id: str, key: str) -> str:
    return _link(experiment_id, viewStateShareKey=key)


def _link(experiment_id: str, page: str = "", **query: str) -> str:
    """From the root of the UI, whose address depends on who is looking."""
    query = {"workflowType": "machine_learning"} | query
    return f"#/experiments/{experiment_id}/runs{page}?{urlencode(query, quote_via=quote)}"


def save_views(
    client: "MlflowClient",
    experiment_id: str,
    run_id: str,
    record: Record,
    trials: bool,
    saved: set[str],
) -> None:
    """Save the views of an evaluation, adding to `saved` the key of each view that the experiment then has."""
    stored = client.get_experiment(experiment_id).tags
    saved.update(key.removeprefix(VIEW) for key in stored)
    views = {
        EVALUATIONS: _evaluations(record, stored.get(VIEW + EVALUATIONS)),
        FOLDS: _folds(record, run_id),
    }
    views[f"{TRIALS}-{run_id}"] = _trials(record, run_id) if trials else None
    for key, view in views.items():
        if view and len(view) <= _MOST_LETTERS:
            client.set_experiment_tag(experiment_id, VIEW + key, view)
            saved.add(key)


def evaluation_links(experiment_id: str, run_id: str, saved: set[str]) -> dict[str, str]:
    """Return the links for an evaluation's description, given the keys of the saved views."""
    own = f"{TRIALS}-{run_id}"
    folds = {"searchFilter": _below(run_id, "fold"), "orderByKey": _BY_NAME, "orderByAsc": "true"}
    links = {
        "Report": _link(experiment_id, f"/{run_id}/artifacts/{REPORT}"),
        "Charts of the folds": _link(experiment_id, compareRunsMode="CHART", **folds),
    }
    if own in saved:
        links["Parallel coordinates"] = _link(
            experiment_id, compareRunsMode="CHART", viewStateShareKey=own
        )
    if EVALUATIONS in saved:
        links["All evaluations"] = view_link(experiment_id, EVALUATIONS)
    return links


def _evaluations(record: Record, stored: str | None) -> str | None:
    """None if the stored view is to stay: it has these columns already, or someone has made it their own."""
    columns = {
        f"tags.`{SCORE}`": 290,
        f"tags.`{FINDINGS}`": 150,
        f"tags.`{DATA}`": 150,
        "params.`models`": 150,
    }
    if stored:
        try:
            columns = dict(json.loads(json.loads(stored)["state"])["columnWidths"])
        except (ValueError, LookupError, TypeError):  # the UI compresses what it saves
            return None
    added = _columns(
        "metrics",
        [f"nested_{it}{end}" for it in record.about.losses for end in ("", "_low", "_high")],
    )
    if added.keys() <= columns.keys():
        return None
    return _view(
        "Evaluations",
        f"tags.`{LEVEL}` = 'evaluation'",
        columns | added,
        "attributes.start_time",
        False,
    )


def _folds(record: Record, run_id: str) -> str:
    """One view, for the newest evaluation. One for each would slow down every request for the experiment."""
    first, *others = record.about.losses
    scores = [f"{side}_{first}" for side in ("test", "inner", "train")] + [
        f"test_{name}" for name in others
    ]
    chosen = dict.fromkeys(
        tuned_key(path) for params in record.searches["params"] for path in params
    )
    columns = _columns("metrics", scores) | _columns(
        "params", [*list(chosen)[:_MOST_PARAMS], "n_train", "n_test"]
    )
    return _view(
        f"Folds of {short(record.about.name, 40)}", _below(run_id, "fold"), columns, _BY_NAME, True
    )


def _trials(record: Record, run_id: str) -> str | None:
    """The best trials of the model that was chosen, or else of one that was tuned, on parallel coordinates."""
    trials, metric = record.trials, record.metrics[0]
    tuned = trials[(trials["state"] == "COMPLETE") & trials["params"].astype(bool)]
    if tuned.empty:
        return None
    model = record.final["model"] if record.final["params"] else tuned["model"].iloc[0]
    tried = tuned["params"][tuned["model"] == model].tolist()
    # The chart leaves out a run that lacks one of its axes, so a conditional parameter gets none.
    params = [tuned_key(path) for path in tried[0] if all(path in it for it in tried)][
        :_MOST_PARAMS
    ]
    score = f"trial_{metric.name}"
    section = {
        "uuid": TRIALS,
        "name": "Parameters and score",
        "display": True,
        "isReordered": True,
        "columns": 1,
    }
    chart = {"uuid": "parallel", "type": "PARALLEL", "metricSectionId": TRIALS, "showAllRuns": True}
    chart |= {"selectedParams": params, "selectedMetrics": [score]}
    charts = {
        "compareRunCharts": [chart],
        "compareRunSections": [section],
        "isAccordionReordered": True,
    }
    condition = _below(run_id, "trial")
    if (
        len(record.about.models) > 1
    ):  # by its position, because a name could not stand safely in a filter
        condition += f" and tags.`{KEY}` LIKE '%/model-{record.about.models.index(model)}/%'"
    columns = _columns("metrics", [score]) | _columns("params", params)
    name = f"Trials of {short(record.about.name, 40)}"
    return _view(name, condition, columns, f"metrics.`{score}`", metric.loss, **charts)


def _below(run_id: str, level: str) -> str:
    return f"tags.`{EVALUATION}` = '{run_id}' and tags.`{LEVEL}` = '{level}'"


def _columns(kind: str, keys: list[str]) -> dict[str, int]:
    """With widths that show their headings, and a float in full."""
    return {f"{kind}.`{key}`": min(max(50 + 7 * len(key), 160), 320) for key in keys}


def _view(
    name: str, condition: str, columns: dict[str, int], order: str, ascending: bool, **more: Any
) -> str:
    state = {
        "searchFilter": condition,
        "orderByKey": order,
        "orderByAsc": ascending,
        "columnWidths": columns,
    }
    state |= {"selectedColumns": list(columns), "columnOrder": list(columns)} | more
    return json.dumps(
        {"name": name, "createdAt": round(time.time() * 1000), "state": json.dumps(state)}
    )
