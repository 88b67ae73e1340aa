"""`cvtrack.reproduce`."""

from dataclasses import fields, replace
from os import PathLike
from typing import Any

import pandas as pd
from sklearn import config_context, get_config

from cvtrack.api.reproduce.diff import TOLERANCE, judge
from cvtrack.api.reproduce.find_data import find_data, stored_data
from cvtrack.api.reproduce.result import Reproduction
from cvtrack.api.reproduce.stored_run import Stored, fetch_stored
from cvtrack.api.reproduce.substitutes import own_objects, stand_ins
from cvtrack.api.result import Result
from cvtrack.api.resume import find_resumed
from cvtrack.api.session import run_tracked
from cvtrack.common.host import warning_filters_restored
from cvtrack.common.messages import say
from cvtrack.common.validation import validated
from cvtrack.config.file import ExperimentFile
from cvtrack.config.options import Options, Procedure
from cvtrack.data.dataset import Dataset
from cvtrack.data.tables.load import Table
from cvtrack.evaluation.from_file import run_arguments
from cvtrack.evaluation.prepare import Evaluation, prepare
from cvtrack.exceptions import CvtrackError, InputError, TrackingError
from cvtrack.tracking.context import launcher_run
from cvtrack.tracking.provenance.changes import changes
from cvtrack.tracking.provenance.collect import collect
from cvtrack.tracking.reproducing import log_verdict
from cvtrack.tracking.tags import REPRODUCES

_WHERE = Options.model_fields.keys() - Procedure.model_fields.keys()


@warning_filters_restored()
def reproduce(
    run_id: str,
    X: Any = None,
    y: Any = None,
    *,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    data: str | PathLike[str] | None = None,
    model: Any = None,
    space: Any = None,
    scoring: Any = None,
    sampler: Any = None,
    trust: bool = False,
    tolerance: float = TOLERANCE,
    tracking_uri: str | None = None,
    resume: str | None = None,
    **options: Any,
) -> Reproduction:
    """Refit a stored evaluation on its stored splits, as a new run, and compare every number.

    Args:
        run_id: The evaluation.
        X: Its features. With `y`, `groups`, `time` and `sample_weight`, as they were given to `cvtrack.run`.
        data: In place of those, the path of a table. By default, the file that the run read.
        model: With `space`, `scoring` and `sampler`: your own objects, in place of the stored ones.
        trust: Import any module and load any pickle that the run names. Both can run any code.
        tolerance: The relative difference that still counts as "within tolerance".
        tracking_uri: The MLflow store of both runs.
        resume: The run id of an unfinished reproduction.
        **options: Those of `cvtrack.run` that change no number, such as `n_jobs` and `experiment`.

    Raises:
        CvtrackError: Before any fit, if the data is not the run's own. Its `changes` name the columns.
    """
    if wrong := sorted(options.keys() - _WHERE):
        raise InputError(
            f"A reproduction takes no `{wrong[0]}`. It takes only {', '.join(sorted(_WHERE))}."
        )
    if not tolerance >= 0:
        raise InputError(
            f"`tolerance` is {tolerance}. Give a number that is not negative, such as {TOLERANCE}."
        )
    fetched = fetch_stored(run_id, tracking_uri, trust)
    original, own = fetched.result, own_objects(fetched, model, space, scoring, sampler)
    stored = fetched.having(**own, **stand_ins(fetched))
    if X is None:
        data = find_data(stored, data)
    # The run's own loader is needed only if no other data is given.
    stored = stored.having(
        data=data or "X", **_placement(stored, options), tracking_uri=tracking_uri
    )
    stored.check()
    path = data if isinstance(data, str | PathLike) else None
    config = {
        name: value
        for name, value in stored.facts["sklearn_config"].items()
        if name in get_config()
    }
    with stored.modules_importable(), config_context(**config):
        dataset = stored_data(
            stored, X, y, groups=groups, time=time, sample_weight=sample_weight, data=path
        )
        evaluation = _evaluation(
            stored, dataset, has_file=X is None and not stored.from_python and not own
        )
        changed = changes(stored.facts, collect(evaluation).facts)
        for change in changed:
            say(f"Not as in the original: {change}")
        resumed = find_resumed(resume, tracking_uri) if resume else None
        try:
            outcome = _judged(run_tracked(evaluation, resumed), original, changed, tolerance)
        except CvtrackError as error:
            error.result = error.result and _judged(error.result, original, changed, tolerance)
            raise
    try:
        log_verdict(outcome.run_id, None if launcher_run() else tracking_uri, outcome.comparison())
    except TrackingError as error:
        say(f"The verdict could not be logged. {error}")
    return outcome


def _judged(result: Result, original: Result, changed: list[str], tolerance: float) -> Reproduction:
    parts = {it.name: getattr(result, it.name) for it in fields(result)}
    judged = vars(judge(original.record, result.record, tolerance))
    return Reproduction(**parts, **judged, original=original, changes=changed)


def _placement(stored: Stored, options: dict[str, Any]) -> dict[str, Any]:
    original = stored.result
    given = {key: value for key, value in options.items() if value is not None}
    defaults = {
        "name": f"reproduction of {original.record.about.name}"[:250],
        "experiment": stored.experiment,
    }
    withheld = {} if original.model_uri else {"log_model": False}
    return (
        defaults
        | withheld
        | given
        | {"tags": given.get("tags", {}) | {REPRODUCES: original.run_id}}
    )


def _evaluation(stored: Stored, data: Dataset, has_file: bool) -> Evaluation:
    source = stored.source
    groups, time, weight = (
        None if it is None else pd.Series(it) for it in (data.groups, data.time, data.weight)
    )
    table = Table(data.X, data.y, groups, time, weight, data.target.task, (), ())
    with source.located():
        arguments = run_arguments(source, validated(ExperimentFile, source.settings), table)
        evaluation = prepare(**arguments, plan=stored.result.record.plan)
    settings = source.settings
    names: dict[str, str] = {
        role: settings[role] for role in ("groups", "time", "sample_weight") if role in settings
    }
    origin = source.origin() if has_file else None
    return replace(evaluation, data=replace(data, names=names), origin=origin)
