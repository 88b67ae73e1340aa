"""`cvtrack.holdout`: scoring an evaluation's final model on its holdout, and logging that."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import nan
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from cvtrack.adapters.generators import global_generators_borrowed
from cvtrack.adapters.pipelines import is_pairwise
from cvtrack.api.holdout.result import Holdout
from cvtrack.api.holdout.second_table import holdout_data
from cvtrack.api.public import public_function
from cvtrack.api.reproduce.find_data import find_data, stored_data, stored_table
from cvtrack.api.reproduce.stored_run import StoredRun, fetch_stored
from cvtrack.common.errors import describe_error
from cvtrack.common.messages import logger, verbosity
from cvtrack.common.types import Estimator, Features, FilePath, RowValues, Scoring
from cvtrack.data.dataset import Dataset
from cvtrack.data.tables.load import Table
from cvtrack.evaluation.estimates import fitted_model_estimates
from cvtrack.evaluation.record import Record
from cvtrack.exceptions import FitError, InputError
from cvtrack.metrics.intervals import Estimate
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.scoring import check_suits, resolve_metrics
from cvtrack.tracking.client import connected
from cvtrack.tracking.context import autolog_paused
from cvtrack.tracking.holdout_log import check_has_holdout, log_access, marks_of


@public_function
def holdout(
    run_id: str,
    X: Features | None = None,
    y: RowValues | None = None,
    *,
    groups: RowValues | None = None,
    time: RowValues | None = None,
    sample_weight: RowValues | None = None,
    metadata: Mapping[str, Any] | None = None,
    data: FilePath | None = None,
    table: FilePath | None = None,
    scoring: Scoring | None = None,
    tracking_uri: str | None = None,
    trust: bool = False,
    verbose: bool = True,
) -> Holdout:
    """Score an evaluation's final model on its holdout. Each call is counted in MLflow.

    Args:
        run_id: An evaluation that was run with `holdout`.
        X: All the features that `run` was given, the holdout's rows included.
        y: The same for the target.
        groups: As it was given to `run`.
        time: As it was given to `run`.
        sample_weight: As it was given to `run`.
        metadata: As it was given to `run`.
        data: The path of the evaluated table, in place of `X` and `y`. By default, where the run
            read it.
        table: The path of the second table that the option `holdout` names, if it has moved.
        scoring: As for `run`. By default, the evaluation's own.
        tracking_uri: The MLflow store.
        trust: Load a model or scorer that can run any code.
        verbose: Whether to log notes to the logger named `cvtrack`.

    Returns:
        Each metric on the holdout, beside its nested estimate, and every use of that holdout.

    Raises:
        ChangedDataError: If the data is not what the evaluation was given.
        InputError: If the evaluation has no holdout, or needs `trust`.
        FitError: If the model cannot be scored there. That call is not counted.
        TrackingError: If MLflow cannot be read or written.

    Examples:
        >>> import cvtrack
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.svm import SVC
        >>> X, y = load_iris(return_X_y=True)
        >>> result = cvtrack.run(SVC(), X, y, holdout=0.2)
        >>> scores = cvtrack.holdout(result.run_id, X, y)
        >>> scores.n_rows, len(scores.looks)
        (30, 1)
    """
    stored = fetch_stored(run_id, tracking_uri, trust)
    record = stored.result.record
    with connected(tracking_uri) as client:
        top = client.get_run(stored.run_id)
    check_has_holdout(top)

    with verbosity(verbose), stored.modules_importable():
        metrics = _metrics(stored, scoring)
        if record.plan.holdout.size:
            if table is not None:
                raise InputError(
                    "This evaluation sealed a fraction of its own rows. Leave the second table out."
                )
            whole = stored_data(
                stored,
                X,
                y,
                groups=groups,
                time=time,
                sample_weight=sample_weight,
                metadata=metadata,
                data=data,
            )
            whole = replace(whole, is_pairwise=is_pairwise(stored.result.model))
            held_out = whole.take(
                record.plan.holdout.positions(), record.plan.final.train.positions()
            )
            marks = []  # the evaluation's own tag has them
        else:
            if X is not None or y is not None:
                raise InputError(
                    "This evaluation's sealed rows are a second table. Give paths, as `data` and "
                    "`table`."
                )
            held_out = _read_second_table(stored, data, table)
            marks = marks_of(held_out)
        estimates = _estimates(stored.result.model, held_out, metrics, record)

    with connected(tracking_uri) as client:
        accesses = log_access(client, top, marks, estimates)
    return Holdout(
        stored.run_id,
        len(held_out),
        _summary(estimates, record),
        accesses,
        record.info.procedure.level,
    )


def _metrics(stored: StoredRun, scoring: Any) -> tuple[Metric, ...]:
    if scoring is None:
        settings = stored.settings["scoring"]
        replace(stored, settings={"scoring": settings}).check_usable()
        scoring = stored.source.builder.value(settings, ("scoring",))
    metrics = resolve_metrics(scoring)
    for metric in metrics:
        check_suits(metric, stored.result.record.info.task)
    return metrics


def _read_second_table(stored: StoredRun, data: FilePath | None, table: FilePath | None) -> Dataset:
    training_data = find_data(stored, data)
    path = _find_second_table(stored, training_data, table)
    training = stored_table(stored, training_data)
    task = stored_data(stored, training.X, training.y, **training.roles).task

    def read(types: Mapping[str, str]) -> Table:
        logger.info(f"Reading {path}")
        options = stored.settings.get("read", {})
        options = options | {"types": {**types, **options.get("types", {})}}
        return stored_table(stored.with_settings(read=options), path)

    return holdout_data(training, read, task)


def _find_second_table(stored: StoredRun, training_data: object, table: FilePath | None) -> Path:
    recorded = Path(stored.settings["holdout"])
    places = [recorded if table is None else Path(table).expanduser()]
    if table is None and isinstance(training_data, str):
        # In a colleague's copy, the two tables have moved together.
        relative = os.path.relpath(recorded, Path(stored.settings["data"]).parent)
        places.insert(0, Path(training_data).parent / relative)
    for place in places:
        if place.is_file():
            return place
    raise InputError(
        f"The second table, {places[-1]}, is not here. Give the path of your copy with --table."
    )


def _estimates(
    model: Estimator, data: Dataset, metrics: Sequence[Metric], record: Record
) -> dict[str, Estimate]:
    procedure = record.info.procedure
    with autolog_paused(), global_generators_borrowed(), threadpool_limits(procedure.threads):
        try:
            return fitted_model_estimates(model, data, metrics, procedure)
        except Exception as error:
            raise FitError(
                "The final model cannot be scored on the sealed rows. No look is counted. "
                f"{describe_error(error)}"
            ) from error


def _summary(estimates: dict[str, Estimate], record: Record) -> pd.DataFrame:
    nested = {
        row.metric: row.estimate for row in record.info.summary if row.model == record.main_model
    }
    rows = [
        (name, found.value, found.low, found.high, found.method, nested.get(name, nan))
        for name, found in estimates.items()
    ]
    return pd.DataFrame(rows, columns=["metric", "estimate", "low", "high", "method", "nested"])
