"""`cvtrack.reproduce`."""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context, get_config

from cvtrack.api.public import public_function
from cvtrack.api.reproduce.diff import TOLERANCE, diff_records
from cvtrack.api.reproduce.find_data import find_data, stored_data
from cvtrack.api.reproduce.result import Reproduction
from cvtrack.api.reproduce.stored_run import StoredRun, fetch_stored
from cvtrack.api.reproduce.substitutes import stand_in_splitters, users_objects
from cvtrack.api.result import Result
from cvtrack.api.session import run_tracked
from cvtrack.common.messages import logger, verbosity
from cvtrack.common.model_names import BASELINE
from cvtrack.common.types import (
    Features,
    FilePath,
    Models,
    RowValues,
    Sampler,
    Scoring,
    SearchSpace,
)
from cvtrack.common.validation import validate
from cvtrack.config.options import PLACEMENT_OPTIONS, ExperimentFile
from cvtrack.data.dataset import ROLES, Dataset
from cvtrack.data.tables.load import Table
from cvtrack.evaluation.from_file import prepare_table
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import STATISTICS_VERSION
from cvtrack.exceptions import CvtrackError, InputError, TrackingError
from cvtrack.tracking.client import connected
from cvtrack.tracking.context import launcher_run
from cvtrack.tracking.provenance.changes import describe_changes
from cvtrack.tracking.provenance.collect import collect_provenance
from cvtrack.tracking.provenance.experiment_file import DATA_PLACEHOLDER
from cvtrack.tracking.tags import REPRODUCES, VERDICT


@public_function
def reproduce(
    run_id: str,
    X: Features | None = None,
    y: RowValues | None = None,
    *,
    groups: RowValues | None = None,
    time: RowValues | None = None,
    sample_weight: RowValues | None = None,
    metadata: Mapping[str, Any] | None = None,
    data: FilePath | None = None,
    model: Models | None = None,
    space: SearchSpace | None = None,
    scoring: Scoring | None = None,
    sampler: Sampler | None = None,
    trust: bool = False,
    tolerance: float = TOLERANCE,
    tracking_uri: str | None = None,
    resume: str | None = None,
    verbose: bool = True,
    **options: Any,
) -> Reproduction:
    """Run a stored evaluation again on its stored splits, and compare every number.

    Args:
        run_id: The evaluation.
        X: Its features, as they were given to `run`.
        y: Its target.
        groups: As it was given to `run`. It can be left out if every row was tested.
        time: As for `groups`.
        sample_weight: As for `groups`.
        metadata: As it was given to `run`.
        data: The path of a table, in place of `X` and `y`. By default, the file that the run read.
        model: Your own model, in place of the stored one.
        space: The search space that goes with `model`.
        scoring: Your own scorers, in place of the stored ones.
        sampler: Your own sampler, in place of the stored one.
        trust: Import any module and load any pickle that the run names. Both can run any code.
        tolerance: The relative difference that still counts as "within tolerance".
        tracking_uri: The MLflow store of both runs.
        resume: The run id of an unfinished reproduction.
        verbose: Whether to log progress and notes to the logger named `cvtrack`.
        **options: Those options of `run` that change no result, such as `n_jobs` and `experiment`.

    Returns:
        The result of the new run, with a `verdict` and whatever has changed since the original.

    Raises:
        ChangedDataError: If the data is not the run's own. Its `changes` name the columns.
        InputError: If the run needs `trust`, or an object that it did not store.
        FitError: As for `run`.
        TrackingError: If MLflow cannot be read or written.

    Examples:
        >>> import cvtrack
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.svm import SVC
        >>> X, y = load_iris(return_X_y=True)
        >>> result = cvtrack.run(SVC(), X, y)
        >>> cvtrack.reproduce(result.run_id, X, y).verdict
        'identical'
    """
    _check_arguments(options, tolerance)
    with verbosity(verbose):
        stored = fetch_stored(run_id, tracking_uri, trust)
        substitutes = users_objects(stored, model, space, scoring, sampler)
        stored = stored.with_settings(**substitutes, **stand_in_splitters(stored))
        if X is None:
            data = find_data(stored, data)
        # The run's own loader must be trusted only if no other data is given.
        stored = stored.with_settings(
            data=data or DATA_PLACEHOLDER, tracking_uri=tracking_uri, **_placement(stored, options)
        )
        stored.check_usable()

        with stored.modules_importable(), config_context(**_sklearn_config(stored)):
            path = None if isinstance(data, dict) else data
            dataset = stored_data(
                stored,
                X,
                y,
                groups=groups,
                time=time,
                sample_weight=sample_weight,
                metadata=metadata,
                data=path,
            )
            is_all_in_file = X is None and not stored.is_from_python and not substitutes
            evaluation = _prepare_again(stored, dataset, is_all_in_file)
            reproduction = _run_and_compare(stored, evaluation, resume, tolerance)
        _log_verdict(reproduction, None if launcher_run() else tracking_uri)
    return reproduction


