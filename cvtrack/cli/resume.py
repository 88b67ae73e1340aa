"""`cvtrack resume`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cvtrack.cli.common import Json, RunId, TrackingUri, report
from cvtrack.cli.options import Cluster, Jobs, LogModel, RegisterAs, Tags, TimeBudget, key_values
from cvtrack.common.messages import say
from cvtrack.exceptions import InputError


def resume(
    run_id: RunId,
    tracking_uri: TrackingUri = None,
    n_jobs: Jobs = None,
    cluster: Cluster = None,
    time_budget: TimeBudget = None,
    tags: Tags = None,
    log_model: LogModel = None,
    register_as: RegisterAs = None,
    no_register: Annotated[
        bool, typer.Option("--no-register", help="Do not register the final model.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Finish an interrupted evaluation, or its upload."""
    from cvtrack.api.load import fetch
    from cvtrack.api.resume import amend, find_resumed
    from cvtrack.api.session import run_tracked
    from cvtrack.evaluation.from_file import Source, load_source
    from cvtrack.tracking.names import check_registered_name, check_tag

    new_tags = {key: str(value) for key, value in key_values(tags or []).items()}
    for key, value in new_tags.items():
        check_tag(key, value)
    if register_as is not None:
        check_registered_name(register_as)

    def work() -> Any:
        resumed = find_resumed(run_id, tracking_uri)
        if resumed.finished:
            return amend(
                fetch(run_id, tracking_uri), tracking_uri, new_tags, log_model, register_as
            )
        if not resumed.origin:
            raise InputError(
                f'This evaluation was started from Python. Repeat that call with resume="{resumed.run_id}".'
            )
        settings = _without_invalid_names(resumed.origin["settings"])
        if no_register or log_model is False:
            settings.pop("register_as", None)
        given = {"n_jobs": n_jobs, "log_model": log_model, "register_as": register_as}
        settings |= {key: value for key, value in given.items() if value is not None}
        settings |= {"tracking_uri": tracking_uri, "time_budget": time_budget, "cluster": cluster}
        settings["tags"] = new_tags or settings["tags"]
        return run_tracked(
            load_source(Source(settings, Path(resumed.origin["folder"])))[0], resumed
        )

    report(work, as_json)


def _without_invalid_names(settings: dict[str, Any]) -> dict[str, Any]:
    """Return stored settings without the names that MLflow rejects. Journals from 0.2.0 can hold such names."""
    from cvtrack.tracking.names import check_registered_name, check_tag

    def is_valid(check: Any, *arguments: Any) -> bool:
        try:
            check(*map(str, arguments))
        except InputError as error:
            say(f"Left out: {error}")
            return False
        return True

    tags = {
        key: value
        for key, value in (settings.get("tags") or {}).items()
        if is_valid(check_tag, key, value)
    }
    name = settings.get("register_as")
    return settings | {
        "tags": tags,
        "register_as": name if name and is_valid(check_registered_name, name) else None,
    }
