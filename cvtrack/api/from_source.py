"""Running, planning and resuming the evaluation of an experiment file or a table."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from cvtrack.api.load import load
from cvtrack.api.result import Result
from cvtrack.api.resume import amend, find_resumed
from cvtrack.api.session import run_tracked
from cvtrack.common.messages import logger
from cvtrack.common.validation import validate
from cvtrack.config.options import Options
from cvtrack.config.yaml.source import Source
from cvtrack.evaluation.checks.run_checks import check_data
from cvtrack.evaluation.from_file import prepare_source
from cvtrack.exceptions import InputError
from cvtrack.report.preview import Preview
from cvtrack.tracking.names import check_names, check_registered_name, check_tag


def run_source(source: Source, resume: str | None = None) -> Result:
    evaluation, _ = prepare_source(source)
    return run_tracked(evaluation, resume)


def plan_source(source: Source) -> Preview:
    """Return what `run_source` would do. Nothing is fitted or logged."""
    evaluation, table = prepare_source(source)
    return Preview(evaluation, table, check_data(evaluation))


def resume_run(run_id: str, changes: dict[str, Any], no_register: bool) -> Result:
    """Finish an evaluation from the settings in its journal, with `changes` to some options."""
    options = validate(Options, changes)
    check_names(options)
    resumed = find_resumed(run_id, options.tracking_uri)
    if resumed.is_finished:
        return amend(load(run_id, tracking_uri=options.tracking_uri), options, options.tags)
    if not resumed.source:
        raise InputError(
            "This evaluation was started from Python. Repeat that call with "
            f' resume="{resumed.run_id}".'
        )

    settings = _without_invalid_names(resumed.source.settings)
    if no_register or options.log_model is False:
        settings["register_as"] = None
    # These two belonged to the earlier stretch of work.
    settings |= {"time_budget": None, "verbose": True}
    return run_source(replace(resumed.source, settings=settings | changes), resumed.run_id)


def _without_invalid_names(settings: dict[str, Any]) -> dict[str, Any]:
    """Return settings without the names that MLflow rejects, which journals of 0.2.0 can hold."""

    def is_valid(check: Callable[..., None], *arguments: object) -> bool:
        try:
            check(*map(str, arguments))
        except InputError as error:
            logger.warning(f"Left out: {error}")
            return False
        return True

    tags = settings.get("tags") or {}
    name = settings.get("register_as")
    return settings | {
        "tags": {key: value for key, value in tags.items() if is_valid(check_tag, key, value)},
        "register_as": name if name and is_valid(check_registered_name, name) else None,
    }