def _check_arguments(options: Mapping[str, Any], tolerance: float) -> None:
    if unknown := options.keys() - PLACEMENT_OPTIONS:
        raise InputError(
            f"A reproduction takes no `{min(unknown)}`. It takes only "
            f"{', '.join(sorted(PLACEMENT_OPTIONS))}."
        )
    if not tolerance >= 0:
        raise InputError(
            f"`tolerance` is {tolerance}. Give a number that is not negative, such as {TOLERANCE}."
        )


def _placement(stored: StoredRun, options: dict[str, Any]) -> dict[str, Any]:
    """Return where and how the new run is logged: by default, like the original and beside it."""
    settings: dict[str, Any] = {
        "name": f"reproduction of {stored.result.record.info.name}"[:250],
        "experiment": stored.experiment,
    }
    if not stored.result.model_uri:
        settings["log_model"] = False
    settings |= {key: value for key, value in options.items() if value is not None}
    return settings | {"tags": settings.get("tags", {}) | {REPRODUCES: stored.run_id}}


def _sklearn_config(stored: StoredRun) -> dict[str, Any]:
    """Return those of the run's scikit-learn settings that the installed version has."""
    return {
        name: value
        for name, value in stored.facts["sklearn_config"].items()
        if name in get_config()
    }


def _prepare_again(stored: StoredRun, data: Dataset, is_all_in_file: bool) -> Evaluation:
    """Return the stored evaluation. Only one that is all in its file can be resumed by its id."""
    source = stored.source
    roles: dict[str, Any] = {
        role: None if values is None else pd.Series(values) for role, values in data.roles.items()
    }
    table = Table(
        data.given_X,
        data.given_y,
        **roles,
        family=data.task.family,
        columns=data.columns,
        metadata=data.metadata,
        named_columns=data.named_columns or _uploaded_baseline(stored),
    )
    with source.errors_located():
        file = validate(ExperimentFile, source.settings)
        evaluation = prepare_table(source, file, table, stored.result.record.plan)
    role_names = {role: source.settings[role] for role in ROLES if role in source.settings}
    prepared = evaluation.data
    return replace(
        evaluation,
        data=replace(
            data,
            role_names=prepared.role_names | role_names,
            is_pairwise=prepared.is_pairwise,
            stratify=prepared.stratify,
            scores_groups=prepared.scores_groups,
        ),
        source=source if is_all_in_file else None,
    )


def _uploaded_baseline(stored: StoredRun) -> dict[str, Any]:
    """Return a baseline that was given as predictions, from those that the run has stored."""
    record = stored.result.record
    if record.info.baseline != "predictions":
        return {}
    tested, task = record.predictions[BASELINE], record.info.task
    values: Any = task.decode_prediction(tested.responses["prediction"])
    if "proba" in tested.responses:
        values = tested.responses["proba"]
    elif task.positive is not None and np.allclose(tested.responses["decision"].sum(axis=1), 0):
        values = tested.responses["decision"][:, task.positive]
    entry_of_row = np.zeros(record.info.n_rows, dtype=int)
    entry_of_row[tested.row] = np.arange(len(tested.row))
    by_row = pd.DataFrame(values).take(entry_of_row).reset_index(drop=True)
    column = (
        by_row[0].rename(record.info.baseline_name) if list(by_row) == [0] else by_row.to_numpy()
    )
    return {stored.settings["baseline"]["column"]: column}


def _run_and_compare(
    stored: StoredRun, evaluation: Evaluation, resume: str | None, tolerance: float
) -> Reproduction:
    original = stored.result
    changes = describe_changes(stored.facts, collect_provenance(evaluation).facts)
    if original.record.info.statistics != STATISTICS_VERSION:
        changes.append(
            "Estimates and intervals follow newer rules, so the verdict is about the fits and "
            "their predictions."
        )
    for change in changes:
        logger.warning(f"Not as in the original: {change}")

    def compared(result: Result) -> Reproduction:
        inherited = {member.name: getattr(result, member.name) for member in fields(result)}
        diff = diff_records(original.record, result.record, tolerance)
        return Reproduction(**inherited, **asdict(diff), original=original, changes=changes)

    try:
        return compared(run_tracked(evaluation, resume))
    except CvtrackError as error:
        if error.result:
            error.result = compared(error.result)
        raise


def _log_verdict(reproduction: Reproduction, tracking_uri: str | None) -> None:
    run_id = reproduction.run_id
    try:
        with connected(tracking_uri) as client:
            client.log_text(
                run_id, json.dumps(reproduction.comparison(), indent=2), "reproduction.json"
            )
            client.set_tag(run_id, VERDICT, reproduction.verdict, synchronous=True)
    except TrackingError as error:
        logger.error(f"The verdict could not be logged. {error}")
