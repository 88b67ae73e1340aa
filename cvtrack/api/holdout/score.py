"""A look at the sealed rows: scoring an evaluation's final model there, and counting that."""

import os
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from math import nan
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from cvtrack.api.holdout.result import Holdout
from cvtrack.api.holdout.second_table import sealed_data
from cvtrack.api.reproduce.find_data import find_data, stored_data, stored_table
from cvtrack.api.reproduce.stored_run import Stored, fetch_stored
from cvtrack.common.host import warning_filters_restored
from cvtrack.common.messages import say
from cvtrack.common.randomness import global_generators_borrowed
from cvtrack.data.dataset import Dataset
from cvtrack.data.tables.load import Table
from cvtrack.engine.fit.run_fit import respond, score_estimator
from cvtrack.evaluation.record import Record
from cvtrack.exceptions import FitError, InputError, describe
from cvtrack.metrics.intervals import Estimate, estimate
from cvtrack.metrics.metric import Metric, check_suits, resolve_metrics
from cvtrack.metrics.predictions import Predictions, Scored
from cvtrack.tracking.autolog import autolog_paused
from cvtrack.tracking.client import connected
from cvtrack.tracking.holdout_log import marks_of, record_look, sealing_run

PathLike = str | os.PathLike[str]


@warning_filters_restored()
def holdout(
    run_id: str,
    X: Any = None,
    y: Any = None,
    *,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    data: PathLike | None = None,
    table: PathLike | None = None,
    scoring: Any = None,
    tracking_uri: str | None = None,
    trust: bool = False,
) -> Holdout:
    """Score an evaluation's final model on its sealed rows, and record the look in MLflow.

    Args:
        run_id: An evaluation that was run with `holdout`.
        X: With `y`, `groups`, `time` and `sample_weight`: all that `run` was given, the sealed rows too.
        data: The path of the evaluated table, in place of `X` and `y`. By default, where the run read it.
        table: The path of the second table that `holdout` names, if it has moved.
        scoring: As for `run`. By default, the evaluation's own.
        tracking_uri: The MLflow store.
        trust: Load a model or scorer that can run any code.
    """
    stored = fetch_stored(run_id, tracking_uri, trust)
    record = stored.result.record
    with connected(tracking_uri) as client:
        run = sealing_run(client, stored.result.run_id)
    with stored.modules_importable():
        metrics = _metrics(stored, scoring)
        if record.plan.sealed.size:
            if table is not None:
                raise InputError(
                    "This evaluation sealed a fraction of its own rows. Leave the second table out."
                )
            whole = stored_data(
                stored, X, y, groups=groups, time=time, sample_weight=sample_weight, data=data
            )
            sealed, marks = whole.take(record.plan.sealed.positions()), []
        else:
            if X is not None or y is not None:
                raise InputError(
                    "This evaluation's sealed rows are a second table. Give paths, as `data` and `table`."
                )
            sealed = _second_table(stored, data, table)
            marks = marks_of(sealed)

        model = stored.result.model
        with (
            autolog_paused(),
            global_generators_borrowed(),
            threadpool_limits(record.about.procedure.threads),
        ):
            found = _estimates(model, sealed, metrics, record)
    nested = {it.metric: it.estimate for it in record.about.summary if it.model == record.headline}
    rows = [
        (name, it.value, it.low, it.high, it.method, nested.get(name, nan))
        for name, it in found.items()
    ]
    summary = pd.DataFrame(rows, columns=["metric", "estimate", "low", "high", "method", "nested"])
    with connected(tracking_uri) as client:
        looks = record_look(
            client, run, marks, {name: (it.value, it.low, it.high) for name, it in found.items()}
        )
    return Holdout(stored.result.run_id, len(sealed), summary, looks)


def _metrics(stored: Stored, scoring: Any) -> tuple[Metric, ...]:
    if scoring is None:
        scoring = stored.settings["scoring"]
        replace(stored, settings={"scoring": scoring}).check()
        scoring = stored.source.builder.value(scoring, ("scoring",))
    metrics = resolve_metrics(scoring)
    for metric in metrics:
        check_suits(metric, stored.result.record.about.target)
    return metrics


def _second_table(stored: Stored, data: PathLike | None, table: PathLike | None) -> Dataset:
    found, recorded = find_data(stored, data), Path(stored.settings["holdout"])
    places = [recorded] if table is None else [Path(table).expanduser()]
    if table is None and isinstance(
        found, str
    ):  # in a colleague's copy, the two have moved together
        places.insert(
            0, Path(found).parent / os.path.relpath(recorded, Path(stored.settings["data"]).parent)
        )
    if not (path := next((place for place in places if place.is_file()), None)):
        raise InputError(
            f"The second table, {places[-1]}, is not here. Give the path of your copy with --table."
        )

    training = stored_table(stored, found)
    roles = {role: getattr(training, role) for role in ("groups", "time", "sample_weight")}
    target = stored_data(stored, training.X, training.y, **roles).target

    def read(types: dict[str, Any]) -> Table:
        say(f"Reading {path}")
        options = stored.settings.get("read", {})
        return stored_table(
            stored.having(read=options | {"types": types | options.get("types", {})}), path
        )

    return sealed_data(training, read, target)


def _estimates(
    model: Any, data: Dataset, metrics: Sequence[Metric], record: Record
) -> dict[str, Estimate]:
    procedure = record.about.procedure
    try:
        kinds = {metric.response for metric in metrics if metric.function}
        responses = {
            it: next(respond(model, it, deepcopy(data.X), data.target, procedure.seed))
            for it in kinds
        }
        values = [score_estimator(model, it, data, procedure.seed) for it in metrics]
    except Exception as error:
        raise FitError(
            f"The final model cannot be scored on the sealed rows. No look is counted. {describe(error)}"
        ) from error
    ones = np.ones(len(data), dtype=int)
    tested = Predictions(
        ones, ones, np.arange(len(data)), data.codes, responses, data.weight, data.groups, data.time
    )
    return {
        metric.name: estimate(
            metric,
            data.target,
            Scored(tested, np.array([value]), np.array([record.plan.final.train.size])),
        )
        for metric, value in zip(metrics, values, strict=True)
    }
