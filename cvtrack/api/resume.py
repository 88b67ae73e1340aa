"""Finding the journal of an unfinished evaluation."""

import re
import shlex
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cvtrack.api.load import evaluation_run, fetch
from cvtrack.api.result import Result
from cvtrack.api.stopping import disk_errors
from cvtrack.common.messages import redact, say
from cvtrack.engine.home import journal_folder
from cvtrack.engine.journal import Journal, has_journal
from cvtrack.exceptions import InputError
from cvtrack.tracking.client import connected, explain, resolve_uri
from cvtrack.tracking.context import launcher_run
from cvtrack.tracking.provenance.changes import changes
from cvtrack.tracking.provenance.collect import collect
from cvtrack.tracking.provenance.gate import Gate
from cvtrack.tracking.tags import FORMAT, KEY, MODEL_URI, REPRODUCES, TRACK

if TYPE_CHECKING:
    from cvtrack.evaluation.prepare import Evaluation


@dataclass(frozen=True)
class Resumed:
    """The evaluation that `resume` names."""

    run_id: str
    key: str
    finished: bool
    reproduces: str | None
    """The run id of its original, if it is a reproduction."""
    origin: dict[str, Any] | None = None
    """The fields of its `Origin`, if it is unfinished and was started from a file or the command line."""


def how_to_resume(evaluation: "Evaluation", run_id: str) -> str:
    if not evaluation.origin:
        return f'the same call with resume="{run_id}"'
    words, options = ["cvtrack", "resume", run_id], evaluation.options
    if options.tracking_uri or launcher_run():  # the user's own shell does not know it
        words += [
            "--tracking-uri",
            redact(resolve_uri(None if launcher_run() else options.tracking_uri)),
        ]
    if isinstance(options.cluster, str):
        words += ["--cluster", redact(options.cluster)]
    return shlex.join(words)


def journal_of(key: str) -> Path | None:
    """The key comes from a tag, which anyone may have set to a path."""
    return (
        journal_folder(key)
        if re.fullmatch("[0-9a-f]{32}", key) and has_journal(journal_folder(key))
        else None
    )


def find_resumed(run_id: str, tracking_uri: str | None) -> Resumed:
    """Look an evaluation up. One whose model could not be logged has kept its journal, and counts as unfinished."""
    with connected(tracking_uri) as client:
        run = evaluation_run(client, run_id)
    run_id, tags = run.info.run_id, run.data.tags
    if run.info.lifecycle_stage != "active":
        raise InputError(f"The evaluation {run_id} is deleted. Start a new one.")
    resumed = Resumed(run_id, tags.get(KEY, ""), finished=True, reproduces=tags.get(REPRODUCES))
    if folder := journal_of(resumed.key):
        with disk_errors(), closing(Journal(folder)) as journal:
            if FORMAT not in tags or run.info.status != "FINISHED" or not tags.get(MODEL_URI):
                return replace(resumed, finished=False, origin=journal.note("origin"))
            journal.remove()  # that was all that was left to do
    if FORMAT in tags:
        return resumed
    raise InputError(
        f"There is no journal for {run_id} under {journal_folder('')}. Resume it as the user and "
        "on the machine that started it, or start a new evaluation."
    )


def check_unchanged(
    resumed: Resumed, evaluation: "Evaluation", before: dict[str, Any], now: dict[str, Any]
) -> None:
    """Raise `InputError` unless this is the evaluation that is being resumed, finished or not.

    `before` and `now` are the facts of their provenance, with the option `track` added.
    """
    original = evaluation.options.tags.get(REPRODUCES)
    if original and resumed.reproduces != original:
        raise InputError(
            f"The run {resumed.run_id} is not a reproduction of {original}. Leave `resume` out."
        )
    # Whether another cvtrack's fits still hold is for the journal's format to say.
    changed = changes(before, now, but=["cvtrack"])
    for option in ("track", "analyses") if resumed.finished else ("track",):
        if before[option] != now[option]:
            changed.append(f"The option {option} was {before[option]}, and is {now[option]}.")
    if changed:
        listed = "".join(f"\n  {change}" for change in changed)
        raise InputError(
            f"Cannot resume {resumed.run_id}. Undo what changed, or start a new evaluation:{listed}"
        )


def resume_finished(resumed: Resumed, evaluation: "Evaluation") -> Result:
    """Return the result of a finished evaluation, if it is this one."""
    options = evaluation.options
    result = fetch(resumed.run_id, options.tracking_uri)
    with connected(options.tracking_uri) as client:
        track = client.get_run(resumed.run_id).data.tags.get(TRACK)
    gate = Gate(evaluation)
    now: dict[str, Any] = {**collect(evaluation, gate).facts, "track": options.track}
    # Provenance from 0.2.0 has no analyses, and the record has only their names.
    analyses = {name: now["analyses"].get(name) for name in result.analyses}
    check_unchanged(
        resumed,
        evaluation,
        {"analyses": analyses, "track": track} | result.record.about.provenance,
        now,
    )
    tags = options.tags | ({"mlflow.runName": options.name} if options.name else {})
    return amend(
        result, options.tracking_uri, gate.plain(tags), options.log_model, options.register_as
    )


def amend(
    result: Result,
    tracking_uri: str | None,
    tags: dict[str, str],
    log_model: bool | None,
    register_as: str | None,
) -> Result:
    """Apply to a finished evaluation the settings that can still change."""
    if (log_model or register_as) and not result.model_uri:
        raise InputError(
            f"The evaluation {result.run_id} is finished, and has no logged model. Start a new one."
        )
    if log_model is False and result.model_uri:
        raise InputError(
            f"The evaluation {result.run_id} is finished, and its model is logged. Leave "
            "`log_model` out."
        )
    with connected(tracking_uri) as client:
        from cvtrack.tracking.model.logged_model import register_model

        for key, value in tags.items():
            client.set_tag(result.run_id, key, value, synchronous=True)
        try:
            if register_as:
                register_model(client, register_as, result.run_id, result.model_uri)
        except Exception as error:
            result = replace(result, tracking_errors={"registration": explain(error)})
    report_tracking_errors(result)
    return result


def report_tracking_errors(result: Result) -> None:
    for part, cause in result.tracking_errors.items():
        say(f"The {part} could not be logged, and the estimate is unaffected. {cause}")
